"""Shared boards: one document, one writer, and a durable outbox on every member."""
