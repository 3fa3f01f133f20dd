"""Clips of files. They travel and are stored as manifests, and stand on a clipboard as URIs.

File transfer turns one into the other.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from uniclip_actors.actors.clipboard.questions import Questions
from uniclip_actors.actors.clipboard.store import Parcel
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.mail.clipboard import CLIPBOARD
from uniclip_actors.messages.mail.files import (
    FILE_TRANSFER,
    DescribeFiles,
    FilesInUse,
    Owed,
    PlaceFiles,
)
from uniclip_actors.messages.uris import read_uris
from uniclip_actors.messages.values import TEXT, URI_LIST, Clip, Kind, Representation, Snapshot
from uniclip_actors.messages.wire.clipboard import Activation
from uniclip_actors.runtime.actor import Actor

_FILE_URI = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])[\0-\t\v\f\x0e- ]*file:", re.IGNORECASE)


def names_files(snapshot: Snapshot) -> bool:
    uri_list = snapshot.get(URI_LIST)
    return bool(uri_list and _FILE_URI.search(uri_list))


def as_paths(pasteable: Snapshot) -> Snapshot:
    from urllib.request import url2pathname

    uris = read_uris(pasteable.get(URI_LIST) or b"")
    paths = "\n".join(url2pathname(uri.removeprefix("file://")) for uri in uris)
    return Snapshot((Representation(TEXT, paths.encode(errors="replace")),))


class Files:
    def __init__(self, actor: Actor[Any], questions: Questions) -> None:
        self._actor = actor
        self._ask = partial(questions.ask, FILE_TRANSFER)
        self._in_use: FilesInUse | None = None

    def describe(self, snapshot: Snapshot, then: Callable[[Snapshot | Failure], None]) -> None:
        """`then` gets what may leave this device in place of a snapshot that `names_files`."""
        question = DescribeFiles(self._actor.new_id(), snapshot.get(URI_LIST) or b"", CLIPBOARD)
        self._ask(question, lambda answer: then(answer.snapshot or _without_uri_list(snapshot)))

    def place(
        self,
        clip: Clip,
        then: Callable[[Snapshot | Failure], None],
        offered_by: str | None = None,
        explicit: bool = False,
    ) -> None:
        """Files that are only announced empty the clipboard, so that nothing stale is pasted."""
        question = PlaceFiles(self._actor.new_id(), clip, CLIPBOARD, offered_by, explicit)
        self._ask(question, lambda answer: then(answer.pasteable or Snapshot()))

    def publish_in_use(
        self, active: Activation | None, sends: Iterable[tuple[str, Parcel]]
    ) -> None:
        """Only a change is published, so that copying text never wakes file transfer."""
        in_use = FilesInUse(
            active.capture.digest if active and active.kind is Kind.FILE else None,
            tuple(
                Owed(parcel.activation.capture.digest, device, parcel.id)
                for device, parcel in sends
            ),
        )
        if in_use != self._in_use:
            self._in_use = in_use
            self._actor.publish(in_use)


def _without_uri_list(snapshot: Snapshot) -> Snapshot:
    """On another device, its `file:` URIs would name that device's own files."""
    formats = {each.mime: each for each in snapshot.representations}
    formats.setdefault(TEXT, Representation(TEXT, formats[URI_LIST].data))
    del formats[URI_LIST]
    return Snapshot(tuple(formats.values()))
