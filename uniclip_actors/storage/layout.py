"""The files that belong to a store."""

from pathlib import Path

ASIDE = "damaged"
"""The folder, beside the stores, that keeps what is known of damage until the user removes it."""


def log_of(store: Path) -> Path:
    return store.with_name(f"{store.name}-wal")


def witness_of(store: Path) -> Path:
    """By it, a store or a log that is lost is told from one that is yet to be."""
    return store.with_name(f"{store.name.removesuffix('.db')}.made")


def setback_of(store: Path) -> Path:
    """An empty file that says that the store has lost its latest commits."""
    return store.parent / ASIDE / f"{store.stem}.set-back"
