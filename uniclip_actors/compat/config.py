"""Whether the line is on, and which phones may use it. Commands write this; the daemon reads it."""

import base64
import hashlib
import hmac
import os
from pathlib import Path

import msgspec

from uniclip_actors.hosts.private import replace_private_file
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import Category, EngineError, Failure
from uniclip_actors.runtime.folders import Folders

NAMES_KEY = "phone names"
TLS_KEY = "phone certificate"
"""The purposes of the engine's keys that seal the line's secrets."""

PHONES_DAMAGED = Failure(
    "phones_damaged",
    Category.INVALID_STATE,
    "The phone line's configuration is unreadable; start afresh with "
    "`uniclip phone disable --forget`.",
)


class Phone(Message, frozen=True, tag=False):
    sealed_name: bytes
    username: str
    verifier: str
    """The password has 120 random bits, so a plain hash is beyond guessing."""
    space_id: str
    """A credential must not outlive a reset, after which the device may be someone else's."""

    def accepts(self, username: str, password: str) -> bool:
        return username == self.username and hmac.compare_digest(self.verifier, _hash(password))


class LineConfig(Message, frozen=True, tag=False):
    enabled: bool = False
    listen: tuple[str, int] = ("0.0.0.0", 42720)
    plain_http: bool = False
    phones: tuple[Phone, ...] = ()


def new_phone(sealed_name: bytes, space_id: str) -> tuple[Phone, str]:
    """Also gives the password, which is kept nowhere."""
    password = base64.b32encode(os.urandom(15)).decode().lower()
    return Phone(sealed_name, f"phone-{os.urandom(4).hex()}", _hash(password), space_id), password


def config_path(folders: Folders) -> Path:
    return folders.beside_profile("phones")


def certificate_path(folders: Folders) -> Path:
    return folders.beside_profile("phones.pem")


def load_config(folders: Folders) -> LineConfig:
    try:
        return msgspec.json.decode(config_path(folders).read_text("utf-8-sig"), type=LineConfig)
    except FileNotFoundError:
        return LineConfig()
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise EngineError(PHONES_DAMAGED) from error


def save_config(folders: Folders, config: LineConfig) -> None:
    replace_private_file(config_path(folders), msgspec.json.encode(config))


def _hash(password: str) -> str:
    return hashlib.sha256(password.encode()).hexdigest()
