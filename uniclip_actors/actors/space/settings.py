"""Settings by their dotted keys."""

from collections.abc import Iterable
from typing import Any

import msgspec

from uniclip_actors.messages.codec import decode
from uniclip_actors.messages.errors import EngineError, ProtocolError
from uniclip_actors.messages.operations.history import BACKUP_DAMAGED
from uniclip_actors.messages.operations.space import (
    INVALID_SETTING,
    UNKNOWN_SETTING,
    SetMemberPreferences,
)
from uniclip_actors.messages.settings import MemberPreferences, Section, Settings


def flattened(settings: Settings) -> dict[str, Any]:
    return {
        f"{name}.{field}": msgspec.to_builtins(value)
        for name, section in msgspec.structs.asdict(settings).items()
        if isinstance(section, Section)
        for field, value in msgspec.structs.asdict(section).items()
    }


def updated(settings: Settings, changes: dict[str, Any]) -> Settings:
    if changes.keys() - flattened(settings).keys():
        raise EngineError(UNKNOWN_SETTING)
    nested = msgspec.to_builtins(settings)
    for key, value in changes.items():
        name, field = key.split(".")
        nested.setdefault(name, {})[field] = value
    try:
        return msgspec.convert(nested, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise EngineError(INVALID_SETTING) from error


def portable(values: dict[str, Any]) -> dict[str, Any]:
    """What a backup carries over. The rest belongs to one space, one disk or one moment."""
    known = flattened(Settings())
    return {
        key: value
        for key, value in values.items()
        if key in known and not key.startswith(("network.", "capture.paused", "files.quota"))
    }


def restored(settings: Settings, records: Iterable[bytes]) -> Settings:
    try:
        return updated(settings, portable(decode(b"".join(records), dict[str, Any])))
    except ProtocolError as error:
        raise EngineError(BACKUP_DAMAGED) from error


def with_preferences(settings: Settings, wanted: SetMemberPreferences) -> Settings:
    old = settings.members.get(wanted.device, MemberPreferences())
    new = MemberPreferences(
        send=old.send if wanted.send is None else wanted.send,
        receive=old.receive if wanted.receive is None else wanted.receive,
    )
    return msgspec.structs.replace(settings, members={**settings.members, wanted.device: new})
