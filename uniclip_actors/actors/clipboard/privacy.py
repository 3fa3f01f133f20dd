"""Which copies the user keeps out: those of excluded applications, and all during a pause."""

from uniclip_actors.actors.clipboard.peers import Peers
from uniclip_actors.messages.values import Snapshot
from uniclip_actors.runtime.ports import Clock


class Privacy:
    def __init__(self, peers: Peers, clock: Clock) -> None:
        self._peers = peers
        self._clock = clock
        self._excluded: set[int] = set()
        """Hashes of the last copy's formats, if it came from an excluded application."""

    def is_paused(self) -> bool:
        return self._clock.now_ms() < self._peers.settings.capture.paused_until_ms

    def is_private(self, snapshot: Snapshot) -> bool:
        """It reads only frozen values, so any thread may call it."""
        return self._is_from_excluded(snapshot) or self.is_paused()

    def _is_from_excluded(self, snapshot: Snapshot) -> bool:
        applications = self._peers.settings.capture.excluded_applications
        return (snapshot.source or "").casefold() in map(str.casefold, applications)

    def follow_exclusion(self, snapshot: Snapshot) -> bool:
        """A clipboard manager that takes an excluded copy over announces it under its own name."""
        is_from_excluded = self._is_from_excluded(snapshot)
        if not (is_from_excluded or self._excluded):
            return False
        hashes = {hash(each.data) for each in snapshot.representations if each.data}
        if is_from_excluded:
            self._excluded = hashes
        elif not hashes <= self._excluded:
            self._excluded = set()
        return bool(self._excluded)
