"""Draws an inspection. Every cell is `Text`, so nothing in one is read as markup."""

from collections.abc import Iterator, Sequence
from math import ceil

from rich.table import Table
from rich.text import Text

from uniclip_actors.messages.inspection import ActorView, Hop, Inspection

STUCK_S = 1.0
"""A handler that has run this long is shown as stuck."""
_BAR_CELLS = 24
_STATE_STYLES = {"running": "green", "stopping": "yellow", "stopped": "dim", "failed": "bold red"}


def duration(seconds: float) -> str:
    if seconds < 0.001:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.1f} s"


def walk(actor: ActorView, branch: str = "", indent: str = "") -> Iterator[tuple[str, ActorView]]:
    """Gives each actor, after the lines that join it to the tree."""
    yield branch, actor
    for child in actor.children:
        last = child is actor.children[-1]
        yield from walk(child, indent + ("└ " if last else "├ "), indent + ("  " if last else "│ "))


def actors(now: Inspection, earlier: Inspection | None) -> Table:
    """With an `earlier` inspection, it also shows how many messages each handles a second."""
    rate = [">msg/s"] if earlier else []
    table = _table("actor", "state", ">mailbox", *rate, ">handled", ">mean", ">restarts", "*doing")
    for branch, actor in walk(now.tree):
        stuck = actor.handling_s >= STUCK_S
        table.add_row(
            Text.assemble((branch, "dim"), actor.name),
            Text("stuck", "bold red") if stuck else Text(actor.state, _STATE_STYLES[actor.state]),
            _count(actor.mailbox, "bold yellow"),
            *([_count(_rate(actor, now, earlier), "cyan")] if earlier else []),
            _count(actor.handled),
            Text(duration(actor.handler_s / actor.handled) if actor.handled else ""),
            _count(actor.restarts, "bold red"),
            _doing(actor),
        )
    return table


def messages(now: Inspection, wanted: str, count: int) -> Table:
    """The newest first. Each word must occur in a hop's type or actors; `-word` must not."""
    table = _table(">ago", "message", "from", "to", ">waited", ">took", "*operation")
    for hop in [hop for hop in reversed(now.hops) if _matches(hop, wanted)][:count]:
        table.add_row(
            Text(f"{now.at_s - hop.ended_s:.1f} s", "dim"),
            *_hop_cells(hop),
            Text((hop.operation or "")[:8], "dim"),
        )
    return table


def operations(now: Inspection) -> dict[str, list[Hop]]:
    """Each operation's hops in the order that they were sent, the newest operation first."""
    routes: dict[str, list[Hop]] = {}
    for hop in sorted(now.hops, key=lambda hop: hop.sent_s):
        if hop.operation:
            routes.setdefault(hop.operation, []).append(hop)
    return dict(reversed(routes.items()))


def route_title(hops: Sequence[Hop]) -> Text:
    return Text.assemble(f"{hops[0].message:<20.20}", (f"{duration(_span_s(hops)):>9}", "dim"))


def route(hops: Sequence[Hop]) -> Table:
    table = _table(">at", "message", "from", "to", ">waited", ">took", "*░ waiting █ handling")
    start_s, cell_s = hops[0].sent_s, _span_s(hops) / _BAR_CELLS or 1.0
    for hop in hops:
        sent, started, ended = (
            int((at_s - start_s) / cell_s) for at_s in (hop.sent_s, hop.started_s, hop.ended_s)
        )
        bar = (
            " " * sent,
            ("░" * (started - sent), "yellow"),
            ("█" * max(1, ended - started), "cyan"),
        )
        table.add_row(
            Text(duration(hop.sent_s - start_s), "dim"), *_hop_cells(hop), Text.assemble(*bar)
        )
    return table


def links(now: Inspection) -> Table | Text:
    table = _table("peer", "path", "*carries")
    for link in now.links:
        carries = Text("content", "green") if link.carries_content else Text("no content", "yellow")
        table.add_row(Text(link.peer), Text(link.path), carries)
    return table if now.links else Text("No peer is connected.", "dim")


def stages(now: Inspection) -> Table:
    table = _table("stage", ">count", ">mean", ">longest", ">in all")
    for stage in now.stages:
        times_s = stage.total_s / stage.count, stage.longest_s, stage.total_s
        table.add_row(Text(stage.name), _count(stage.count), *(Text(duration(s)) for s in times_s))
    return table


def _table(*headings: str) -> Table:
    """`>` marks a column of figures, and `*` the one that gives way on a narrow terminal."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(
            Text(heading.lstrip(">*"), no_wrap=True),
            justify="right" if heading.startswith(">") else "left",
            no_wrap=not heading.startswith("*"),
        )
    return table


def _count(value: int, style: str = "") -> Text:
    return Text(f"{value:,}", style if value else "dim")


def _rate(actor: ActorView, now: Inspection, earlier: Inspection) -> int:
    before = next((each.handled for _, each in walk(earlier.tree) if each.name == actor.name), 0)
    elapsed_s = now.at_s - earlier.at_s
    return ceil((actor.handled - before) / elapsed_s) if elapsed_s > 0 else 0


def _doing(actor: ActorView) -> Text:
    parts = [Text(actor.summary)] if actor.summary else []
    if actor.handling_s >= STUCK_S:
        parts.insert(0, Text(f"{actor.handling} for {duration(actor.handling_s)}", "bold red"))
    if actor.failure:
        parts.append(Text(f"last failure: {actor.failure}", "red"))
    return Text("; ", no_wrap=True, overflow="ellipsis").join(parts)


def _hop_cells(hop: Hop) -> list[Text]:
    waited, took = duration(hop.started_s - hop.sent_s), duration(hop.ended_s - hop.started_s)
    return [
        Text(hop.message, "cyan"),
        Text(hop.sender),
        Text(hop.receiver),
        Text(waited),
        Text(took),
    ]


def _span_s(hops: Sequence[Hop]) -> float:
    return max(hop.ended_s for hop in hops) - hops[0].sent_s


def _matches(hop: Hop, wanted: str) -> bool:
    text = f"{hop.message} {hop.sender} {hop.receiver} {hop.operation or ''}".lower()
    words = [word for word in wanted.lower().split() if word != "-"]
    return all(word[1:] not in text if word[0] == "-" else word in text for word in words)
