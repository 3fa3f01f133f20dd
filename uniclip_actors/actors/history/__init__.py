"""History: entries, their content, pins, tags, retention and backups."""
