"""The bin: deleting, restoring, purging and retracting entries."""
