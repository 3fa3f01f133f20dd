"""What actors say to each other: one module for each owner, with its address."""
