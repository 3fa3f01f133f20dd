"""Serves chunks to the members that ask, and keeps this end's timeline of each transfer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from hmac import compare_digest
from itertools import product
from typing import Any

from uniclip_actors.actors.files.content import Content
from uniclip_actors.actors.files.layout import bytes_in, chunk_count
from uniclip_actors.actors.files.peers import Peers, proof
from uniclip_actors.actors.files.shelf import Shelf
from uniclip_actors.actors.files.store import Timeline
from uniclip_actors.actors.files.timelines import Meter, Timelines, failure_of
from uniclip_actors.actors.files.twins import chunk_hash
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.messages.mail.clipboard import CLIPBOARD
from uniclip_actors.messages.mail.files import FILE_TRANSFER, FilesDelivered, Owed, WithdrawFiles
from uniclip_actors.messages.mail.network import NETWORK, OpenStream, Stream
from uniclip_actors.messages.operations.clipboard import DeliveryState
from uniclip_actors.messages.operations.files import (
    FILES_LOST,
    FILES_NOT_WRITTEN,
    FILES_WITHHELD,
    TRANSFER_ABANDONED,
    TRANSFER_BROKEN,
    TRANSFER_CANCELLED,
    Transfer,
)
from uniclip_actors.messages.operations.files import TransferState as State
from uniclip_actors.messages.wire.files import (
    AskOutcome,
    ChunksRefused,
    ReceivingEnded,
    StopReceiving,
    StopServing,
    WantChunks,
)
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.ports import Clock

STREAMS_MAX = 16
"""To one device."""

_DELIVERY_ENDS: dict[DeliveryState, Failure | None] = {
    DeliveryState.ACCEPTED: None,
    DeliveryState.DUPLICATE: None,
    DeliveryState.DECLINED: FILES_WITHHELD,
    DeliveryState.FAILED: FILES_NOT_WRITTEN,
}


class Served(Message, frozen=True):
    stream_id: str
    failure: Failure | None = None


@dataclass(repr=False)
class _Serving:
    transfer_id: str
    device: str
    content: Content
    ranges: list[range]
    hashes_only: bool
    stream: Stream | None = None


class Sender:
    def __init__(self, actor: Actor[Any], shelf: Shelf, timelines: Timelines, peers: Peers) -> None:
        self._actor = actor
        self._shelf = shelf
        self._timelines = timelines
        self._peers = peers
        self._serving: dict[str, _Serving] = {}

    def moving(self) -> set[bytes]:
        return {each.content.digest for each in self._serving.values()}

    def on_want(self, device: str, want: WantChunks) -> None:
        if failure := self._grant(device, want):
            self._actor.send(device, ChunksRefused(want.stream_id, failure.code))

    def on_stream(self, stream_id: str, stream: Stream | None) -> bool:
        """Gives False if the stream is not one of its own."""
        if not (serving := self._serving.get(stream_id)) or serving.stream:
            return False
        if stream is None:
            self.on_served(Served(stream_id))
            return True
        serving.stream = stream
        actor = self._actor
        meter = Meter(self._timelines[serving.transfer_id], actor.ports.clock, actor.post)
        actor.work(lambda: _serve(stream_id, stream, serving, meter, actor.ports.clock))
        return True

    def on_served(self, served: Served) -> None:
        if (serving := self._serving.pop(served.stream_id, None)) and served.failure:
            # The receiver decides whether that is the end: another member may have the files.
            self._actor.send(serving.device, ChunksRefused(served.stream_id, served.failure.code))
            self._timelines.move(serving.transfer_id, State.WAITING)

    def on_ended(self, device: str, ended: ReceivingEnded) -> None:
        if ended.code is not None:
            if transfer_id := self._transfer_of(ended.digest, device, ended.cause):
                self._end(transfer_id, failure_of(ended.code))
        elif (timeline := self._timelines.latest(ended.digest, to=device)) and not timeline.owed:
            self._end(timeline.transfer.id, None)

    def on_stop(self, stop: StopServing) -> None:
        if stop.device == self._peers.me or self._peers.has_left(stop.device):
            return
        transfer_id = self._transfer_of(stop.digest, stop.device, stop.cause)
        if transfer_id and self._timelines.all[transfer_id].cause == stop.cause:
            self.cancel(transfer_id)

    def on_delivered(self, delivered: FilesDelivered) -> None:
        transfer_id = self._transfer_of(delivered.digest, delivered.device, delivered.capture_id)
        if transfer_id and delivered.state is DeliveryState.CANCELLED:
            self.cancel(transfer_id)
        elif transfer_id:
            self._end(transfer_id, _DELIVERY_ENDS.get(delivered.state, TRANSFER_BROKEN))

    def follow_owed(self, owed: tuple[Owed, ...], *, first: bool) -> None:
        """An explicit send is a transfer from the moment that it is owed until it no longer is."""
        debts = {(each.digest, each.device): each.capture_id for each in owed}
        for timeline in self._timelines.open(incoming=False):
            if not timeline.owed or (timeline.digest, timeline.transfer.device) in debts:
                continue
            if first:
                self._recover(timeline)
            else:
                self.cancel(timeline.transfer.id)  # Its entry was deleted.
        for (digest, device), cause in debts.items():
            if self._timelines.was_cancelled(digest, cause, to=device):
                self._actor.tell(CLIPBOARD, WithdrawFiles(digest, device))
            elif transfer_id := self._transfer_of(digest, device, cause, owed=True):
                self._timelines.adopt(transfer_id, cause, owed=True)

    def on_sessions(self, devices: list[str]) -> None:
        self._stop(lambda serving: serving.device in devices)
        for timeline in self._timelines.open(incoming=False):
            if (device := timeline.transfer.device) in devices:
                self._timelines.move(timeline.transfer.id, State.WAITING)
                if device in self._peers.sessions and not timeline.owed:
                    self._actor.send(device, AskOutcome(timeline.digest, timeline.cause))
        self._spread_cancels(devices)

    def on_settings(self) -> None:
        self._stop(lambda serving: not self._peers.may_send(serving.device))

    def cancel(self, transfer_id: str) -> None:
        timeline = self._timelines.all[transfer_id]
        if not timeline.transfer.state.ended:
            self._actor.send(timeline.transfer.device, StopReceiving(timeline.digest))
            self._end(transfer_id, TRANSFER_CANCELLED)
            self._spread_cancels(self._peers.sessions)

    def expire(self, is_hopeless: Callable[[Transfer], bool]) -> None:
        for timeline in self._timelines.open(incoming=False):
            if not timeline.owed and is_hopeless(timeline.transfer):
                self._end(timeline.transfer.id, TRANSFER_ABANDONED)

    def interrupt(self) -> None:
        self._stop(lambda _: True)

    def _grant(self, device: str, want: WantChunks) -> Failure | None:
        copy = self._shelf.copy(want.digest)
        if not copy or want.digest in self._shelf.fenced:
            return FILES_LOST
        if not compare_digest(want.proof, proof(copy.version, asker=device, asked=self._peers.me)):
            return FILES_LOST
        if not self._peers.may_send(device):
            return FILES_WITHHELD
        if self._timelines.was_cancelled(want.digest, want.cause, to=device):
            return TRANSFER_CANCELLED
        if not (content := self._shelf.content(copy)).may_be_here():
            return FILES_LOST
        self._stop(lambda each: (each.device, each.content.digest) == (device, want.digest))
        bounds = [0, *(bound for pair in want.ranges for bound in pair), chunk_count(copy.size)]
        streams = sum(each.device == device for each in self._serving.values())
        if bounds != sorted(bounds) or streams >= STREAMS_MAX or want.stream_id in self._serving:
            return TRANSFER_BROKEN

        latest = self._timelines.latest(want.digest, to=device)
        if not latest or latest.transfer.state.ended:
            transfer_id = self._timelines.start(copy, device, want.cause, incoming=False)
        else:
            transfer_id = latest.transfer.id
            if not latest.owed:
                self._timelines.adopt(transfer_id, want.cause, owed=False)
        ranges = [range(*pair) for pair in want.ranges]
        if not want.hashes_only:
            wanted = sum(bytes_in(each, copy.size) for each in ranges)
            self._timelines.progress(transfer_id, copy.size - wanted)
        self._timelines.move(transfer_id, State.SENDING)
        self._spread_cancels([device])
        self._serving[want.stream_id] = _Serving(
            transfer_id, device, content, ranges, want.hashes_only
        )
        self._actor.tell(NETWORK, OpenStream(device, want.stream_id, FILE_TRANSFER))
        return None

    def _transfer_of(
        self, digest: bytes, device: str, cause: str, *, owed: bool = False
    ) -> str | None:
        """Finds or starts it: news of a transfer comes by several routes, in any order."""
        latest = self._timelines.latest(digest, to=device)
        if latest and not latest.transfer.state.ended:
            return latest.transfer.id
        if (latest and latest.cause == cause) or not (copy := self._shelf.copy(digest)):
            return None
        return self._timelines.start(copy, device, cause, incoming=False, owed=owed)

    def _spread_cancels(self, devices: Iterable[str]) -> None:
        """Members pass their clipboard on, so those who got a copy must hear who is not to."""
        sends = [each for each in self._timelines.all.values() if not each.transfer.incoming]
        got = {(each.digest, each.cause, each.transfer.device) for each in sends}
        cancelled = [each for each in sends if each.transfer.state is State.CANCELLED]
        for device, each in product(devices, cancelled):
            if device != each.transfer.device and (each.digest, each.cause, device) in got:
                self._actor.send(device, StopServing(each.digest, each.cause, each.transfer.device))

    def _recover(self, timeline: Timeline) -> None:
        """A crash swallowed the end of its delivery, so only the receiver knows the outcome."""
        transfer = timeline.transfer
        self._timelines.adopt(transfer.id, timeline.cause, owed=False)
        self._actor.send(transfer.device, AskOutcome(timeline.digest, timeline.cause))

    def _end(self, transfer_id: str, failure: Failure | None) -> None:
        timeline = self._timelines.all[transfer_id]
        self._stop(lambda serving: serving.transfer_id == transfer_id)
        if self._timelines.end(transfer_id, failure) and failure == TRANSFER_CANCELLED:
            self._actor.tell(CLIPBOARD, WithdrawFiles(timeline.digest, timeline.transfer.device))
        self._shelf.tidy_soon()

    def _stop(self, which: Callable[[_Serving], bool]) -> None:
        for stream_id, serving in list(self._serving.items()):
            if which(serving):
                del self._serving[stream_id]
                if serving.stream:
                    serving.stream.close()


async def _serve(
    stream_id: str, stream: Stream, serving: _Serving, meter: Meter, clock: Clock
) -> Served:
    try:
        for chunks in serving.ranges:
            for data in serving.content.read(chunks):
                clock.pace()
                if serving.hashes_only:
                    await stream.send(chunk_hash(data))
                else:
                    await stream.send(data)
                    meter.add(len(data))
                clock.pace()
    except EngineError as error:
        return Served(stream_id, error.failure)
    except OSError:
        pass  # The receiver asks again for what it lacks.
    finally:
        stream.close()
    return Served(stream_id)
