"""The debug console. It shows any source of inspections: a daemon, an engine or a simulation."""

from collections.abc import Callable

from uniclip_actors.messages.inspection import Inspection


def open_console(inspect: Callable[[], Inspection]) -> None:
    """Takes over the terminal until the user quits. `inspect` is called on this thread."""
    from uniclip_actors.console.app import ConsoleApp

    ConsoleApp(inspect).run()


def print_tree(inspection: Inspection) -> None:
    from rich.console import Console

    from uniclip_actors.console.views import actors

    console = Console()
    console.width = console.width if console.is_terminal else 200
    console.print(actors(inspection, None))
