"""The daemon: one engine, served to the same user's programs over a local socket."""
