"""Copies made on this device: describing the files, and seeing an explicit send to its end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import unquote

from uniclip_actors.actors.files.content import Content
from uniclip_actors.actors.files.peers import Peers
from uniclip_actors.actors.files.shelf import Shelf
from uniclip_actors.actors.files.source import Source
from uniclip_actors.actors.files.timelines import Timelines
from uniclip_actors.crypto.identity import content_digest
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import encode
from uniclip_actors.messages.errors import INTERNAL, EngineError, Failure
from uniclip_actors.messages.events.files import FilesSkipped
from uniclip_actors.messages.mail.clipboard import CLIPBOARD
from uniclip_actors.messages.mail.engine import Abandoned
from uniclip_actors.messages.mail.files import (
    FILE_TRANSFER,
    CopyFiles,
    DescribeFiles,
    FilesCopied,
    FilesDelivered,
    FilesDescribed,
    WithdrawFiles,
)
from uniclip_actors.messages.manifest import MANIFEST_BYTES_MAX
from uniclip_actors.messages.operations.clipboard import Delivery, DeliveryState
from uniclip_actors.messages.operations.files import (
    TOO_MANY_FILES,
    FilesSent,
    SendFiles,
    Skipped,
)
from uniclip_actors.messages.uris import pasteable, read_uris
from uniclip_actors.messages.values import FILES, Representation, Snapshot
from uniclip_actors.runtime.actor import Actor

RECONNECT_S = 8.0
"""How long a send waits for a device whose link was lost, or is not settled yet."""
FIRST_DIAL_S = 2.0
"""How long after the start a device that is not linked yet may still be online."""

_OWED = (DeliveryState.PENDING, DeliveryState.OFFLINE, DeliveryState.WAITING)


class Described(Message, frozen=True):
    request: DescribeFiles | str
    """Or the id of an explicit send."""
    content: Content | None
    skipped: tuple[Skipped, ...] = ()


class PatienceEnded(Message, frozen=True):
    operation_id: str


@dataclass(repr=False)
class _Send:
    operation: SendFiles
    patient_until_s: float
    digest: bytes = b""
    skipped: tuple[Skipped, ...] = ()
    entry_id: str | None = None
    states: dict[str, DeliveryState] = field(default_factory=dict)
    sealed: bool | None = None
    """False while it is being sealed."""
    withdrawn: bool = False


def as_clip(manifest: bytes) -> Snapshot:
    return Snapshot((Representation(FILES, manifest),))


class Copier:
    def __init__(self, actor: Actor[Any], shelf: Shelf, timelines: Timelines, peers: Peers) -> None:
        self._actor = actor
        self._shelf = shelf
        self._timelines = timelines
        self._peers = peers
        self._now_s = actor.ports.clock.monotonic_s
        self._dialled_s = self._now_s() + FIRST_DIAL_S
        self._sends: dict[str, _Send] = {}

    def describe(self, request: DescribeFiles) -> None:
        cached = self._cached_copy(request.uri_list)

        def job() -> Described:
            uris = read_uris(request.uri_list)
            if cached and _is_whole_of(cached, uris):
                return Described(request, cached)
            handles = [self._shelf.places.files.from_uri(uri) for uri in uris]
            if not handles or None in handles:
                return Described(request, None)
            return self._walk(request, list(filter(None, handles)), lambda: self._actor.ending)

        self._actor.work(job, lambda failure: self._answer(request, failure))

    def send(self, operation_id: str, operation: SendFiles) -> None:
        send = self._sends[operation_id] = _Send(operation, self._dialled_s)

        def job() -> Described:
            return self._walk(
                operation_id, operation.handles, lambda: self._actor.ending or send.withdrawn
            )

        self._actor.work(job, lambda failure: self._finish(operation_id, failure))

    def on_described(self, described: Described) -> None:
        request, content = described.request, described.content
        if isinstance(request, DescribeFiles):
            self._answer(request, self._shelve(content, described.skipped) if content else None)
        elif content and (send := self._sends.get(request)):
            send.skipped = described.skipped
            if isinstance(clip := self._shelve(content, send.skipped, explicit=True), Failure):
                self._finish(request, clip)
            elif send.operation.temporary:
                self._shelf.seal(content.digest, partial(self._taken, request, content))
            else:
                self._copy(request, content, pasteable(content.uris))

    def on_copied(self, copied: FilesCopied) -> None:
        if isinstance(copied.sent, Failure):
            self._finish(copied.token, copied.sent)
        elif send := self._sends.get(copied.token):
            send.entry_id = copied.sent.entry_id
            send.states = {each.device: each.state for each in copied.sent.deliveries}
            if DeliveryState.WAITING in send.states.values():
                send.patient_until_s = self._now_s() + RECONNECT_S
            self.settle(copied.token)

    def on_delivered(self, delivered: FilesDelivered) -> None:
        for operation_id, send in list(self._sends.items()):
            if send.digest == delivered.digest and send.states.get(delivered.device) in _OWED:
                send.states[delivered.device] = delivered.state
                self.settle(operation_id)

    def on_presence(self) -> None:
        for operation_id in list(self._sends):
            self.settle(operation_id)

    def on_abandoned(self, abandoned: Abandoned) -> None:
        """Only a host's own cancel takes back what is owed. A shutdown or a deadline does not."""
        if send := self._sends.get(abandoned.operation_id):
            send.withdrawn = True
            if send.digest and abandoned.by_host:
                self.settle(abandoned.operation_id)
            else:
                del self._sends[abandoned.operation_id]

    def on_clipboard_restarted(self) -> None:
        for operation_id, send in list(self._sends.items()):
            if send.digest:
                self._finish(operation_id, INTERNAL)

    def settle(self, operation_id: str) -> None:
        """Finishes a send if nothing more will happen to it soon."""
        if not (send := self._sends.get(operation_id)) or not send.entry_id:
            return
        owed = [device for device, state in send.states.items() if state in _OWED]
        if send.withdrawn:
            for device in owed:
                self._actor.tell(CLIPBOARD, WithdrawFiles(send.digest, device))
            del self._sends[operation_id]
            return
        for device in owed:
            before, send.states[device] = send.states[device], self._peers.state_while_owed(device)
            if before is DeliveryState.PENDING and send.states[device] is not before:
                send.patient_until_s = self._now_s() + RECONNECT_S
        if DeliveryState.PENDING in send.states.values():
            return
        if owed and (wait_s := send.patient_until_s - self._now_s()) > 0.001:
            self._actor.after(wait_s, PatienceEnded(operation_id))
        elif send.sealed or (send.states and not owed):
            deliveries = tuple(Delivery(*each) for each in send.states.items())
            sent = FilesSent(send.entry_id, deliveries, send.skipped, self._failures(send))
            self._finish(operation_id, sent)
        elif send.sealed is None:
            send.sealed = False
            self._shelf.seal(send.digest, partial(self._sealed, operation_id, send))

    def _taken(self, operation_id: str, content: Content, failure: Failure | None) -> None:
        """Forgets where temporary files were, so that no clipboard is pointed at them."""
        own = content.without_source()
        if isinstance(outcome := failure or self._shelve(own, ()), Failure):
            self._finish(operation_id, outcome)
        else:
            self._copy(operation_id, own, None)

    def _copy(self, operation_id: str, content: Content, on_clipboard: Snapshot | None) -> None:
        if send := self._sends.get(operation_id):
            send.digest = content.digest
            clip, targets = as_clip(content.encoded), send.operation.targets
            copy = CopyFiles(operation_id, clip, on_clipboard, targets, FILE_TRANSFER)
            self._actor.tell(CLIPBOARD, copy)

    def _sealed(self, operation_id: str, send: _Send, failure: Failure | None) -> None:
        send.sealed = True
        if failure:
            self._finish(operation_id, failure)
        self.settle(operation_id)

    def _failures(self, send: _Send) -> dict[str, Failure]:
        failures = {}
        for device, state in send.states.items():
            timeline = self._timelines.latest(send.digest, to=device)
            if state is DeliveryState.FAILED and timeline and timeline.transfer.failure:
                failures[device] = timeline.transfer.failure
        return failures

    def _walk(
        self, request: DescribeFiles | str, handles: Sequence[str], stopped: Callable[[], bool]
    ) -> Described:
        places = self._shelf.places
        source = Source(places.files, handles, places.key, stopped)
        encoded = encode(source.manifest)
        if len(encoded) > MANIFEST_BYTES_MAX:
            raise EngineError(TOO_MANY_FILES)
        content = Content(
            places, content_digest(as_clip(encoded)), encoded, tuple(source.top_uris), source
        )
        return Described(request, content, tuple(source.skipped))

    def _shelve(
        self, content: Content, skipped: tuple[Skipped, ...], *, explicit: bool = False
    ) -> Snapshot | Failure:
        # Pressing Ctrl-C on a huge folder must not start to duplicate it.
        seal = explicit or content.layout.size <= self._peers.settings.files.automatic_bytes_max
        try:
            self._shelf.add(content, seal=seal and bool(content.uris))
        except EngineError as error:
            return error.failure
        if skipped:
            self._actor.emit(FilesSkipped(skipped))
        return as_clip(content.encoded)

    def _cached_copy(self, uri_list: bytes) -> Content | None:
        """A clipboard manager offers received files again, and they must not travel back."""
        first = unquote(next(iter(read_uris(uri_list[: 16 << 10])), ""))
        folder, _, name = first.rpartition("/")[0].rpartition("/")
        if folder != unquote(self._shelf.places.cache.as_uri()):
            return None
        copy = self._shelf.named(name)
        return self._shelf.content(copy) if copy else None

    def _answer(self, request: DescribeFiles, snapshot: Snapshot | Failure | None) -> None:
        self._actor.tell(request.reply_to, FilesDescribed(request.token, snapshot))

    def _finish(self, operation_id: str, result: FilesSent | Failure) -> None:
        if self._sends.pop(operation_id, None):
            self._actor.finish(operation_id, result)


def _is_whole_of(content: Content, uris: list[str]) -> bool:
    whole = {unquote(path.as_uri()) for path in content.tree.top_paths()}
    return set(map(unquote, uris)) == whole and content.tree.is_intact()
