"""Where each device might be: typed, remembered, told by members, or discovered on the LAN."""

from collections.abc import Iterable
from itertools import filterfalse

from msgspec.structs import replace

from uniclip_actors.actors.session.store import Store
from uniclip_actors.crypto.sealing import derive
from uniclip_actors.crypto.sodium import Random
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.mail.network import ADDRESSES_MAX

_WORKED_MAX = 4
_DISCOVERED_MAX = 256
_SALT_BYTES = 8


class _Entry(Message, frozen=True, tag=False):
    typed: str | None = None
    worked: tuple[str, ...] = ()
    """The latest comes first."""
    told: tuple[str, ...] = ()
    """By the device itself."""
    heard: tuple[str, ...] = ()
    """From other members, since then."""


def discovery_label(secret: bytes, device: str, random: Random) -> str:
    """Random to everyone but members, who can tell which of them it stands for."""
    return _label(secret, device, random(_SALT_BYTES))


def _label(secret: bytes, device: str, salt: bytes) -> str:
    return (salt + derive(secret, "discovery", salt + device.encode())[:8]).hex()


class Directory:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._entries: dict[str, _Entry] = store.get("addresses", dict[str, _Entry], {})
        self._discovered: dict[str, tuple[str, ...]] = {}
        self._owners: dict[str, str] = {}
        self._secret = b""
        self._members: list[str] = []
        self._summary: dict[str, tuple[str, ...]] | None = None

    def addresses_of(self, device: str) -> list[str]:
        entry = self._entry(device)
        typed = [entry.typed] if entry.typed else []
        labels = [label for label, owner in self._owners.items() if owner == device]
        nearby = [each for label in labels[-2:] for each in self._discovered[label]]
        return list(dict.fromkeys((*typed, *entry.worked, *nearby, *entry.told, *entry.heard)))

    def worth_telling(self) -> dict[str, tuple[str, ...]]:
        """By member. It is asked for at each epoch on each link, and so is kept."""
        if self._summary is None:
            entries = {device: self._entry(device) for device in self._members}
            self._summary = {
                device: _newest(x.told or x.heard, filterfalse(_scoped, x.worked), ADDRESSES_MAX)
                for device, x in entries.items()
            }
        return self._summary

    def set_typed(self, device: str, address: str | None) -> None:
        entries = self._entries | {device: replace(self._entry(device), typed=address)}
        self._store.save("addresses", entries)
        self._entries = entries

    def worked(self, device: str, address: str) -> None:
        entry = self._entry(device)
        if address not in entry.worked and address != entry.typed:
            self._update({device: replace(entry, worked=(address, *entry.worked)[:_WORKED_MAX])})

    def learn(self, teller: str, members: dict[str, tuple[str, ...]]) -> list[str]:
        """Gives the devices of which there is news."""
        changes = {}
        for device, known in self.worth_telling().items():
            addresses = members.get(device, ())
            if device == teller and addresses != self._entry(device).told:
                changes[device] = replace(self._entry(device), told=addresses, heard=())
            elif addresses != known:
                entry, tried = self._entry(device), self.addresses_of(device)
                if news := [each for each in addresses if each not in tried]:
                    heard = _newest(news, entry.heard, ADDRESSES_MAX)
                    changes[device] = replace(entry, heard=heard)
        self._update(changes)
        return list(changes)

    def nearby(self) -> list[str]:
        """The addresses of all that was discovered, whoever it is, the latest first."""
        return [each for addresses in reversed(self._discovered.values()) for each in addresses]

    def link_local(self) -> list[str]:
        """Those of `nearby` that no invitation can carry."""
        return list(filter(_scoped, self.nearby()))[:ADDRESSES_MAX]

    def discovered(self, label: str, addresses: tuple[str, ...]) -> str | None:
        """Gives the member that was found, if it is one."""
        self._discovered.pop(label, None)
        self._owners.pop(label, None)
        if not addresses:
            return None
        if len(self._discovered) >= _DISCOVERED_MAX:
            others = (each for each in self._discovered if each not in self._owners)
            self.discovered(next(others, next(iter(self._discovered))), ())
        self._discovered[label] = addresses[:ADDRESSES_MAX]
        if owner := self._recognise(label):
            self._owners[label] = owner
        return owner

    def count_nearby(self) -> int:
        return len(self._discovered)

    def set_members(self, secret: bytes, members: list[str]) -> None:
        if (secret, members) != (self._secret, self._members):
            self._secret, self._members, self._summary = secret, members, None
            owners = {label: self._recognise(label) for label in self._discovered}
            self._owners = {label: owner for label, owner in owners.items() if owner}

    def _recognise(self, label: str) -> str | None:
        try:
            salt = bytes.fromhex(label)[:_SALT_BYTES]
        except ValueError:
            return None
        matches = (m for m in self._members if _label(self._secret, m, salt) == label)
        return next(matches, None)

    def _entry(self, device: str) -> _Entry:
        return self._entries.get(device) or _Entry()

    def _update(self, changes: dict[str, _Entry]) -> None:
        if changes:
            self._entries |= changes
            self._summary = None
            self._store.note("addresses", self._entries)


def _scoped(address: str) -> bool:
    """It names an interface of this machine, and so means nothing on another."""
    return "%" in address


def _newest(new: Iterable[str], old: Iterable[str], count: int) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*new, *old)))[:count]
