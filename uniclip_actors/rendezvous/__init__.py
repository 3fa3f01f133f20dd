"""The server through which devices on different networks find each other."""
