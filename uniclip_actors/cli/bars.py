"""Progress bars for transfers. rich is slow to import, so it waits until one is worth drawing."""

import time
from typing import TYPE_CHECKING

from uniclip_actors.cli import core
from uniclip_actors.messages.base import Event
from uniclip_actors.messages.events.files import TransferEnded, TransferProgressed

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_QUIET_S = 0.3
_TITLE_LENGTH_MAX = 32


class Bars:
    def __init__(self) -> None:
        self._shown_from_s = time.monotonic() + _QUIET_S
        self._progress: Progress | None = None
        self._tasks: dict[str, TaskID] = {}

    def on_event(self, event: Event) -> None:
        if not isinstance(event, TransferProgressed | TransferEnded):
            return
        transfer = event.transfer
        if transfer.id not in self._tasks:
            if transfer.state.ended or time.monotonic() < self._shown_from_s:
                return
            self._progress = self._progress or _start()
            title = core.safe(transfer.title[:_TITLE_LENGTH_MAX])
            self._tasks[transfer.id] = self._progress.add_task(
                title, total=transfer.bytes_total, completed=transfer.bytes_done, state=""
            )
        if self._progress:
            task = self._tasks[transfer.id]
            self._progress.update(task, completed=transfer.bytes_done, state=transfer.state)

    def close(self) -> None:
        if self._progress:
            self._progress.stop()


def _start() -> "Progress":
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(binary_units=True),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[state]}"),
        console=Console(stderr=True),
        transient=True,
    )
    bars.start()
    return bars
