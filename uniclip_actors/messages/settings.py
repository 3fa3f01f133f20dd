"""What a user can set. A setting's key is its section and field, joined by a dot."""

from typing import Annotated, Literal

from msgspec import Meta

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.values import Id, Kind


class Section(Message, frozen=True, tag=False, forbid_unknown_fields=True):
    pass


class SyncSettings(Section, frozen=True):
    enabled: bool = True
    """Off, nothing is sent or received."""
    automatic: bool = True
    """Off, only explicit sends leave this device, and nobody is caught up."""
    files: bool = True
    catch_up: Literal["newest", "all"] = "newest"
    """What a returning device gets of the copies that it missed."""


class CaptureSettings(Section, frozen=True):
    excluded_applications: tuple[str, ...] = ()
    """Copies from these are treated as secrets. Case does not matter."""
    paused_until_ms: int = 0


class FileSettings(Section, frozen=True):
    automatic_bytes_max: Annotated[int, Meta(ge=0)] = 256 << 20
    """Larger copies are announced, and fetched on request. An explicit send always goes."""
    grace_s: Annotated[int, Meta(ge=1, le=1 << 31)] = 600
    """How long received files stay in the clear after the clipboard has moved on."""
    quota_bytes: Annotated[int, Meta(ge=0)] = 20 << 30
    """Past it, the oldest files leave this device, and their entries fetch them on request."""


class NetworkSettings(Section, frozen=True):
    rendezvous: Annotated[
        str, Meta(max_length=512, pattern=r"^(https?://[^\s/?#@]+(/[^\s?#]*)?)?$")
    ] = ""
    """The URL of the space's rendezvous server. A change reaches every member."""


Limit = Annotated[int, Meta(ge=0, le=1 << 30)]


class HistorySettings(Section, frozen=True):
    """When entries expire. A limit of 0 is no limit."""

    keep_days: Limit = 0
    keep_text_days: Limit = 0
    keep_image_days: Limit = 0
    keep_file_days: Limit = 0
    max_entries: Limit = 0
    max_size_mib: Limit = 10 << 10
    """For all but files, which have a quota of their own."""
    bin_days: Limit = 30


class MemberPreferences(Section, frozen=True):
    """The kinds of content that go to one member, and that are taken from it."""

    send: tuple[Kind, ...] = tuple(Kind)
    receive: tuple[Kind, ...] = tuple(Kind)


class Settings(Section, frozen=True):
    sync: SyncSettings = SyncSettings()
    capture: CaptureSettings = CaptureSettings()
    files: FileSettings = FileSettings()
    network: NetworkSettings = NetworkSettings()
    history: HistorySettings = HistorySettings()
    members: dict[Id, MemberPreferences] = {}  # noqa: RUF012 - msgspec copies the default.

    def may_send(self, device: str, kind: Kind) -> bool:
        return self._syncs(kind) and kind in self.members.get(device, _EVERYTHING).send

    def may_receive(self, device: str, kind: Kind) -> bool:
        return self._syncs(kind) and kind in self.members.get(device, _EVERYTHING).receive

    def _syncs(self, kind: Kind) -> bool:
        return self.sync.enabled and (kind is not Kind.FILE or self.sync.files)


_EVERYTHING = MemberPreferences()
