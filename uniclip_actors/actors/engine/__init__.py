"""The root supervisor: lifecycle, operations and their deadlines, events and restarts."""
