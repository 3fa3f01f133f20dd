"""The one thread on which sockets are read, and the asyncio libraries run."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from importlib import import_module
from typing import Any

from uniclip_actors.runtime.log import describe, logger

_PARTING_S_MAX = 2.0


class Loop:
    def __init__(self) -> None:
        self.asyncio = asyncio.SelectorEventLoop()
        self.asyncio.set_exception_handler(_log_failure)
        self.tasks: set[asyncio.Task[None]] = set()
        self._thread = threading.Thread(target=self._run, name="network", daemon=True)
        self._thread.start()

    def soon(self, call: Callable[..., object], *arguments: object) -> None:
        """Runs a call on the loop, from any thread. Once the loop has closed, it does nothing."""
        with suppress(RuntimeError):
            self.asyncio.call_soon_threadsafe(call, *arguments)

    def close(self) -> None:
        """Gives the tasks a moment to clean up: their owners have cancelled them already."""
        self.soon(self.asyncio.stop)
        self._thread.join()

    def _run(self) -> None:
        self.asyncio.run_forever()
        self.asyncio.run_until_complete(self._finish())
        self.asyncio.close()

    async def _finish(self) -> None:
        if self.tasks:
            await asyncio.wait(self.tasks, timeout=_PARTING_S_MAX)
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=_PARTING_S_MAX)


class Tasks:
    """Tasks that end together. Only the loop's thread may call it."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._running: set[asyncio.Task[None]] = set()

    def spawn(self, job: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        task = self._loop.asyncio.create_task(job)
        for tasks in (self._running, self._loop.tasks):
            tasks.add(task)
            task.add_done_callback(tasks.discard)
        return task

    def cancel(self) -> None:
        for task in self._running:
            if not task.cancelling():  # A second cancel would interrupt its clean-up.
                task.cancel()


async def preload(module: str) -> None:
    """Imports a heavy module on another thread, so that links are read meanwhile."""
    await asyncio.to_thread(import_module, module)


def _log_failure(_: object, context: dict[str, Any]) -> None:
    # asyncio's own handler would print the context, which holds addresses.
    if error := context.get("exception"):
        logger.warning("network task failed: {}", describe(error))
