"""The gist as an authority: the token, and when to try again."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from uniclip_actors.actors.workspace.authority import Commit
from uniclip_actors.actors.workspace.scene import Scene
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import EngineError, Failure, ProtocolError
from uniclip_actors.messages.operations.gist import (
    GIST_ALREADY_BOUND,
    GIST_RATE_LIMITED,
    GIST_SIGNED_OUT,
    GIST_TOKEN_NOT_KEPT,
    ConnectGist,
)
from uniclip_actors.runtime.capabilities import CapabilityError

if TYPE_CHECKING:
    from uniclip_actors.actors.workspace.gist_files import GistFiles

RETRY_S_MIN = 2.0
RETRY_S_MAX = 600.0


class Login(Message, frozen=True):
    """The server comes from this device's user, so no member can point the token elsewhere."""

    server: str
    token: str


class GistAuthority:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._ports = scene.actor.ports
        self._storage = scene.actor.capabilities.secure_storage
        self._storage_name = f"{scene.me}.gist"
        self._login: Login | None = None
        self._failure: Failure | None = None
        self._retry_s = RETRY_S_MIN
        self._cancel_retry: Callable[[], None] | None = None
        self._remembered = bool(scene.store.record("remembered", "", bool))
        self._recalling = False
        self._after_recall: Callable[[], None] | None = None
        self._recall()

    @property
    def problem(self) -> Failure | None:
        return self._failure if self._login or self._recalling else GIST_SIGNED_OUT

    def commit(self, commit: Commit, done: Callable[[Commit | Failure], None]) -> None:
        store, login = self._scene.store, self._login
        if not login and self._recalling:
            self._after_recall = lambda: self.commit(commit, done)
            return
        if not login or self._failure:
            done(self._failure or GIST_SIGNED_OUT)
            return
        assert commit.head.binding
        with store.transaction():
            # Saved first, or a crash could leave a document in the gist that nobody can open.
            store.keep_key(commit.head.binding.key)
        parent, items, keys = store.head, store.since(0), store.records("key", bytes)

        def write() -> Commit | EngineError:
            try:
                files = self._files(login, parent.revision.term)
                return files.write(parent, items, commit, keys, self._ports.random)
            except EngineError as error:
                return error

        def written(outcome: Commit | EngineError) -> None:
            if isinstance(outcome, Commit):
                self._retry_s = RETRY_S_MIN
                done(outcome)
                return
            if login is self._login:
                self._stall(outcome)
            done(outcome.failure)

        self._scene.work(write, written)

    def connect(self, operation_id: str, request: ConnectGist, then: Callable[[str], None]) -> None:
        """Signs in, and calls `then` with the gist's id. A bound gist need not be reachable."""
        head, login = self._scene.store.head, Login(request.server, request.token.strip())
        bound = head.binding and head.binding.gist_id
        if bound and request.gist_id not in (None, bound):
            raise EngineError(GIST_ALREADY_BOUND)
        if request.remember and not self._storage:
            raise EngineError(GIST_TOKEN_NOT_KEPT)
        touches_storage = request.remember or self._remembered

        def find() -> tuple[str, EngineError | None]:
            files = self._files(login, head.revision.term)
            try:
                gist_id, trouble = files.find(bound or request.gist_id), None
            except EngineError as error:
                if not (bound and error.retryable):
                    raise
                gist_id, trouble = bound, error
            if touches_storage:
                self._keep(login if request.remember else None)
            return gist_id, trouble

        def found(outcome: tuple[str, EngineError | None]) -> None:
            gist_id, trouble = outcome
            self._use(login, remembered=request.remember)
            if trouble:
                self._stall(trouble)
            then(gist_id)

        self._scene.work(find, found, operation_id)

    def sign_out(self, operation_id: str, then: Callable[[], None]) -> None:
        """The token counts as remembered until it is gone, so that a repeat deletes it."""

        def deleted(_: None) -> None:
            self._use(None, remembered=False)
            then()

        self._use(None, remembered=self._remembered)
        if self._remembered:
            self._scene.work(lambda: self._keep(None), deleted, operation_id)
        else:
            then()

    def try_again(self) -> None:
        """At the user's wish. GitHub may ban a token that ignores its rate limit."""
        if self._failure != GIST_RATE_LIMITED:
            self._resume()
        self._recall()

    def _use(self, login: Login | None, *, remembered: bool) -> None:
        if remembered != self._remembered:
            with self._scene.store.transaction():
                self._scene.store.put_record("remembered", "", remembered)
        self._login, self._remembered, self._retry_s = login, remembered, RETRY_S_MIN
        self._resume()
        self._end_recall()

    def _stall(self, error: EngineError) -> None:
        self._resume()
        self._failure = error.failure
        if error.retryable:
            wait_s = max(self._retry_s, getattr(error, "wait_s", 0))
            self._cancel_retry = self._scene.later(wait_s, self._resume)
            self._retry_s = min(wait_s * 2, RETRY_S_MAX)

    def _resume(self) -> None:
        if self._cancel_retry:
            self._cancel_retry()
        self._failure = self._cancel_retry = None

    def _files(self, login: Login, term: int) -> "GistFiles":
        from uniclip_actors.actors.workspace.gist_files import GistFiles
        from uniclip_actors.actors.workspace.github import GitHub

        github = GitHub(login.server, login.token, self._ports.clock.now_ms)
        return GistFiles(github, self._scene.workspace_id, term)

    def _keep(self, login: Login | None) -> None:
        try:
            if self._storage and login:
                self._storage.set(self._storage_name, encode(login))
            elif self._storage:
                self._storage.delete(self._storage_name)
        except CapabilityError as error:
            raise EngineError(GIST_TOKEN_NOT_KEPT) from error

    def _recall(self) -> None:
        storage = self._storage
        if self._login or self._recalling or not (storage and self._remembered):
            return

        def fetch() -> Login | None:
            with suppress(CapabilityError, ProtocolError):
                return decode(storage.get(self._storage_name) or b"", Login)
            return None

        def fetched(login: Login | None) -> None:
            if self._recalling:
                self._login = login
                self._end_recall()

        self._recalling = True
        self._scene.work(fetch, fetched)

    def _end_recall(self) -> None:
        waiting, self._after_recall, self._recalling = self._after_recall, None, False
        if waiting:
            waiting()
