"""Typed actors, the bus that joins them, and the ports through which they reach the world."""
