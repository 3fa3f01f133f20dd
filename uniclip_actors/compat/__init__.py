"""The opt-in LAN line: a host that serves the SyncClipboard protocol to phones."""
