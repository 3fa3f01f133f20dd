"""When losing a peer is reason enough to rebuild the network session. No I/O."""

RETRIES_S = (1.0, 2.0, 5.0, 10.0, 30.0)
RECENT_S = 30.0
_ROUNDS_MIN = 2


class Evidence:
    """What one generation of the session has seen. A rebuild starts with none."""

    def __init__(self) -> None:
        self._changed_s: float | None = None
        self._lost_s: dict[str, float] = {}
        self._failed_rounds: dict[str, int] = {}

    def network_changed(self, now_s: float) -> None:
        self._changed_s = now_s
        self._failed_rounds.clear()

    def lost(self, device: str, now_s: float) -> None:
        self._lost_s[device] = now_s

    def linked(self, device: str, *, dialled: bool) -> None:
        self._lost_s.pop(device, None)
        self._failed_rounds.pop(device, None)
        if dialled:  # The session works, so whoever is missing has simply gone.
            self._lost_s.clear()

    def round_failed(self, device: str, now_s: float) -> bool:
        """Says whether to rebuild."""
        if device not in self._lost_s or self._changed_s is None:
            return False
        self._failed_rounds[device] = self._failed_rounds.get(device, 0) + 1
        recent = now_s - min(self._changed_s, self._lost_s[device]) <= RECENT_S
        return recent and self._failed_rounds[device] >= _ROUNDS_MIN
