"""Every operation and event by name, whichever owner's module defines it."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import Any, TypeVar

from uniclip_actors.messages.base import Event, Operation

T = TypeVar("T")


@cache
def operations() -> dict[str, type[Operation[Any]]]:
    return _subclasses(Operation, "uniclip_actors.messages.operations")


@cache
def events() -> dict[str, type[Event]]:
    return _subclasses(Event, "uniclip_actors.messages.events")


def find(package: str, name: str) -> object:
    """Gives a class or a constant from whichever of the package's modules has it."""
    # Python also asks for a submodule's name here, before it imports that.
    for module in _modules(package) if name[:1].isupper() else ():
        if name in vars(module):
            setattr(import_module(package), name, vars(module)[name])
            return vars(module)[name]
    raise AttributeError(f"module {package!r} has no attribute {name!r}")


def _subclasses(base: type[T], package: str) -> dict[str, type[T]]:
    return {
        name: value
        for module in _modules(package)
        for name, value in vars(module).items()
        if isinstance(value, type)
        and issubclass(value, base)
        and value.__module__ == module.__name__
    }


def _modules(package: str) -> Iterator[ModuleType]:
    for owner in iter_modules(import_module(package).__path__, f"{package}."):
        yield import_module(owner.name)
