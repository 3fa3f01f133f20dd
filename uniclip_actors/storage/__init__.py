"""Encrypted databases, sealed blobs, the manifest and the profile lease."""
