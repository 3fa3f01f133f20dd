"""A table that suits its terminal by leaving whole columns out, so that no figure is cut short."""

from collections.abc import Callable, Sequence

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

Cell = Text | Callable[[int], Text]
"""A function draws a cell of the last column, given the room that is left for it."""

_GAP = "  "
_LAST_CELLS_MIN = 16


class Grid:
    def __init__(self, *headings: str, expendable: Sequence[str] = ()) -> None:
        """`>` marks a column of figures. Without room, `expendable` columns go in order."""
        self._headings = headings
        self._expendable = expendable
        self._rows: list[Sequence[Cell]] = [[Text(each.lstrip(">"), "bold") for each in headings]]

    def add_row(self, *cells: Cell) -> None:
        self._rows.append(cells)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widths = self._fit(options.max_width)
        for row in self._rows:
            line = Text(no_wrap=True, overflow="ellipsis")
            for heading, cell in zip(self._headings, row, strict=True):
                if heading in widths:
                    text = cell(options.max_width - len(line)) if callable(cell) else cell
                    padding = " " * (widths[heading] - len(text))
                    parts = (padding, text) if heading.startswith(">") else (text, padding)
                    line.append(Text.assemble(*parts, _GAP))
            line.rstrip()
            yield line

    def _fit(self, room: int) -> dict[str, int]:
        widths = {
            heading: max(_LAST_CELLS_MIN if callable(cell) else len(cell) for cell in column)
            for heading, *column in zip(self._headings, *self._rows, strict=True)
        }
        for heading in self._expendable:
            if sum(widths.values()) + len(_GAP) * (len(widths) - 1) > room:
                widths.pop(heading, None)
        return widths
