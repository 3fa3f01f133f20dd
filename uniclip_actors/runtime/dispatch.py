"""Capability calls for a host whose toolkit allows them on its main thread only."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from uniclip_actors.runtime.capabilities import CapabilityError, HostCapabilities


class Dispatch:
    def __init__(self, dispatcher: Callable[[Callable[[], None]], object]) -> None:
        self.thread: threading.Thread | None = threading.current_thread()
        """The thread that serves the calls, and so must never wait for the engine."""
        self._dispatcher = dispatcher
        self._waiting: set[Future[Any]] = set()

    def wrap(self, capabilities: HostCapabilities) -> HostCapabilities:
        clipboard: Any = _Dispatched(self, capabilities.clipboard, ("read", "write"))
        storage: Any = capabilities.secure_storage
        storage = storage and _Dispatched(self, storage, ("get", "set", "delete"))
        return replace(capabilities, clipboard=clipboard, secure_storage=storage)

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        future: Future[Any] = Future()

        def perform() -> None:
            if not future.done():
                with suppress(InvalidStateError):
                    try:
                        future.set_result(function(*arguments))
                    except Exception as error:
                        future.set_exception(error)

        self._waiting.add(future)
        try:
            if not self.thread:
                raise CapabilityError
            self._dispatcher(perform)
            return future.result()
        finally:
            self._waiting.discard(future)

    def close(self) -> None:
        """Fails every call, so that the main thread can wait for the engine to shut down."""
        self.thread = None
        for future in list(self._waiting):
            with suppress(InvalidStateError):
                future.set_exception(CapabilityError())


class _Dispatched:
    def __init__(self, dispatch: Dispatch, capability: object, methods: tuple[str, ...]) -> None:
        self._capability = capability
        for name in methods:
            setattr(self, name, partial(dispatch.call, getattr(capability, name)))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._capability, name)
