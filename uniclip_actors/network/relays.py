"""From a relay as the user gives it, to the ways of using it and their credentials."""

import hmac
import re
import time
from base64 import b64encode
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.mail.network import Url
from uniclip_actors.messages.operations.network import BAD_RELAY
from uniclip_actors.runtime.network import Relay

_URL = re.compile(
    r"(?:(stun|turns?):(?://)?)?([a-z0-9][a-z0-9._-]*)(?::([0-9]{1,5}))?(?:\?transport=(udp|tcp))?"
)
_OWN_VALID_S = 7 * 24 * 3600
_LENT_VALID_S = 3600

_Text = Annotated[str, Meta(max_length=256)]


class Way(Message, frozen=True):
    """One relay, by one transport."""

    scheme: Annotated[str, Meta(pattern=r"^(stun|turns?)\Z")]
    host: _Text
    port: int
    transport: Annotated[str, Meta(pattern=r"^(udp|tcp)\Z")]
    username: _Text = ""
    password: _Text = ""
    withheld: bool = False
    """Only the other end has the password, so this end sends straight to its relayed address."""

    @property
    def url(self) -> Url:
        suffix = "" if self.scheme == "stun" else f"?transport={self.transport}"
        return f"{self.scheme}:{self.host}:{self.port}{suffix}"


def normal_relay_url(url: str) -> str:
    scheme, host, port, transport = _parse(url)
    return f"{scheme}:{host}:{port}" + (f"?transport={transport}" if transport else "")


def ways_of(relays: Iterable[Relay], *, lent: bool = False) -> list[Way]:
    """Those that are `lent` to a joiner expire soon, and never hold a lasting password."""
    ways = []
    for relay in relays:
        scheme, host, port, named = _parse(relay.url)
        username, password = relay.username or "", relay.token or ""
        if withheld := bool(username and lent):
            username = password = ""
        elif password and not username:
            # coturn's `use-auth-secret`: the name says when it expires, and the secret signs that.
            username = str(int(time.time()) + (_LENT_VALID_S if lent else _OWN_VALID_S))
            password = b64encode(hmac.digest(password.encode(), username.encode(), "sha1")).decode()
        usual = {"stun": ["udp"], "turn": ["udp", "tcp"], "turns": ["tcp"]}[scheme]
        transports = [named] if named else usual
        ways += [Way(scheme, host, port, x, username, password, withheld) for x in transports]
    return ways


def _parse(url: str) -> tuple[str, str, int, str | None]:
    if not (found := _URL.fullmatch(url.strip().lower())):
        raise EngineError(BAD_RELAY)
    scheme, transport = found[1] or "turn", found[4]
    port = int(found[3] or (5349 if scheme == "turns" else 3478))
    if not 0 < port < 1 << 16 or (scheme, transport) in (("stun", "tcp"), ("turns", "udp")):
        raise EngineError(BAD_RELAY)
    return scheme, found[2], port, transport
