"""The search index, which is derived from history."""
