"""A token bucket, for whatever a stranger may do only so often."""


class Allowance:
    __slots__ = ("_burst", "_counted_s", "_left", "_per_s")

    def __init__(self, *, burst: float, per_s: float) -> None:
        self._burst = self._left = burst
        self._per_s = per_s
        self._counted_s = 0.0

    def spend(self, amount: float, now_s: float) -> bool:
        self._left = min(self._burst, self._left + (now_s - self._counted_s) * self._per_s)
        self._counted_s = now_s
        if amount > self._left:
            return False
        self._left -= amount
        return True
