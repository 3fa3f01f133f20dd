"""Clipboard sync: capture, delivery and the active clipboard."""
