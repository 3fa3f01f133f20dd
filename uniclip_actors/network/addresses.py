"""`HOST:PORT`, as people and invitations write it."""

import re

from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations.network import BAD_ADDRESS
from uniclip_actors.runtime.config import DEFAULT_PORT

_IPV6 = r"[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*(?:%[\w.-]+)?"
_ADDRESS = re.compile(rf"(?:\[({_IPV6})\]|([\w.-]+))(?::([0-9]{{1,5}}))?|({_IPV6})")


def split_address(address: str) -> tuple[str, int]:
    """An address with no port has the default one."""
    found = _ADDRESS.fullmatch(address.strip())
    port = int(found[3] or DEFAULT_PORT) if found else 0
    if not (found and 0 < port < 1 << 16):
        raise EngineError(BAD_ADDRESS)
    return found[1] or found[2] or found[4], port


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
