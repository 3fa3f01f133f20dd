"""Every operation and event by name, for decoding them and for describing them."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, TypeVar

from uniclip_actors.messages.base import Event, Operation

T = TypeVar("T")


@cache
def operations() -> dict[str, type[Operation[Any]]]:
    return _subclasses(Operation, "uniclip_actors.messages.operations")


@cache
def events() -> dict[str, type[Event]]:
    return _subclasses(Event, "uniclip_actors.messages.events")


def _subclasses(base: type[T], package: str) -> dict[str, type[T]]:
    owners = iter_modules(import_module(package).__path__, f"{package}.")
    return {
        name: value
        for owner in owners
        for name, value in vars(import_module(owner.name)).items()
        if isinstance(value, type) and issubclass(value, base) and value.__module__ == owner.name
    }
