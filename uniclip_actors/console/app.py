"""The live console."""

from collections import deque
from collections.abc import Callable
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widget import Widget
from textual.widgets import Footer, Input, OptionList, Static, TabbedContent, TabPane
from textual.widgets.option_list import Option

from uniclip_actors.console import views
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.inspection import Hop, Inspection

REFRESH_S = 0.5
RATE_SAMPLES = 6
ROWS_MAX = 100


def _panel(title: str, id: str, content: Widget | None = None) -> Widget:
    panel = content or VerticalScroll(Static(id=id), id=f"{id}-panel")
    panel.add_class("panel")
    panel.border_title = title
    return panel


class ConsoleApp(App[None]):
    TITLE = "UniClip console"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "#actors-panel"
    CSS = """
    .panel { border: round $primary 60%; border-title-color: $text; padding: 0 1; height: 1fr; }
    .panel { border-subtitle-color: $text-muted; }
    .panel { background: $background; scrollbar-size-vertical: 1; }
    .panel:focus { border: round $accent; background-tint: $foreground 0%; }
    #actors-panel { height: auto; max-height: 60%; }
    #operations { width: 32; }
    #filter { margin: 0 1; }
    TabbedContent { height: 1fr; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("m", "show('messages-tab', 'messages-panel')", "Messages"),
        Binding("slash", "show('messages-tab', 'filter')", "Filter"),
        Binding("escape", "show('messages-tab', 'messages-panel')", show=False),
        Binding("o", "show('operations-tab', 'operations')", "Operations"),
        Binding("l", "show('links-tab', 'links-panel')", "Links"),
        Binding("space", "pause", "Pause"),
        Binding("q,ctrl+c", "quit", "Quit", key_display="q"),
    ]

    def __init__(self, inspect: Callable[[], Inspection]) -> None:
        super().__init__()
        self._inspect = inspect
        self._samples: deque[Inspection] = deque(maxlen=RATE_SAMPLES)
        self._routes: dict[str, list[Hop]] = {}
        self._paused = False

    def compose(self) -> ComposeResult:
        yield _panel("Actors", "actors")
        with TabbedContent():
            with TabPane("Messages", id="messages-tab"):
                hint = "/ filters by type, actor or operation; -word leaves out"
                yield Input(placeholder=hint, id="filter", compact=True)
                yield _panel("Newest first", "messages")
            with TabPane("Operations", id="operations-tab"), Horizontal():
                yield _panel("Newest first", "operations", OptionList(id="operations"))
                yield _panel("Route", "route")
            with TabPane("Links and stages", id="links-tab"), Horizontal():
                yield _panel("Links", "links")
                yield _panel("Stages", "stages")
        yield Footer()

    def on_mount(self) -> None:
        self.sample()
        self.set_interval(REFRESH_S, self.sample)

    def sample(self) -> None:
        if self._paused or not self.is_running:
            return
        try:
            self._samples.append(self._inspect())
        except EngineError:
            self._note("the engine has gone; this is its last state")
            return
        self._note("live")
        self._draw()

    def action_show(self, tab: str, widget: str) -> None:
        self.query_one(TabbedContent).active = tab
        self.query_one(f"#{widget}").focus()

    def action_pause(self) -> None:
        self._paused = not self._paused
        self._note("paused" if self._paused else "live")

    def on_input_changed(self) -> None:
        self._draw()

    def on_input_submitted(self) -> None:
        self.query_one("#messages-panel").focus()

    def on_tabbed_content_tab_activated(self) -> None:
        self._draw()

    def on_option_list_option_highlighted(self) -> None:
        self._draw_route()

    def _note(self, state: str) -> None:
        self.query_one("#actors-panel").border_subtitle = state

    def _draw(self) -> None:
        if not self._samples:
            return
        now = self._samples[-1]
        self.query_one("#actors", Static).update(views.actors(now, self._samples[0]))
        match self.query_one(TabbedContent).active:
            case "operations-tab":
                self._draw_operations(now)
            case "links-tab":
                self.query_one("#links", Static).update(views.links(now))
                self.query_one("#stages", Static).update(views.stages(now))
            case _:
                wanted = self.query_one(Input).value
                self.query_one("#messages", Static).update(views.messages(now, wanted, ROWS_MAX))

    def _draw_operations(self, now: Inspection) -> None:
        routes = views.operations(now)
        if routes == self._routes:
            return
        listing = self.query_one(OptionList)
        # The top row follows new operations. Any other stays on the one that was chosen.
        chosen = list(self._routes)[listing.highlighted] if listing.highlighted else None
        self._routes = routes
        listing.set_options(Option(views.route_title(hops)) for hops in routes.values())
        listing.highlighted = list(routes).index(chosen) if chosen in routes else 0
        self._draw_route()

    def _draw_route(self) -> None:
        if (row := self.query_one(OptionList).highlighted) is not None:
            operation, hops = list(self._routes.items())[row]
            self.query_one("#route-panel").border_title = f"Route of {operation[:8]}"
            self.query_one("#route", Static).update(views.route(hops[:ROWS_MAX]))
