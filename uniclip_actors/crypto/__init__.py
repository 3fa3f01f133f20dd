"""Cryptography with no I/O. Every random byte comes from the caller."""
