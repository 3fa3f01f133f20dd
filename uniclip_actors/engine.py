"""Puts an engine together, and is what its host calls."""

import atexit
import gc
import math
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

from uniclip_actors.actors.admission.actor import Admission
from uniclip_actors.actors.bin.actor import Bin
from uniclip_actors.actors.clipboard.actor import ClipboardSync
from uniclip_actors.actors.engine.actor import Root
from uniclip_actors.actors.engine.children import Needs, Role
from uniclip_actors.actors.files.actor import FileTransfer
from uniclip_actors.actors.history.actor import History
from uniclip_actors.actors.membership.actor import Membership
from uniclip_actors.actors.search.actor import Search
from uniclip_actors.actors.session.actor import SessionSupervisor
from uniclip_actors.actors.space.actor import SpaceSession
from uniclip_actors.actors.workspace.actor import Workspace
from uniclip_actors.crypto.sodium import argon2id
from uniclip_actors.messages.base import Event, Operation
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import (
    CANCELLED,
    INVALID_OPERATION,
    STORAGE_UNAVAILABLE,
    WOULD_DEADLOCK,
    EngineError,
    ProtocolError,
)
from uniclip_actors.messages.events.engine import OperationFinished, StateChanged
from uniclip_actors.messages.inspection import Inspection, LinkView
from uniclip_actors.messages.mail.engine import ENGINE, Submitted, Withdrawn
from uniclip_actors.messages.mail.network import Presence
from uniclip_actors.messages.operations.engine import Lifecycle, Shutdown
from uniclip_actors.network.system import SystemNetwork
from uniclip_actors.runtime.analytics import Analytics
from uniclip_actors.runtime.bus import HOST, Bus
from uniclip_actors.runtime.capabilities import HostCapabilities
from uniclip_actors.runtime.cell import Cell, Environment
from uniclip_actors.runtime.config import EngineConfig
from uniclip_actors.runtime.desk import Desk, Pending
from uniclip_actors.runtime.dispatch import Dispatch
from uniclip_actors.runtime.facade import Facade
from uniclip_actors.runtime.failures import expected_failure
from uniclip_actors.runtime.log import redact
from uniclip_actors.runtime.ports import Ports
from uniclip_actors.runtime.stages import timed
from uniclip_actors.runtime.system import SystemClock, SystemDisk, SystemThreads
from uniclip_actors.storage.durable import make_folder
from uniclip_actors.storage.lease import Lease

R = TypeVar("R")

ROLES = (
    Role(SpaceSession, Needs.NOTHING),
    Role(History, Needs.SPACE),
    Role(Search, Needs.SPACE),
    Role(Bin, Needs.SPACE),
    Role(SessionSupervisor, Needs.PROFILE),
    Role(Admission, Needs.PROFILE),
    Role(Membership, Needs.SPACE),
    Role(FileTransfer, Needs.SPACE),
    Role(Workspace, Needs.SPACE),
    Role(ClipboardSync, Needs.SPACE),
)
"""The engine's children. They stop in the reverse of this order."""


