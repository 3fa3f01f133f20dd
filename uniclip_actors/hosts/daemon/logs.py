"""The daemon's log files: one a day, within a fixed budget, and free of anything private."""

import logging
import sys
import threading
from pathlib import Path

from uniclip_actors.hosts.private import make_private
from uniclip_actors.runtime.log import describe, logger

FILE_BYTES_MAX = 2_000_000
FILES_KEPT = 14
FORMAT = "{time:YYYY-MM-DD HH:mm:ss.SSS} {level: <7} {name}: {message}"


def log_files(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(folder.glob("uniclip-*.log"), key=lambda path: path.stat().st_mtime_ns)


def start_logging(folder: Path) -> None:
    def prune(_: object = None) -> None:
        for old in log_files(folder)[: 1 - FILES_KEPT]:
            old.unlink(missing_ok=True)

    make_private(folder)
    prune()  # loguru does this only as it rotates, which a daemon that restarts daily never does.
    logger.remove()
    logger.add(
        f"{str(folder).replace('{', '{{').replace('}', '}}')}/uniclip-{{time:YYYY-MM-DD}}.log",
        level="INFO",
        format=lambda _: f"{FORMAT}\n",  # As a function, so that no traceback is appended.
        rotation=["00:00", FILE_BYTES_MAX],
        retention=prune,
        diagnose=False,
    )
    logger.enable("uniclip_actors")
    logging.basicConfig(handlers=[_Libraries()], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    threading.excepthook = lambda uncaught: log_uncaught(uncaught.exc_value)
    sys.unraisablehook = lambda uncaught: log_uncaught(uncaught.exc_value)


def log_uncaught(error: BaseException | None) -> None:
    if error:
        logger.error("uncaught {}", describe(error))


class _Libraries(logging.Handler):
    """Records where a library complained. What it said may hold an address or a name."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        cause = f" ({describe(error)})" if error else ""
        logger.warning("{} from {}:{}{}", record.levelname, record.module, record.lineno, cause)
