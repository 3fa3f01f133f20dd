"""The space session."""

from collections.abc import Callable
from functools import partial
from typing import assert_never

from uniclip_actors.actors.space import keys, settings
from uniclip_actors.actors.space.changes import Changed, Changes, Stops
from uniclip_actors.actors.space.folder import ProfileFolder, View
from uniclip_actors.actors.space.keyring import (
    Keyring,
    KeyringAnswered,
    KeyringClosed,
    KeyringMail,
    KeyringRetryDue,
)
from uniclip_actors.crypto.sealing import derive
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import encode
from uniclip_actors.messages.errors import LOCKED, NO_SPACE, EngineError, Failure
from uniclip_actors.messages.events.space import SessionChanged, SettingsChanged
from uniclip_actors.messages.mail.backup import (
    BackupWanted,
    SectionFound,
    SectionOffered,
    SectionRestored,
)
from uniclip_actors.messages.mail.engine import Concerns, Request, Staff
from uniclip_actors.messages.mail.history import HISTORY
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.space import (
    SPACE,
    Activate,
    ActivationFailed,
    ActiveSpace,
    AdoptSettings,
    BeginJoin,
    CurrentSettings,
    PassphraseConfirmed,
    ProfileKept,
    SpaceMail,
    Staffed,
)
from uniclip_actors.messages.operations import space as op
from uniclip_actors.messages.operations.admission import JoinSpace
from uniclip_actors.messages.operations.clipboard import UNKNOWN_TARGET
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.cell import Cell

KEYRING_PATIENCE_S = 2.0
"""How long operations wait at start for a silent unlock, before the device counts as locked."""


class _PatienceOver(Message, frozen=True):
    pass


Mail = (
    Request[op.SpaceOperation]
    | SpaceMail
    | Roster
    | BackupWanted
    | SectionFound
    | Changed
    | KeyringMail
    | _PatienceOver
)


