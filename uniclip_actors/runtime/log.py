"""The engine's logger, silent until a host calls `logger.enable("uniclip_actors")`.

Logs hold codes, stages, counts, durations and redacted ids, and nothing else.
"""

from traceback import walk_tb

from loguru import logger

__all__ = ["describe", "logger", "redact"]

logger.disable("uniclip_actors")


def redact(identifier: str) -> str:
    return identifier[:6]


def describe(error: BaseException) -> str:
    """Says where an error and its causes arose. Their texts may quote content, so they stay out."""
    places = (
        f"{frame.f_globals.get('__name__')}:{line}" for frame, line in walk_tb(error.__traceback__)
    )
    cause = f", from {describe(error.__cause__)}" if error.__cause__ else ""
    return f"{type(error).__name__} at {' > '.join(places)}{cause}"
