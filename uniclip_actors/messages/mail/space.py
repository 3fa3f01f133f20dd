"""The keys, the space and the settings, as the space session hands them to other actors."""

from pathlib import Path

from uniclip_actors.messages.base import Address, Fact, Message, Notice
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.operations.admission import JoinSpace
from uniclip_actors.messages.settings import Settings


class Profile(Message, frozen=True):
    """An unlocked profile. Nothing in it changes with the space."""

    device_id: str
    """`crypto.identity.device_id` of the public half of `link_key`."""
    master_key: bytes
    """For the space session alone, which is handed it again when it restarts."""
    link_key: bytes
    """The private X25519 key of this device's Noise links."""
    signing_key: bytes
    """Its private Ed25519 key."""
    database_key: bytes
    naming_key: bytes
    """Keys content digests on disk, and whatever else must be compared but not guessed."""
    data_folder: Path
    """The live generation of profile data."""
    cache_folder: Path


class ContentKey(Message, frozen=True):
    id: bytes
    group: str
    """The protection group: the space for which the key was made."""
    epoch: int
    key: bytes


class Space(Message, frozen=True):
    id: str
    secret: bytes
    """Shared by all members for the life of the space. Discovery tags derive from it."""
    credential: bytes
    """The OPAQUE record with which this device checks the passphrase of those it sponsors."""
    generation: str
    control_folder: Path
    """The live generation of control data."""
    vault: tuple[ContentKey, ...]
    """Every content key that the profile has held. The last is this space's."""


class Founding(Message, frozen=True):
    """The seed of a space that starts with this device alone."""

    device_name: str


class Session(Fact, frozen=True):
    """The lock state and the ids, which are known while locked too."""

    locked: bool
    device_id: str | None
    space_id: str | None


class ActiveSpace(Fact, frozen=True):
    """The live space. A new one is published before any of its actors start."""

    space: Space | None


class CurrentSettings(Fact, frozen=True):
    settings: Settings


class BeginJoin(Message, frozen=True):
    """A `JoinSpace`, handed over to admission once there is an unlocked profile to work in."""

    join: JoinSpace
    passphrase: bytes
    """The join's passphrase, normalised."""
    keyslot: bytes
    """The master key under that passphrase. Admission gives it back in `Activate`."""


class PassphraseConfirmed(Message, frozen=True):
    """OPAQUE has confirmed a join's passphrase, so a profile made for that join must be kept."""


class ProfileKept(Notice, frozen=True):
    """Answers `PassphraseConfirmed`: the profile, and so the device's id, will survive a crash."""


class Activate(Message, frozen=True):
    """Makes a new control generation live. The answer is an `ActiveSpace` that names it.

    Repeating it is harmless. The actors of the old space stop first, the sender perhaps among
    them, and the new membership actor finds `seed` through `storage.seed`.
    """

    generation: str
    """A fresh id, which the sender has saved."""
    space_id: str
    secret: bytes
    seed: bytes
    credential: bytes | None = None
    keyslot: bytes | None = None
    """Both None to keep the passphrase, as in a branch recovery."""


class ActivationFailed(Notice, frozen=True):
    """The old generation is still live."""

    generation: str
    failure: Failure


class Staffed(Message, frozen=True):
    """The engine has stopped and started what the last `Staff` asked for."""


class AdoptSettings(Message, frozen=True):
    """Settings that the whole space shares, by their dotted keys, as another member set them."""

    changes: dict[str, object]


SpaceMail = AdoptSettings | PassphraseConfirmed | Activate | Staffed
SPACE: Address[SpaceMail] = Address("space session")
