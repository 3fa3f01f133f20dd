"""Frozen data only: what hosts, actors and peers say to each other."""
