"""What boards, snippets and outputs may be called."""

import re
import unicodedata

from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.messages.operations.workspace import (
    BAD_BOARD_NAME,
    BAD_OUTPUT_NAME,
    NAME_CHARACTERS_MAX,
    RESERVED_OUTPUT_NAME,
)
from uniclip_actors.messages.wire.workspace import Collection, Place

DOCUMENT_FILE = "uniclip-workspace.json"
BACKUP_FILE = "uniclip-workspace.backup.json"
BOOTSTRAP_FILE = "uniclip-bootstrap.json"
RESERVED = (DOCUMENT_FILE, BACKUP_FILE, BOOTSTRAP_FILE)
_GITHUBS_OWN = r"gistfile\d+\."

_CONTROLS = r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]"
# The ending decides the format, so no viewer takes a snippet for HTML or for a formula.
_OUTPUT_NAME = r'\w[^/\\:*?"<>|]{0,59}\.(?i:txt|md|json)'


def tidy(name: str) -> str:
    """One spelling for names that look the same."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def is_name(name: str) -> bool:
    return 1 <= len(name) <= NAME_CHARACTERS_MAX and not re.search(_CONTROLS, name)


def checked(name: str) -> str:
    if not is_name(name := tidy(name)):
        raise EngineError(BAD_BOARD_NAME)
    return name


def board_place(board: str) -> Place:
    return Place(Collection.BOARDS, board, "")


def snippet_place(board: str, name: str) -> Place:
    return Place(Collection.SNIPPETS, checked(board), checked(name))


def target_place(name: str) -> Place:
    return Place(Collection.TARGETS, "", folded(name))


def folded(file_name: str) -> str:
    """Equal for names that some file system takes for the same."""
    return unicodedata.normalize("NFKC", file_name).casefold()


def output_name_fault(name: str) -> Failure | None:
    if folded(name) in RESERVED or re.match(_GITHUBS_OWN, folded(name)):
        return RESERVED_OUTPUT_NAME
    if re.fullmatch(_OUTPUT_NAME, name) and is_name(folded(name)):
        return None
    return BAD_OUTPUT_NAME
