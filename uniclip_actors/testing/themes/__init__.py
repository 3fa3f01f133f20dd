"""The steps and invariants of a random run, one side of the product to a file."""
