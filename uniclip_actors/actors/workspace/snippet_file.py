"""Reads snippets from JSON or CSV, as people and spreadsheets save them."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from uniclip_actors.actors.workspace import names
from uniclip_actors.messages.operations.workspace import (
    IMPORT_BYTES_MAX,
    IMPORT_SNIPPETS_MAX,
    NAME_CHARACTERS_MAX,
    SNIPPET_BYTES_MAX,
)
from uniclip_actors.messages.values import TEXT, Representation, Snapshot
from uniclip_actors.messages.wire.workspace import Change

_HEADINGS = {
    "board": ("board", "group", "category", "folder", "collection"),
    "name": ("name", "title", "label", "key", "keyword", "abbreviation", "shortcut", "trigger"),
    "text": ("text", "content", "snippet", "body", "value", "phrase"),
}
"""Where a file has several for one field, the earliest here counts."""
_DELIMITERS = ",;\t|"
_TITLE_ROWS_MAX = 50
_CODE_FENCE = re.compile(r"\s*+```\w*(\r?\n.*\n)```", re.DOTALL)
_STRING = r'("(?:[^"\\]++|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])", re.DOTALL)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class UnreadableError(Exception):
    """Its text says where and why, and quotes nothing from the file."""


class _Row(NamedTuple):
    where: str
    board: object
    name: object
    text: object


def read_snippets(data: bytes, board: str, encoding: str | None) -> list[Change]:
    """`board` is for the snippets that name none. Boards that differ only in case are one."""
    text = _decode(data, encoding)
    if fenced := _CODE_FENCE.fullmatch(text.rstrip()):
        text = fenced[1]
    if not text.strip():
        raise UnreadableError("The file is empty.")
    is_json = re.match(r"\s*(\{|\[\s*[\[\]{\"]|//|/\*)", text)
    found: dict[object, tuple[str, Change]] = {}
    spellings: dict[str, str] = {}
    for row in _json_rows(text) if is_json else _csv_rows(text):
        typed = _name(row.board, row.where, "board") or board
        change = _snippet(row, spellings.setdefault(names.folded(typed), typed))
        where, earlier = found.setdefault(change.place, (row.where, change))
        if earlier != change:
            raise UnreadableError(f"{row.where} has the name of {where.lower()}, with other text.")
        if len(found) > IMPORT_SNIPPETS_MAX:
            raise UnreadableError(f"The file has over {IMPORT_SNIPPETS_MAX} snippets; split it.")
    if not found:
        raise UnreadableError("The file holds no snippets.")
    return [change for _, change in found.values()]


def _decode(data: bytes, encoding: str | None) -> str:
    if len(data) > IMPORT_BYTES_MAX:
        raise UnreadableError(f"The file is larger than {IMPORT_BYTES_MAX >> 20} MiB; split it.")
    if data.startswith(_WORKBOOKS):
        raise UnreadableError("This is a workbook or an archive; save the sheet as CSV UTF-8.")
    try:
        return data.decode(encoding or json.detect_encoding(data)).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableError(
            f"Line {line} is not {error.encoding.upper()} text; "
            "save the file as UTF-8, or name its encoding, such as cp1252."
        ) from None
    except (LookupError, ValueError):
        raise UnreadableError("That encoding is unknown; try utf-8 or cp1252.") from None


def _snippet(row: _Row, board: str) -> Change:
    if not (name := _name(row.name, row.where, "name")):
        raise UnreadableError(f"{row.where} has no name.")
    if not (row.text and isinstance(row.text, str)):
        raise UnreadableError(f"{row.where} has no text.")
    try:
        data = row.text.encode()
    except UnicodeEncodeError:
        raise UnreadableError(f"{row.where} has half of a Unicode surrogate pair.") from None
    if len(data) > SNIPPET_BYTES_MAX:
        raise UnreadableError(f"{row.where} has more than {SNIPPET_BYTES_MAX >> 20} MiB of text.")
    return Change(names.snippet_place(board, name), Snapshot((Representation(TEXT, data),)))


def _name(value: object, where: str, field: str) -> str:
    name = names.tidy(value) if isinstance(value, str) else value
    if name in (None, "") or (isinstance(name, str) and names.is_name(name)):
        return str(name or "")
    raise UnreadableError(
        f"{where} has a {field} that is not plain text of up to {NAME_CHARACTERS_MAX} characters."
    )


def _columns(headings: Sequence[str], where: str) -> dict[str, int] | None:
    """Where each field is, if these headings name at least a name and a text."""
    plain = [re.sub(r"[\W_]+", "", heading).casefold() for heading in headings]
    chosen = {
        field: found[0]
        for field, known in _HEADINGS.items()
        if (found := [heading for heading in known if heading in plain])
    }
    if not {"name", "text"} <= chosen.keys():
        return None
    for field, heading in chosen.items():
        if plain.count(heading) > 1:
            raise UnreadableError(f"{where} has two fields for the {field}; rename one.")
    return {field: plain.index(heading) for field, heading in chosen.items()}


def _row(where: str, columns: dict[str, int], cells: Sequence[object], board: object) -> _Row:
    fields = {field: cells[at] for field, at in columns.items() if at < len(cells)}
    return _Row(where, fields.get("board") or board, fields.get("name"), fields.get("text"))


def _csv_rows(text: str) -> Iterator[_Row]:
    csv.field_size_limit(max(csv.field_size_limit(), IMPORT_BYTES_MAX))
    lines = list(io.StringIO(text, newline=None))
    start, delimiter, columns = _find_header(lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, strict=True, skipinitialspace=True)
    where = f"Line {start + 1}"
    try:
        header = next(reader)
        while True:
            where = f"Line {start + reader.line_num + 1}"
            if (cells := next(reader, None)) is None:
                return
            if any(cell.strip() for cell in cells[len(header) :]):
                raise UnreadableError(
                    f"{where} has more cells than the header; quote text that holds {delimiter!r}."
                )
            if cells != header and any(cell.strip() for cell in cells):
                yield _row(where, columns, cells, None)
    except csv.Error:
        raise UnreadableError(
            f"{where} has a quote that is not closed, or text after one; "
            'write each quote inside quotes as "".'
        ) from None


def _find_header(lines: list[str]) -> tuple[int, str, dict[str, int]]:
    for start, line in enumerate(islice(lines, _TITLE_ROWS_MAX)):
        for delimiter in _DELIMITERS:
            headings = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if columns := _columns(headings, f"Line {start + 1}"):
                return start, delimiter, columns
    raise UnreadableError(
        "The file is neither JSON nor CSV with a header; start it with the line name,text "
        "or board,name,text."
    )


def _json_rows(text: str) -> Iterator[_Row]:
    """Reads one value, or several in a row as in JSON Lines. Numbers keep their spelling."""
    decoder = json.JSONDecoder(
        object_pairs_hook=_unique_keys, parse_int=str, parse_float=str, strict=False
    )
    for extra in (_COMMENT, _LAST_COMMA):
        # Blanked, not cut out, so that an error still has the right line and column.
        text = extra.sub(lambda found: found[1] or re.sub(r"\S", " ", found[0]), text)
    values, at, blanks = [], 0, re.compile(r"\s*")
    try:
        while (at := blanks.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            value, at = decoder.raw_decode(text, at)
            values.append(value)
    except json.JSONDecodeError as error:
        raise UnreadableError(
            f"Line {error.lineno}, column {error.colno} is not valid JSON ({error.msg}); "
            "look for a missing quote, comma or bracket."
        ) from None
    except RecursionError:
        raise UnreadableError("The JSON is nested too deeply.") from None
    for number, row in enumerate(_collected(values[0] if len(values) == 1 else values), 1):
        yield row._replace(where=f"Snippet {number}")


def _unique_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields = dict(pairs)
    if any(fields[key] != value for key, value in pairs):
        raise UnreadableError("A JSON object has one key twice, with different values.")
    return fields


def _collected(value: object) -> Iterator[_Row]:
    """Takes a list of records, alone or under "snippets", and maps from boards or names."""
    if not isinstance(value, dict):
        yield from _on_board(value, None)
    elif wrapped := [x for k, x in value.items() if k.casefold() == "snippets" and _is_nested(x)]:
        if sum(isinstance(each, list) for each in value.values()) > 1:
            raise UnreadableError('The JSON has other lists beside "snippets"; remove them.')
        yield from _on_board(wrapped[0], value.get("board"))
    elif any(map(_is_nested, value.values())):
        for key, inner in value.items():
            yield from _on_board(inner, key) if _is_nested(inner) else [_Row("", None, key, inner)]
    else:
        yield from _on_board([value] if _columns(list(value), "The JSON") else value, None)


def _on_board(snippets: object, board: object) -> Iterator[_Row]:
    if isinstance(snippets, dict):
        yield from (_Row("", board, name, text) for name, text in snippets.items())
        return
    for record in snippets if isinstance(snippets, list) else [snippets]:
        fields = record if isinstance(record, dict) else {}
        if not (columns := _columns(list(fields), "A JSON object")):
            raise UnreadableError('Each snippet in a JSON list needs a "name" and a "text".')
        yield _row("", columns, list(fields.values()), board)


def _is_nested(value: object) -> bool:
    return isinstance(value, list | dict)