class SpaceSession(Actor[Mail]):
    address = SPACE

    def __init__(self, cell: Cell, last: Staff) -> None:
        """`last` is from its last life, so a restart or a resume neither locks nor unlocks."""
        super().__init__(cell)
        self._keyring = Keyring(self)
        self._folder = ProfileFolder(
            self.ports,
            self._keyring,
            self.capabilities.data_folder / self.config.profile,
            self.capabilities.cache_folder / self.config.profile,
            last.profile.master_key if last.profile else None,
        )
        self._changes = Changes(self, self._folder, self._announce)
        self._view: View | None = None
        self._roster: Roster | None = None
        self._changes.locked_on_purpose = last.locked_on_purpose
        self._start()

    def receive(self, message: Mail) -> None:
        match message:
            case Request(id, operation):
                self._perform(id, operation)
            case Activate():
                self._activate(message)
            case PassphraseConfirmed():
                self._changes.add(self._folder.keep, self._kept)
            case AdoptSettings(changes):
                adopt = partial(settings.updated, changes=changes)
                self._changes.add(partial(self._folder.change_settings, adopt), _ignore)
            case BackupWanted(token):
                values = settings.flattened(self._view.settings) if self._view else {}
                self.tell(HISTORY, SectionOffered(token, SPACE.name, [encode(values)]))
            case SectionFound():
                self._restore_settings(message)
            case Changed():
                self._changes.changed(message)
            case Staffed():
                self._changes.staffed()
            case Roster():
                self._roster = message
            case KeyringAnswered() | KeyringClosed() | KeyringRetryDue():
                self._keyring.receive(message)
            case _PatienceOver():
                if not self._view:
                    self._changes.add(_ignore, _ignore)
            case _:
                assert_never(message)

    def summary(self) -> str:
        if not self._view or self._changes:
            return "changing"
        return "locked" if self._view.session.locked else "unlocked" if self._view.space else "new"

    def _perform(self, id: str, operation: op.SpaceOperation) -> None:
        folder, add, done = self._folder, self._changes.add, partial(self.finish, id)
        match operation:
            case op.CreateSpace(name, passphrase):
                op.check_new_passphrase(passphrase)
                job = partial(folder.create_space, name, keys.normalised(passphrase))
                add(job, self._answer(id, self._space_ready))
            case JoinSpace():
                self._join(id, operation)
            case op.Unlock(passphrase):
                self._prove(passphrase, folder.unlock, done)
            case op.Lock():
                self._changes.locked_on_purpose = True
                add(folder.lock, done, Stops.ALL)
            case op.ChangePassphrase(new, current):
                op.check_new_passphrase(new)
                change = partial(folder.change_passphrase, passphrase=keys.normalised(new))
                self._prove(current, change, done)
            case op.ResetSpace():
                if not self._unlocked().space:
                    raise EngineError(NO_SPACE)
                # With damaged control data there is no roster, and a reset is the way out.
                name = self._roster.device_name if self._roster else "device"
                add(partial(folder.found, name), self._answer(id, self._space_ready), Stops.SPACE)
            case op.FactoryReset():
                add(folder.destroy, done, Stops.ALL)
            case op.DeriveKey(purpose):
                profile = self._unlocked().profile
                assert profile
                done(derive(profile.naming_key, "host key", purpose.encode(errors="replace")))
            case op.QuerySettings():
                done(settings.flattened(self._unlocked().settings))
            case op.UpdateSettings(changes):
                update = partial(folder.change_settings, partial(settings.updated, changes=changes))
                add(update, self._answer(id, lambda view: settings.flattened(view.settings)))
            case op.SetMemberPreferences(device):
                self._unlocked()
                if not self._roster or device not in self._roster.peers:
                    raise EngineError(UNKNOWN_TARGET)
                prefer = partial(settings.with_preferences, wanted=operation)
                answer = self._answer(id, lambda view: view.settings.members[device])
                add(partial(folder.change_settings, prefer), answer)
            case _:
                assert_never(operation)

    def _restore_settings(self, found: SectionFound) -> None:
        if found.owner == SPACE.name:
            restore = partial(settings.restored, records=found.records)
            self._changes.add(
                partial(self._folder.change_settings, restore),
                lambda failure: self.tell(HISTORY, SectionRestored(found.token, failure)),
            )

    def _start(self) -> None:
        """Announces nothing until the keyring has had its chance, so operations wait for that."""
        try:
            session = self._folder.view().session
        except (EngineError, OSError):
            session = None
        keyring = self.capabilities.secure_storage and not self._changes.locked_on_purpose
        if session and session.locked and session.device_id and keyring:
            self.after(KEYRING_PATIENCE_S, _PatienceOver())
            self._unlock_silently(session.device_id)
        else:
            self._changes.add(_ignore, _ignore)

    def _unlock_silently(self, device_id: str) -> None:
        def unlock(key: bytes | None) -> None:
            if wanted() and (master := self._folder.master_by_keyring(key)):
                self._folder.unlock(master)

        def wanted() -> bool:
            locked = not self._view or self._view.session.locked
            return locked and not self._changes.locked_on_purpose

        if wanted():
            self._keyring.fetch(
                device_id,
                then=lambda key: self._changes.add(partial(unlock, key), self._report),
                retry=partial(self._unlock_silently, device_id),
            )

    def _report(self, result: object) -> None:
        if isinstance(result, Failure):
            self.publish(Concerns((result.advice,)))

    def _prove(
        self, passphrase: str | None, use: Callable[[bytes], None], done: Callable[[object], None]
    ) -> None:
        """Gives `use` the master key, if the passphrase or else the keyring opens it."""

        def by_keyring(key: bytes | None) -> None:
            if not (master := self._folder.master_by_keyring(key)):
                raise EngineError(op.PASSPHRASE_NEEDED)
            use(master)

        if passphrase is not None:
            secret = keys.normalised(passphrase)
            self._changes.add(lambda: use(self._folder.master_by_passphrase(secret)), done)
        elif self._view and (device_id := self._view.session.device_id):
            self._keyring.fetch(
                device_id, lambda key: self._changes.add(partial(by_keyring, key), done)
            )
        else:
            self._changes.add(partial(by_keyring, None), done)

    def _join(self, id: str, join: JoinSpace) -> None:
        passphrase = keys.normalised(join.passphrase)

        def begin(keyslot: bytes | Failure) -> None:
            if isinstance(keyslot, Failure):
                self.finish(id, keyslot)
            else:
                self.hand_over(id, BeginJoin(join, passphrase, keyslot))

        self._changes.add(partial(self._folder.prepare_for, passphrase), begin)

    def _kept(self, failure: Failure | None) -> None:
        if not failure:
            self.publish(ProfileKept())

    def _activate(self, order: Activate) -> None:
        def report(result: object) -> None:
            live = self._view and self._view.space
            if isinstance(result, Failure) and not (live and live.generation == order.generation):
                self.publish(ActivationFailed(order.generation, result))

        if self._view and self._view.space and self._view.space.generation == order.generation:
            self.publish(ActiveSpace(self._view.space))
        else:
            self._changes.add(partial(self._folder.activate, order), report, Stops.SPACE)

    def _announce(self, changed: Changed) -> None:
        old, new = self._view, changed.view
        self._view = new
        if not new.space:
            self._roster = None  # It holds the epoch's key.
        self.publish(Concerns((changed.damage.advice,) if changed.damage else ()))
        if not old or old.settings != new.settings:
            self.publish(CurrentSettings(new.settings))
        if not old or old.space != new.space:
            self.publish(ActiveSpace(new.space))
        if not old or old.session != new.session:
            self.publish(new.session)
            self.emit(SessionChanged(new.session.locked, new.session.space_id))
        if old and old.profile and new.profile and old.settings != new.settings:
            before, after = settings.flattened(old.settings), settings.flattened(new.settings)
            different = tuple(key for key in after if after[key] != before[key])
            self.emit(SettingsChanged(different or ("members",)))
        gone = old and old.session.device_id
        if gone and gone != new.session.device_id and not changed.damage:
            self._keyring.forget(gone)
        if new.profile and not (old and old.profile == new.profile):
            self._enrol()

    def _enrol(self) -> None:
        if self._view and (profile := self._view.profile):
            key = keys.keyring_key(profile.master_key)
            self._keyring.store(profile.device_id, key, retry=self._enrol)

    def _unlocked(self) -> View:
        if not self._view or not self._view.profile:
            raise EngineError(LOCKED if self._view and self._view.session.locked else NO_SPACE)
        return self._view

    def _answer(self, id: str, result: Callable[[View], object]) -> Callable[[object], None]:
        return lambda outcome: self.finish(id, outcome or result(self._unlocked()))

    def _space_ready(self, view: View) -> op.SpaceReady:
        assert view.space and view.profile
        return op.SpaceReady(view.space.id, view.profile.device_id)


def _ignore(_: object = None) -> None:
    pass
