"""The screen of `uniclip pick`. A clip is shown only as `Text` that has been made safe."""

import time
from io import BytesIO
from typing import ClassVar, NamedTuple, TypeVar

from msgspec.structs import replace
from rich.color import Color
from rich.style import Style
from rich.table import Table
from rich.text import Text
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll
from textual.widgets import Footer, Input, OptionList, Static

from uniclip_actors.cli import core, listing
from uniclip_actors.cli.search import is_filtered, near_match
from uniclip_actors.matching import Query
from uniclip_actors.messages.base import Operation
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations.clipboard import Paste, RestoreMode
from uniclip_actors.messages.operations.history import PinEntry, ReadThumbnail, Thumbnail
from uniclip_actors.messages.operations.search import (
    QUERY_CHARACTERS_MAX,
    Hit,
    QuerySearchStatus,
    SearchHistory,
)
from uniclip_actors.messages.operations.workspace import FindSnippets, ReadSnippet, SnippetSummary
from uniclip_actors.messages.values import TEXT, Kind, Snapshot
from uniclip_actors.runtime.facade import Facade

R = TypeVar("R")

_PAGE_ENTRIES = 60
_SNIPPETS_MAX = 8
_PREVIEW_BYTES_MAX = 4 << 20
_PREVIEW_CHARACTERS = 6000
_LEAD_CHARACTERS = 200
_SLOW_S = 0.3
_MATCH = Style(color="#1e1e1e", bgcolor="#ffc857", bold=True)
_MARKS = {Kind.IMAGE: "▣", Kind.FILE: "▤", Kind.OTHER: "◇"}


class Choice(NamedTuple):
    chosen: str | SnippetSummary
    """The id of an entry, or a snippet."""
    mode: RestoreMode


class _QueryInput(Input):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", "Restore", key_display="enter")
    ]


