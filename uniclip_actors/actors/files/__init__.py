"""File transfer: manifests, receive attempts, the clear cache and the sealed copies."""
