"""Draws an inspection. Every cell is `Text`, so nothing in one is read as markup."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import ceil

from rich.text import Text

from uniclip_actors.console.grid import Grid
from uniclip_actors.messages.inspection import ActorView, Hop, Inspection

STUCK_S = 1.0
"""A handler that has run this long is shown as stuck."""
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


def actors(now: Inspection, earlier: Inspection | None) -> Grid:
    """With an `earlier` inspection, it also shows how many messages each handles a second."""
    rate = [">msg/s"] if earlier else []
    headings = "actor", "state", ">mailbox", *rate, ">handled", ">mean", ">restarts", "doing"
    grid = Grid(*headings, expendable=(">handled", ">mean", ">msg/s"))
    for branch, actor in walk(now.tree):
        stuck = actor.handling_s >= STUCK_S
        grid.add_row(
            Text.assemble((branch, "dim"), actor.name),
            Text("stuck", "bold red") if stuck else Text(actor.state, _STATE_STYLES[actor.state]),
            _count(actor.mailbox, "bold yellow"),
            *([_count(_rate(actor, now, earlier), "cyan")] if earlier else []),
            _count(actor.handled),
            Text(duration(actor.handler_s / actor.handled) if actor.handled else ""),
            _count(actor.restarts, "bold red"),
            partial(_doing, actor),
        )
    return grid


def messages(now: Inspection, wanted: str, count: int) -> Grid:
    """The newest first. Each word must occur in a hop's type or actors; `-word` must not."""
    headings = ">ago", "message", "from", "to", ">waited", ">took", "operation"
    grid = Grid(*headings, expendable=("operation", ">waited", "from"))
    for hop in [hop for hop in reversed(now.hops) if _matches(hop, wanted)][:count]:
        grid.add_row(
            Text(f"{now.at_s - hop.ended_s:.1f} s", "dim"),
            *_hop_cells(hop),
            Text((hop.operation or "")[:8], "dim"),
        )
    return grid


def operations(now: Inspection) -> dict[str, list[Hop]]:
    """Each operation's hops in the order that they were sent, the newest operation first."""
    routes: dict[str, list[Hop]] = {}
    for hop in sorted(now.hops, key=lambda hop: hop.sent_s):
        if hop.operation:
            routes.setdefault(hop.operation, []).append(hop)
    return dict(reversed(routes.items()))


def route_title(hops: Sequence[Hop]) -> Text:
    name = hops[0].message.removeprefix("Submitted:")
    return Text.assemble(f"{name:<17.17}", (f"{duration(_span_s(hops)):>9}", "dim"))


def route(hops: Sequence[Hop]) -> Grid:
    headings = ">at", "message", "from", "to", ">waited", ">took", "timeline"
    grid = Grid(*headings, expendable=(">waited", "from", "timeline", "to"))
    start_s, span_s = hops[0].sent_s, _span_s(hops)
    for hop in hops:
        at = Text(duration(hop.sent_s - start_s), "dim")
        grid.add_row(at, *_hop_cells(hop), partial(_bar, hop, start_s, span_s))
    return grid


def links(now: Inspection) -> Grid | Text:
    grid = Grid("peer", "path", "carries")
    for link in now.links:
        carries = Text("content", "green") if link.carries_content else Text("no content", "yellow")
        grid.add_row(Text(link.peer), Text(link.path), carries)
    return grid if now.links else Text("No peer is connected.", "dim")


def stages(now: Inspection) -> Grid:
    grid = Grid("stage", ">count", ">mean", ">longest", ">in all")
    for stage in now.stages:
        times_s = stage.total_s / stage.count, stage.longest_s, stage.total_s
        grid.add_row(Text(stage.name), _count(stage.count), *(Text(duration(s)) for s in times_s))
    return grid


def _bar(hop: Hop, start_s: float, span_s: float, room: int) -> Text:
    sent, started, ended = (
        int((at_s - start_s) / span_s * (room - 1)) if span_s else 0
        for at_s in (hop.sent_s, hop.started_s, hop.ended_s)
    )
    waiting, handling = "·" * (started - sent), "■" * max(1, ended - started)
    return Text.assemble(" " * sent, (waiting, "yellow"), (handling, "cyan"))


def _count(value: int, style: str = "") -> Text:
    return Text(f"{value:,}", style if value else "dim")


def _rate(actor: ActorView, now: Inspection, earlier: Inspection) -> int:
    before = next((each.handled for _, each in walk(earlier.tree) if each.name == actor.name), 0)
    elapsed_s = now.at_s - earlier.at_s
    return ceil((actor.handled - before) / elapsed_s) if elapsed_s > 0 else 0


def _doing(actor: ActorView, room: int) -> Text:
    parts = [Text(actor.summary)] if actor.summary else []
    if actor.handling_s >= STUCK_S:
        parts.insert(0, Text(f"{actor.handling} for {duration(actor.handling_s)}", "bold red"))
    if actor.failure:
        parts.append(Text(f"last failure: {actor.failure}", "red"))
    doing = Text("; ").join(parts)
    doing.truncate(room, overflow="ellipsis")
    return doing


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