class Picker(App[Choice]):
    TITLE = "UniClip"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (90, "-wide")]  # noqa: RUF012 - as textual has it.
    CSS = """
    #query, #hits, #preview {
        border: round $primary 60%; background: $background; background-tint: $foreground 0%;
        border-title-color: $text-muted; border-subtitle-color: $text-muted;
        padding: 0 1; scrollbar-size-vertical: 1;
    }
    #query { border: round $accent; }
    #hits, #preview { width: 1fr; height: 1fr; max-height: 100%; }
    .-wide #panes { layout: horizontal; }
    .-narrow #hits { height: 3fr; }
    .-narrow #preview { height: 2fr; }
    #hits > .option-list--option-highlighted { background: $primary 70%; color: $text; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+t", "choose('plain_text')", "As plain text"),
        Binding("ctrl+s", "pin", "Pin"),
        Binding("down,ctrl+n", "move(1)", show=False),
        Binding("up,ctrl+p", "move(-1)", show=False),
        Binding("pagedown", "move(10)", show=False, priority=True),
        Binding("pageup", "move(-10)", show=False, priority=True),
        Binding("shift+down", "scroll(5)", "Scroll preview", key_display="shift+↑↓"),
        Binding("shift+up", "scroll(-5)", show=False),
        Binding("escape,ctrl+c", "quit", "Quit", key_display="esc", priority=True),
    ]

    def __init__(self, engine: Facade, search: SearchHistory) -> None:
        super().__init__()
        self._engine, self._first_search = engine, search
        self._hits: list[Hit | SnippetSummary] = []
        self._next: str | None = None
        self._listed: str | None = None
        """The query that the list answers."""

    def compose(self) -> ComposeResult:
        self._input = _QueryInput(
            self._first_search.query,
            'Type to search:  words  "a phrase"  this OR that  -unwanted',
            max_length=QUERY_CHARACTERS_MAX,
            select_on_focus=False,
            id="query",
        )
        self._list = OptionList(id="hits")
        self._content = Static()
        self._pane = VerticalScroll(self._content, id="preview")
        self._list.can_focus = self._pane.can_focus = False
        yield self._input
        yield Container(self._list, self._pane, id="panes")
        yield Footer()

    def on_input_changed(self) -> None:
        self._search()

    def on_mount(self) -> None:
        self._search()

    def on_option_list_option_highlighted(self) -> None:
        if hit := self._chosen():
            self._preview(hit)
            if self._next and hit in self._hits[-20:] and self._listed == self._input.value:
                self._search(self._next)

    def on_option_list_option_selected(self) -> None:
        self.action_choose(RestoreMode.ALL_FORMATS)

    def on_input_submitted(self) -> None:
        self.action_choose(RestoreMode.ALL_FORMATS)

    def action_move(self, rows: int) -> None:
        if self._list.highlighted is not None:
            self._list.highlighted = max(0, self._list.highlighted + rows)

    def action_scroll(self, rows: int) -> None:
        self._pane.scroll_relative(y=rows, animate=False)

    @work(group="choice")
    async def action_choose(self, mode: str) -> None:
        # Enter may come straight after the last letter, while the list still shows other hits.
        if self._listed != self._input.value:
            await self._list_hits(None)
        if hit := self._chosen():
            self.exit(Choice(hit.id if isinstance(hit, Hit) else hit, RestoreMode(mode)))

    async def action_pin(self) -> None:
        if not isinstance(hit := self._chosen(), Hit):
            return
        entry = await self._ask(PinEntry(hit.id, not hit.pinned))
        if entry and hit in self._hits:
            at = self._hits.index(hit)
            self._hits[at] = replace(hit, pinned=entry.pinned)
            self._list.replace_option_prompt_at_index(at, self._row(self._hits[at]))

    def _chosen(self) -> Hit | SnippetSummary | None:
        return None if self._list.highlighted is None else self._hits[self._list.highlighted]

    async def _ask(self, operation: Operation[R]) -> R | None:
        """Gives None if it fails. Cancelling the task cancels the operation."""
        try:
            return await self._engine.submit(operation)
        except EngineError as error:
            self._input.border_subtitle = Text(error.failure.advice, "red")
            return None

    @work(group="search", exclusive=True)
    async def _search(self, cursor: str | None = None) -> None:
        timer = self.set_interval(_SLOW_S, self._show_rebuild)
        try:
            await self._list_hits(cursor)
        finally:
            timer.stop()

    async def _show_rebuild(self) -> None:
        if (status := await self._ask(QuerySearchStatus())) and status.rebuilding:
            self._input.border_subtitle = f"Rebuilding the index: {status.percent}%"

    async def _list_hits(self, cursor: str | None) -> None:
        query = self._input.value
        search = replace(self._first_search, query=query, limit=_PAGE_ENTRIES, cursor=cursor)
        page = await self._ask(search)
        snippets = None
        if query.strip() and cursor is None and not is_filtered(search):
            snippets = await self._ask(FindSnippets(query, _SNIPPETS_MAX))
        if cursor is None:
            self._hits, self._next = [], None
            self._list.clear_options()
        if page is None:
            return
        self._listed, self._next = query, page.next
        found: list[Hit | SnippetSummary] = [*(snippets or ()), *page.entries]
        self._hits += found
        self._list.add_options(map(self._row, found))
        self._input.border_subtitle = None
        self._list.border_title = f"{len(self._hits)}{'+' if page.next else ''} found"
        if not self._hits:
            self._preview(None)
        elif cursor is None:
            self._list.highlighted = 0

    def _row(self, hit: Hit | SnippetSummary) -> Table:
        if isinstance(hit, Hit):
            room = max(self._list.content_size.width - 14, 24)
            text, note = near_match(hit, room), listing.age(hit.at_ms)
            mark = Text("★", "#ffc857") if hit.pinned else Text(_MARKS.get(hit.kind, " "), "cyan")
        else:
            text, note = f"{hit.name}: {hit.preview}", core.safe(hit.board[:16])
            mark = Text("◆", "green")
        row = Table.grid(expand=True, padding=(0, 1))
        row.add_column(width=1)
        row.add_column(ratio=1, no_wrap=True, overflow="ellipsis")
        row.add_row(mark, self._marked(listing.one_line(text)), Text(f"{note} ", "dim"))
        return row

    def _marked(self, safe: str) -> Text:
        text = Text(safe, tab_size=4)
        for start, end in Query(self._input.value).highlights(safe):
            text.stylize(_MATCH, start, end)
        return text

    @work(group="preview", exclusive=True)
    async def _preview(self, hit: Hit | SnippetSummary | None) -> None:
        if hit is None:
            self._pane.border_title = self._pane.border_subtitle = None
            empty = "Nothing matches." if self._input.value else "Nothing has been copied yet."
            self._content.update(Text(empty, "dim"))
            return
        if isinstance(hit, SnippetSummary):
            await self._preview_snippet(hit)
            return
        self._content.update(await self._whole(hit))
        self._pane.scroll_home(animate=False)
        copied = time.strftime("%Y-%m-%d %H:%M", time.localtime(hit.at_ms / 1000))
        kind = hit.kind.replace("_", " ")
        self._pane.border_title = f"{kind} · {core.size(hit.size)} · {copied}"
        self._pane.border_subtitle = Text(core.safe(" ".join(f"#{tag}" for tag in hit.tags)))

    async def _preview_snippet(self, snippet: SnippetSummary) -> None:
        content = await self._ask(ReadSnippet(snippet.board, snippet.name))
        data = content.get(TEXT) if content else None
        text = data.decode(errors="replace")[:_PREVIEW_CHARACTERS] if data else snippet.preview
        self._content.update(self._marked(core.safe(text, lines=True)))
        self._pane.scroll_home(animate=False)
        self._pane.border_title = Text(core.safe(f"{snippet.board} · {snippet.name}"))
        self._pane.border_subtitle = None

    async def _whole(self, hit: Hit) -> Text:
        """As much as is worth drawing, from a little before the first match."""
        text, offset = hit.excerpt, hit.offset
        if hit.kind is Kind.IMAGE:
            room = self._pane.content_size
            thumbnail = await self._ask(ReadThumbnail(hit.id, side=256))
            if isinstance(thumbnail, Thumbnail):
                return _picture(thumbnail.png, max(room.width, 1), max(room.height, 1))
        elif hit.kind is not Kind.FILE and hit.size <= _PREVIEW_BYTES_MAX:
            snapshot = await self._ask(Paste(hit.id))
            data = snapshot.get(TEXT) if isinstance(snapshot, Snapshot) else None
            if data and offset < len(whole := data.decode(errors="replace")):
                earliest = max(0, offset - _LEAD_CHARACTERS)
                offset = earliest and (whole.find("\n", earliest, offset) + 1 or earliest)
                text = whole[offset : offset + _PREVIEW_CHARACTERS]
                text += "…" if len(whole) > offset + len(text) else ""
        return self._marked(("…\n" if offset else "") + core.safe(text, lines=True))


def _picture(png: bytes, columns: int, rows: int) -> Text:
    """Each character is two pixels, one above the other."""
    from PIL import Image

    image = Image.open(BytesIO(png)).convert("RGB")
    image.thumbnail((columns, 2 * rows))
    data = image.tobytes()
    colours = [Color.from_rgb(*data[at : at + 3]) for at in range(0, len(data), 3)]
    lines = [colours[at : at + image.width] for at in range(0, len(colours), image.width)]
    picture = Text(no_wrap=True)
    for upper, lower in zip(lines[::2], lines[1::2], strict=False):
        for top, bottom in zip(upper, lower, strict=True):
            picture.append("▀", Style(color=top, bgcolor=bottom))
        picture.append("\n")
    picture.rstrip()
    return picture
