"""Capabilities of the running system, and the daemon that hosts an engine on it."""
