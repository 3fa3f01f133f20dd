"""The network port."""

from typing import Protocol


class Network(Protocol):
    pass
