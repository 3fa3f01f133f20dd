"""Rules about manifests and plans."""

from collections.abc import Iterable
from hashlib import sha256

from msgspec.structs import replace

from uniclip_actors.crypto.sealing import derive
from uniclip_actors.messages.codec import encode
from uniclip_actors.messages.mail.bin import Holdings
from uniclip_actors.messages.mail.targets import Targets
from uniclip_actors.messages.operations.bin import BinPlan, Blocker, Obstacle, Share

Manifest = tuple[Share, ...]


def manifest_of(holdings: Iterable[Holdings]) -> Manifest:
    return tuple(
        Share(each.participant, tuple(sorted(each.resources)), tuple(sorted(each.retained)))
        for each in sorted(holdings, key=lambda each: each.participant)
    )


def digest_of(manifest: Manifest) -> bytes:
    return sha256(encode(manifest)).digest()


def is_within(present: Manifest, frozen: Manifest) -> bool:
    granted = {share.owner: set(share.resources) for share in frozen}
    return all(granted.get(share.owner, set()).issuperset(share.resources) for share in present)


def erased(frozen: Manifest, left: Manifest) -> dict[str, int]:
    """Counts each participant's receipts: the frozen resources that it holds no longer."""
    held = {share.owner: (*share.resources, *share.retained) for share in left}
    return {
        share.owner: len(set(share.resources).difference(held.get(share.owner, ())))
        for share in frozen
    }


def in_use(holdings: Iterable[Holdings], targets: Targets) -> list[Blocker]:
    busy = {name for each in holdings for name in each.busy}
    busy |= {entry_id for entry_id, digest in targets.files.items() if digest.hex() in busy}
    return blocked(Obstacle.IN_USE, (each for each in targets.entry_ids if each in busy))


def blocked(obstacle: Obstacle, entry_ids: Iterable[str]) -> list[Blocker]:
    return [Blocker(obstacle, entry_id) for entry_id in entry_ids]


def seal_of(plan: BinPlan, key: bytes) -> bytes:
    """Preparing stores nothing, so a plan carries its own proof of being the bin's."""
    return derive(key, "bin plan", encode(replace(plan, seal=b"", blockers=())))
