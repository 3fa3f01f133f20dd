"""Invitations and joins, on both sides."""
