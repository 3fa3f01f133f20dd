"""The session supervisor: listeners, discovery, links and recovery."""
