"""Links between devices: the protocol without I/O, and the real transports under it."""
