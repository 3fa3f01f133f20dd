"""The signed history, the MLS group, and who may be talked to."""
