"""The space session: keys, lock state, the manifest and settings."""
