"""Stores that are damaged or missing: noticed, kept aside, and begun anew."""

import shutil
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from uniclip_actors.messages.errors import STORAGE_DAMAGED, STORE_RENEWED, EngineError, Failure
from uniclip_actors.runtime.ports import Disk
from uniclip_actors.storage.database import Database
from uniclip_actors.storage.durable import flush_folder, make_folder
from uniclip_actors.storage.layout import ASIDE, log_of, setback_of, witness_of


def witness(path: Path) -> None:
    if not (made := witness_of(path)).exists():
        made.touch(0o600)


def is_lost(path: Path) -> bool:
    return witness_of(path).exists() and not (path.exists() and path.stat().st_size)


def set_aside(disk: Disk, path: Path, *dependants: Path) -> None:
    """`dependants` are its folders of blobs, which a new store would sweep away as strays."""
    places = (path.parent / ASIDE / f"{path.stem}-{number}" for number in count(1))
    aside = next(place for place in places if not place.exists())
    make_folder(disk, aside.parent)
    make_folder(disk, aside)
    # In this order, the next start finds the damage again until everything has moved.
    for each in (*dependants, log_of(path), path, witness_of(path)):
        if each.exists():
            each.rename(aside / each.name)
    flush_folder(disk, aside)
    flush_folder(disk, path.parent)


def stores_set_aside(folder: Path) -> list[str]:
    return sorted({place.name.partition("-")[0] for place in folder.glob(f"{ASIDE}/*-[0-9]*")})


def erase_set_aside(disk: Disk, folder: Path, *stores: str) -> None:
    """No single entry can be taken out of a damaged store. Its folder stays, for the report."""
    for place in (place for store in stores for place in folder.glob(f"{ASIDE}/{store}-[0-9]*")):
        for each in place.iterdir():
            shutil.rmtree(each) if each.is_dir() else each.unlink()
        flush_folder(disk, place)


def damage_reports(folder: Path) -> Iterator[str]:
    advice = f"restore a backup if you miss anything, then remove the profile's `{ASIDE}` folder."
    for store in stores_set_aside(folder):
        yield (
            f"The {store} store was damaged or missing, so a new one is in use. What was left is"
            f" kept aside; {advice}"
        )
    for path in sorted(folder.glob("*.db")):
        if setback_of(path).exists():
            yield (
                f"The {path.stem} store's log was damaged or missing after a crash, so its latest"
                f" changes may be undone; {advice}"
            )


class RenewableDatabase(Database):
    """A store that sync can do without, or that members can fill again.

    At the first sign of damage it fails its actor, and is set aside as that ends. The actor's next
    life finds no store, and makes one.
    """

    def __init__(
        self,
        disk: Disk,
        path: Path,
        key: bytes,
        schema: str,
        fail_actor: Callable[[Failure], None],
        *dependants: Path,
    ) -> None:
        self._fail_actor = fail_actor
        self._dependants = dependants
        self._condemned = False
        if is_lost(path):
            set_aside(disk, path, *dependants)
        super().__init__(disk, path, key, schema)
        try:
            witness(path)
        except OSError:
            self.close()
            raise

    def condemn(self) -> EngineError:
        """Gives the error to raise."""
        self._condemned = True
        self._fail_actor(STORE_RENEWED)
        return EngineError(STORE_RENEWED)

    def close(self) -> None:
        super().close()
        if self._condemned:
            self._condemned = False
            set_aside(self._disk, self._path, *self._dependants)

    def _failure(self, error: Exception) -> Exception:
        failure = super()._failure(error)
        return self.condemn() if getattr(failure, "failure", None) == STORAGE_DAMAGED else failure
