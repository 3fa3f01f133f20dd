"""The gist as the authority: the token, and when to try again."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from uniclip_actors.actors.workspace.rules import Commit
from uniclip_actors.actors.workspace.scene import Scene
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import EngineError, Failure, ProtocolError
from uniclip_actors.messages.operations.gist import (
    GIST_ALREADY_BOUND,
    GIST_GIVEN_UP,
    GIST_RATE_LIMITED,
    GIST_SIGNED_OUT,
    GIST_TOKEN_NOT_KEPT,
    ConnectGist,
)
from uniclip_actors.runtime.capabilities import CapabilityError, gist_secret_name
from uniclip_actors.runtime.tasks import Turns

if TYPE_CHECKING:
    from uniclip_actors.actors.workspace.gist_files import GistFiles

T = TypeVar("T")

RETRY_S_MIN = 2.0
RETRY_S_MAX = 600.0
TRIES_MAX = 20
WRITE_GAP_S = 1.0
"""GitHub asks for this pause, for requests one at a time, and for an end to retries."""


class Login(Message, frozen=True):
    """The server comes from this device's user, so no member can point the token elsewhere."""

    server: str
    token: str


class GistAuthority:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._tasks = scene.tasks
        self._ports = scene.actor.ports
        self._storage = scene.actor.capabilities.secure_storage
        self._secret_name = gist_secret_name(scene.me)
        self._turns = Turns(scene.actor, scene.tasks)
        self._login: Login | None = None
        self._remembered = bool(scene.store.record("remembered", "", bool))
        self._recalling = False
        self._trouble: EngineError | None = None
        self._retry_s = RETRY_S_MIN
        self._tries = 0
        self._next_write_s = 0.0
        self._tasks.start(self._recall())

    @property
    def problem(self) -> Failure | None:
        if not (self._login or self._recalling):
            return GIST_SIGNED_OUT
        return self._trouble.failure if self._trouble else None

    async def commit(self, commit: Commit) -> Commit | Failure:
        """Gives what the gist now holds, for the coordinator to save and announce.

        That is another commit if an earlier one, which was given up for lost, had got through.
        """
        store, clock = self._scene.store, self._ports.clock
        parent, items = store.head, store.since(0)
        async with self._turns:
            if not self._login or self._trouble:
                return self.problem or GIST_SIGNED_OUT
            assert commit.head.binding
            with store.transaction():
                # Saved first, or a crash could leave a document in the gist that nobody can open.
                store.keep_key(commit.head.binding.key)
            keys = store.records("key", bytes)
            if (gap_s := self._next_write_s - clock.monotonic_s()) > 0:
                await self._tasks.sleep(gap_s)
            outcome = await self._ask(
                self._login, lambda x: x.write(parent, items, commit, keys, self._ports.random)
            )
            self._next_write_s = clock.monotonic_s() + WRITE_GAP_S
            if isinstance(outcome, EngineError):
                self._stall(outcome)
                return outcome.failure
            self._start_afresh()
            return outcome

    async def connect(self, request: ConnectGist) -> str:
        """Signs in, and gives the gist's id. A bound gist need not be reachable."""
        login = Login(request.server, request.token.strip())
        if request.remember and not self._storage:
            raise EngineError(GIST_TOKEN_NOT_KEPT)
        async with self._turns:
            binding = self._scene.store.head.binding
            bound = binding.gist_id if binding else None
            if bound and request.gist_id not in (None, bound):
                raise EngineError(GIST_ALREADY_BOUND)
            if login == self._login and self.problem == GIST_RATE_LIMITED:
                raise EngineError(GIST_RATE_LIMITED)
            found = await self._ask(login, lambda files: files.find(bound or request.gist_id))
            if isinstance(found, EngineError) and not (bound and found.retryable):
                raise found
            await self._remember(login if request.remember else None)
            self._login, self._next_write_s = login, 0.0
            self._start_afresh()
            if isinstance(found, str):
                return found
            self._stall(found)
            assert bound
            return bound

    async def sign_out(self) -> None:
        async with self._turns:
            self._login = None
            await self._remember(None)

    def try_again(self) -> None:
        """At the user's wish. GitHub may ban a token that ignores its rate limit."""
        if self.problem != GIST_RATE_LIMITED:
            self._start_afresh()
        self._tasks.start(self._recall())

    async def _ask(self, login: Login, call: "Callable[[GistFiles], T]") -> T | EngineError:
        workspace_id, term = self._scene.workspace_id, self._scene.store.head.revision.term

        def job() -> T | EngineError:
            from uniclip_actors.actors.workspace.gist_files import GistFiles
            from uniclip_actors.actors.workspace.github import GitHub

            try:
                return call(GistFiles(GitHub(login.server, login.token), workspace_id, term))
            except EngineError as error:
                return error  # Raised, it would lose the wait that a rate limit names.

        return await self._tasks.work(job)

    def _start_afresh(self) -> None:
        self._trouble, self._retry_s, self._tries = None, RETRY_S_MIN, 0

    def _stall(self, error: EngineError) -> None:
        wait_s = max(self._retry_s, getattr(error, "wait_s", 0))
        self._trouble, self._retry_s = error, min(wait_s * 2, RETRY_S_MAX)
        self._tries += 1

        async def resume() -> None:
            await self._tasks.sleep(wait_s)
            if self._trouble is error:
                self._trouble = None if self._tries < TRIES_MAX else EngineError(GIST_GIVEN_UP)

        if error.retryable:
            self._tasks.start(resume())

    async def _remember(self, login: Login | None) -> None:
        """A token counts as remembered whenever it may be stored, so that none is left behind."""
        storage, store = self._storage, self._scene.store

        def change() -> None:
            try:
                if storage and login:
                    storage.set(self._secret_name, encode(login))
                elif storage:
                    storage.delete(self._secret_name)
            except CapabilityError as error:
                raise EngineError(GIST_TOKEN_NOT_KEPT) from error

        def note(remembered: bool) -> None:
            with store.transaction():
                store.put_record("remembered", "", remembered)
            self._remembered = remembered

        if login and not self._remembered:
            note(True)
            try:
                await self._tasks.work(change)
            except EngineError:
                note(False)
                raise
        elif self._remembered:
            await self._tasks.work(change)
            note(bool(login))

    async def _recall(self) -> None:
        if not (storage := self._storage):
            return

        def fetch() -> Login | None:
            with suppress(CapabilityError, ProtocolError):
                return decode(storage.get(self._secret_name) or b"", Login)
            return None

        async with self._turns:
            if self._remembered and not self._login:
                self._recalling = True
                self._login = await self._tasks.work(fetch)
                self._recalling = False
