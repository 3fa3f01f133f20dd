"""Silent unlock through the host's secure storage.

A keyring may block on a prompt for as long as it likes, so its calls run beside the profile's
changes. Only making a profile, at which the user is present, waits for it.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from uniclip_actors.messages.base import Message
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.capabilities import CapabilityError, gist_secret_name

RETRY_S_MIN = 1.0
RETRY_S_MAX = 60.0


class KeyringAnswered(Message, frozen=True):
    key: bytes | None
    then: Callable[[bytes | None], None]


class KeyringClosed(Message, frozen=True):
    retry: Callable[[], None]


class KeyringRetryDue(Message, frozen=True):
    retry: Callable[[], None]


KeyringMail = KeyringAnswered | KeyringClosed | KeyringRetryDue


class Keyring:
    def __init__(self, actor: Actor[Any]) -> None:
        self._actor = actor
        self._storage = actor.capabilities.secure_storage
        self._retry_s = RETRY_S_MIN
        self._put_failed = False

    def receive(self, message: KeyringMail) -> None:
        match message:
            case KeyringAnswered(key, then):
                then(key)
            case KeyringClosed(retry):
                self._actor.after(self._retry_s, KeyringRetryDue(retry))
                self._retry_s = min(self._retry_s * 2, RETRY_S_MAX)
            case KeyringRetryDue(retry):
                retry()

    def fetch(
        self,
        device_id: str,
        then: Callable[[bytes | None], None],
        retry: Callable[[], None] | None = None,
    ) -> None:
        """Calls `then` with the key or None. If the keyring is closed, calls `retry` later too."""
        storage = self._storage

        def job() -> Message:
            try:
                return KeyringAnswered(storage.get(device_id) if storage else None, then)
            except CapabilityError:
                if retry:
                    self._actor.post(KeyringClosed(retry))
                return KeyringAnswered(None, then)

        self._actor.work(job)

    def store(self, device_id: str, key: bytes, retry: Callable[[], None]) -> None:
        if self._storage:
            self._actor.work(lambda: None if self.put(device_id, key) else KeyringClosed(retry))

    def put(self, device_id: str, key: bytes) -> bool:
        """For workers. Tells whether there is nothing more to try.

        After a failure it writes without looking, since what is there may never be readable again.
        """
        try:
            if self._storage and (self._put_failed or self._storage.get(device_id) != key):
                self._storage.set(device_id, key)
        except CapabilityError:
            self._put_failed = True
        else:
            self._put_failed = False
        return not self._put_failed

    def forget(self, device_id: str) -> None:
        """A key that stays behind opens nothing, since its manifest is gone."""
        if not (storage := self._storage):
            return

        def job() -> None:
            with suppress(CapabilityError):
                storage.delete(device_id)
                storage.delete(gist_secret_name(device_id))

        self._actor.work(job)
