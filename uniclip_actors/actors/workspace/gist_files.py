"""What a workspace keeps in its gist, and the order in which it is read and written."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from uniclip_actors.actors.workspace import terms
from uniclip_actors.actors.workspace.github import Gist, GitHub
from uniclip_actors.actors.workspace.names import (
    BACKUP_FILE,
    BOOTSTRAP_FILE,
    DOCUMENT_FILE,
    folded,
    output_name_fault,
)
from uniclip_actors.actors.workspace.render import render
from uniclip_actors.actors.workspace.rules import Commit
from uniclip_actors.actors.workspace.sealed import WholeDocument, open_document, seal_document
from uniclip_actors.crypto.sodium import Random
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations.gist import (
    GIST_AMBIGUOUS,
    GIST_FILE_BYTES_MAX,
    GIST_INVALID,
    GIST_TOO_LARGE,
    GIST_UNREACHABLE,
)
from uniclip_actors.messages.wire.workspace import Collection, Head, Item, Target

_FILES_MAX = 300
"""GitHub lists no more, so a gist with more could not be read again."""


class GistFiles(NamedTuple):
    """Each term has a gist of its own, since a removed coordinator may still write to the last."""

    github: GitHub
    workspace_id: str
    term: int

    def find(self, gist_id: str | None) -> str:
        """Gives the id of the workspace's gist, which is made only if no gist claims to be it."""
        if gist_id is None:
            description = f"UniClip workspace {self.workspace_id}, term {self.term}"
            found = {gist.id for gist in self.github.gists() if gist.description == description}
            if len(found) > 1:
                raise EngineError(GIST_AMBIGUOUS)
            files = {BOOTSTRAP_FILE: self._bootstrap()}
            gist_id = found.pop() if found else self.github.create(description, files).id
        return self._read(gist_id).id

    def write(
        self,
        parent: Head,
        items: Iterable[Item],
        commit: Commit,
        keys: Mapping[str, bytes],
        random: Random,
    ) -> Commit:
        """Reads, writes, and reads back. `items` are those of `parent`."""
        binding = commit.head.binding
        assert binding
        gist = self._read(binding.gist_id)
        files: dict[str, bytes | None] = {}
        if stored := self._document(gist):
            found = open_document(stored, keys)
            if found.workspace_id != self.workspace_id:
                raise EngineError(GIST_INVALID)
            if found.head.revision > parent.revision:
                return _unheard_of(found, parent)
            if found.head != parent:
                files[BACKUP_FILE] = stored  # Someone has put an old version back.
        merged = tuple({item.place: item for item in (*items, *commit.items)}.values())
        document = WholeDocument(self.workspace_id, commit.head, merged)
        files[DOCUMENT_FILE] = sealed = seal_document(document, binding.key, random)
        files |= _outputs(merged, gist)
        count = sum(each is not None for each in (gist.files | files).values())
        if len(sealed) > GIST_FILE_BYTES_MAX or count > _FILES_MAX:
            raise EngineError(GIST_TOO_LARGE)
        self.github.update(gist.id, files)
        if self._document(self._read(gist.id)) != sealed:
            raise EngineError(GIST_UNREACHABLE)
        return commit

    def _read(self, gist_id: str) -> Gist:
        gist = self.github.get(gist_id)
        bootstrap = gist.files.get(BOOTSTRAP_FILE)
        ours = bootstrap and self.github.content(bootstrap).strip() == self._bootstrap()
        if gist.public or gist.truncated or not ours:
            raise EngineError(GIST_INVALID)
        return gist

    def _document(self, gist: Gist) -> bytes | None:
        file = gist.files.get(DOCUMENT_FILE)
        return self.github.content(file) if file else None

    def _bootstrap(self) -> bytes:
        return msgspec.json.encode({"uniclip_workspace": self.workspace_id, "term": self.term})


def _unheard_of(found: WholeDocument, parent: Head) -> Commit:
    """A write got through although its reply did not."""
    if not terms.descends(found.head, parent.revision):
        raise EngineError(GIST_INVALID)
    return Commit(found.head, [x for x in found.items if x.number > parent.revision.number])


def _outputs(items: tuple[Item, ...], gist: Gist) -> dict[str, bytes | None]:
    """The files that are out of date, and None for those that are published no longer."""
    targets = {x.place.name: x.value for x in items if x.place.collection is Collection.TARGETS}
    files: dict[str, bytes | None] = {
        name: None for name in gist.files if folded(name) in targets and not output_name_fault(name)
    }
    for target in targets.values():
        if isinstance(target, Target) and target.device is None:
            snippets = (item for item in items if item.place.board == target.board)
            files[target.name] = data = render(target.name, target.board, snippets)
            if (file := gist.files.get(target.name)) and file.content.encode() == data:
                del files[target.name]
    return files