class Engine(Facade):
    @classmethod
    def start(cls, config: EngineConfig, capabilities: HostCapabilities) -> Self:
        """Takes the profile and starts an engine in this process."""
        threads, disk = SystemThreads(), SystemDisk()
        try:
            make_folder(disk, capabilities.data_folder / config.profile)
            lease = Lease(capabilities.data_folder / config.profile)
        except OSError as error:
            raise EngineError(expected_failure(error) or STORAGE_UNAVAILABLE) from None
        try:
            network = SystemNetwork(config)
        except EngineError:
            lease.close()
            raise

        def release() -> None:
            atexit.unregister(engine.close)
            lease.close()

        def release_port(event: Event) -> None:
            if event in (StateChanged(Lifecycle.SUSPENDED), StateChanged(Lifecycle.STOPPED)):
                network.release_port()

        ports = Ports(SystemClock(threads), threads, disk, network, os.urandom, argon2id)
        engine = cls(config, capabilities, ports, release)
        engine.observers += (_free_keys, release_port)
        atexit.register(engine.close)
        return engine

    @staticmethod
    def connect(config: EngineConfig | None = None, *, home: str | Path | None = None) -> Facade:
        """The same facade, over the socket of the daemon that runs the profile.

        `home` is the daemon's `--home`. Raises `EngineError` if no daemon of this version runs.
        """
        from uniclip_actors.runtime.client import Client
        from uniclip_actors.runtime.folders import Folders
        from uniclip_actors.runtime.remote import RemoteEngine

        return RemoteEngine(Client(Folders.find(home, (config or EngineConfig()).profile).socket))

    def __init__(
        self,
        config: EngineConfig,
        capabilities: HostCapabilities,
        ports: Ports,
        release: Callable[[], None],
    ) -> None:
        """Assembles an engine on any ports. Hosts call `start`; the simulator calls this."""
        self.bus = Bus(ports.clock)
        self._ports = ports
        self._desk = Desk(self._withdraw, self._may_wait)
        self.observers = self._desk.observers
        if capabilities.analytics:
            self.observers.append(Analytics(capabilities.analytics, ports.threads).observe)
        self._dispatch = Dispatch(capabilities.dispatcher) if capabilities.dispatcher else None
        if self._dispatch:
            capabilities = self._dispatch.wrap(capabilities)
        ports, capabilities = timed(ports, capabilities, self.bus.recorder)
        self.bus.declare(ENGINE.name, Root.topics())
        for role in ROLES:
            self.bus.declare(role.actor.address.name, role.actor.topics())
        environment = Environment(self.bus, ports, config, capabilities)
        Cell(environment, ENGINE.name, lambda cell: Root(cell, ROLES, self._desk, release))

    def submit(self, operation: Operation[R], *, deadline_s: float | None = None) -> Pending[R]:
        try:
            # Constructors check nothing, so an operation takes the same road as one from a socket.
            operation = decode(encode(operation), type(operation))
            deadline_s = operation.deadline_s if deadline_s is None else float(deadline_s)
        except (ProtocolError, AttributeError, TypeError, ValueError, OverflowError):
            raise EngineError(INVALID_OPERATION) from None
        if math.isnan(deadline_s):  # It would disorder every other timer.
            raise EngineError(INVALID_OPERATION)
        pending: Pending[R] = self._desk.open(self._ports.random(16).hex())
        self.bus.post(ENGINE.name, Submitted(pending.id, operation, deadline_s), HOST, pending.id)
        return pending

    def inspect(self) -> Inspection:
        recorder = self.bus.recorder
        links = tuple(
            LinkView(redact(device), link.path, device in presence.content)
            for presence in self.bus.facts(Presence)
            for device, link in presence.links.items()
        )
        return Inspection(
            at_s=self._ports.clock.monotonic_s(),
            tree=recorder.tree(),
            hops=tuple(recorder.hops.copy()),
            links=links,
            stages=tuple(recorder.stages.copy().values()),
        )

    def close(self) -> None:
        if self._dispatch:
            self._dispatch.close()
        self._may_wait()
        with suppress(EngineError):  # It has stopped already.
            self.execute(Shutdown())
        self._ports.threads.join(timeout_s=1.0)

    def _withdraw(self, operation_id: str) -> None:
        self.bus.tell(ENGINE, Withdrawn(operation_id, CANCELLED))

    def _may_wait(self) -> None:
        serves = self._dispatch and self._dispatch.thread is threading.current_thread()
        if serves or self._ports.threads.owns_current_thread():
            raise EngineError(WOULD_DEADLOCK)


def _free_keys(event: Event) -> None:
    """An actor that has ended is a cycle of objects, which an idle process may never collect."""
    if isinstance(event, OperationFinished) and event.operation in ("Lock", "FactoryReset"):
        gc.collect()
