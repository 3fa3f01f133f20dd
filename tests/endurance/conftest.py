from tests.support.daemons import devices  # noqa: F401
