"""Speed and memory, measured beside other programs. See README.md."""
