"""Copies pasted files into a folder of the user's, where it replaces nothing."""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from uniclip_actors.actors.files.disk import probe_name_rules
from uniclip_actors.actors.files.names import NameRules, local_names, numbered, stays_inside
from uniclip_actors.hosts.files import move_to_free_name

OnRename = Callable[[Path, str], None]


def copy_into(folder: Path, sources: Sequence[Path], renamed: OnRename) -> list[Path]:
    """Each source appears whole, under the first free name like its own. Raises OSError."""
    if any(folder.resolve().is_relative_to(source.resolve()) for source in sources):
        raise OSError("a folder cannot be pasted into itself")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".uniclip-", dir=folder) as scratch:
        rules = probe_name_rules(Path(scratch))
        copies = _copy_all(sources, Path(scratch), -1, rules, renamed)
        return [_move(copy, folder, renamed) for copy in copies]


def _move(copy: Path, folder: Path, renamed: OnRename) -> Path:
    names = (numbered(copy.name, number) if number > 1 else copy.name for number in count(1))
    while True:
        with suppress(FileExistsError):
            move_to_free_name(copy, target := folder / next(names))
            if target.name != copy.name:
                renamed(copy, target.name)
            return target


def _copy_all(
    sources: Sequence[Path], folder: Path, depth: int, rules: NameRules, renamed: OnRename
) -> list[Path]:
    """The folder may be on another disk than the cache, with other rules for names."""
    shown = [os.fsencode(source.name).decode(errors="replace") for source in sources]
    names = local_names(shown, rules)
    copies = []
    for source, name in zip(sources, names, strict=True):
        if _copy(source, folder / name, depth, rules, renamed):
            copies.append(folder / name)
            if name != source.name:
                renamed(source, name)
    return copies


def _copy(source: Path, target: Path, depth: int, rules: NameRules, renamed: OnRename) -> bool:
    """On the device that sent them, the sources are the originals: what it left out stays out."""
    status = source.stat(follow_symlinks=depth < 0)
    if stat.S_ISLNK(status.st_mode):
        if stays_inside(source.readlink().as_posix(), depth) and not rules.windows:
            target.symlink_to(source.readlink())
        return False
    if not os.access(source, os.R_OK):
        return False
    if stat.S_ISDIR(status.st_mode):
        target.mkdir()
        _copy_all(sorted(source.iterdir()), target, depth + 1, rules, renamed)
    elif stat.S_ISREG(status.st_mode):
        target.touch(0o777 if status.st_mode & stat.S_IXUSR else 0o666, exist_ok=False)
        shutil.copyfile(source, target)
    else:
        return False
    os.utime(target, ns=(status.st_mtime_ns, status.st_mtime_ns))
    return True
