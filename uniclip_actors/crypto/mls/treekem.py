"""TreeKEM: fresh keys from one leaf to the root, sealed to everyone else (RFC 9420, 7.4 to 7.6)."""

from collections.abc import Collection, Sequence

from uniclip_actors.crypto import hpke, sodium
from uniclip_actors.crypto.mls.nodes import MEMBERS_MAX, Leaf, Parent, Signer, Source, place
from uniclip_actors.crypto.mls.schedule import Context
from uniclip_actors.crypto.mls.suite import SECRET_BYTES, Sealed, expand
from uniclip_actors.crypto.mls.tree import Tree
from uniclip_actors.crypto.mls.treemath import ancestors, covers
from uniclip_actors.crypto.mls.wire import Reader, Value, require, vector
from uniclip_actors.messages.errors import ProtocolError

PrivateKeys = dict[bytes, bytes]
"""HPKE private keys, by their public keys."""

_LABEL = "UpdatePathNode"


class PathNode(Value, frozen=True):
    encryption_key: bytes
    sealed_secrets: tuple[Sealed, ...]

    @staticmethod
    def read(reader: Reader) -> "PathNode":
        return PathNode(reader.key(), reader.items(Sealed.read, MEMBERS_MAX))

    def encode(self) -> bytes:
        sealed = b"".join(secret.encode() for secret in self.sealed_secrets)
        return vector(self.encryption_key) + vector(sealed)


class UpdatePath(Value, frozen=True):
    leaf: Leaf
    nodes: tuple[PathNode, ...]

    @staticmethod
    def read(reader: Reader) -> "UpdatePath":
        return UpdatePath(Leaf.read(reader), reader.items(PathNode.read, MEMBERS_MAX.bit_length()))

    def encode(self) -> bytes:
        return self.leaf.encoded + vector(b"".join(node.encode() for node in self.nodes))


def create_path(
    tree: Tree, index: int, signer: Signer, context: Context, random: sodium.Random
) -> tuple[UpdatePath, PrivateKeys, bytes]:
    """Rekeys `tree` in the epoch of `context`. Gives the path, its keys and the commit secret."""
    path = tree.filtered_path(index)
    secrets, keys = _derive(random(SECRET_BYTES), len(path))
    parents, parent_hash = _chain(tree, path, list(keys))
    private, public = hpke.derive_key_pair(random(SECRET_BYTES))
    leaf = signer.commit_leaf(public, parent_hash, place(context.group_id, index))
    tree.set_path(index, leaf, parents)

    provisional = context.provisional(tree.hash(tree.root)).encode()
    nodes = []
    for (_, far), key, secret in zip(path, keys, secrets[:-1], strict=True):
        recipients = _recipients(tree, far, ())
        sealed = (context.suite.seal(to, _LABEL, provisional, secret, random) for to in recipients)
        nodes.append(PathNode(key, tuple(sealed)))
    return UpdatePath(leaf, tuple(nodes)), keys | {public: private}, secrets[-1]


def merge_path(
    tree: Tree, sender: int, update: UpdatePath, group_id: bytes, added: Collection[int]
) -> None:
    """Checks the public side of another's path and writes it into `tree`."""
    path = tree.filtered_path(sender)
    counts = [len(_recipients(tree, far, added)) for _, far in path]
    require(counts == [len(node.sealed_secrets) for node in update.nodes], "path does not fit")
    publics = [node.encryption_key for node in update.nodes]
    present = {node.encryption_key for node in tree.nodes if node}
    require(present.isdisjoint([update.leaf.encryption_key, *publics]), "path repeats a key")
    parents, parent_hash = _chain(tree, path, publics)
    require(update.leaf.source == Source.COMMIT, "leaf is not from a commit")
    require(update.leaf.parent_hash == parent_hash, "bad parent hash")
    update.leaf.verify(place(group_id, sender))
    # Nothing can be sealed to a key of low order, so one in the tree would block removals.
    for key in (update.leaf.encryption_key, *publics):
        sodium.dh(bytes(SECRET_BYTES), key)
    tree.set_path(sender, update.leaf, parents)


def open_path(
    tree: Tree,
    sender: int,
    update: UpdatePath,
    provisional: Context,
    added: Collection[int],
    index: int,
    keys: PrivateKeys,
) -> tuple[PrivateKeys, bytes]:
    """What the member at `index` learns from a merged path: new keys and the commit secret."""
    for (_, far), node in zip(tree.filtered_path(sender), update.nodes, strict=True):
        for public, sealed in zip(_recipients(tree, far, added), node.sealed_secrets, strict=True):
            if public in keys:
                secret = provisional.suite.open(keys[public], _LABEL, provisional.encode(), sealed)
                return shared_keys(tree, sender, index, secret)
    raise ProtocolError("MLS: path is not sealed to this member")


def shared_keys(tree: Tree, sender: int, index: int, secret: bytes) -> tuple[PrivateKeys, bytes]:
    """The keys and commit secret that follow from the secret where two leaves' paths meet."""
    shared = [node for node, _ in tree.filtered_path(sender) if covers(node, 2 * index)]
    secrets, keys = _derive(secret, len(shared))
    require(list(keys) == [tree.public_key(node) for node in shared], "path secret does not fit")
    return keys, secrets[-1]


def live_keys(tree: Tree, index: int, keys: PrivateKeys) -> PrivateKeys:
    """Drops the keys that left the tree, which would open the commits of past epochs."""
    live = {tree.public_key(node) for node in (2 * index, *ancestors(2 * index, tree.root))}
    return {public: private for public, private in keys.items() if public in live}


def _derive(secret: bytes, count: int) -> tuple[list[bytes], PrivateKeys]:
    """The secrets of `count` nodes and then the commit secret; and those nodes' keys, in order."""
    secrets, keys = [secret], {}
    for _ in range(count):
        private, public = hpke.derive_key_pair(expand(secrets[-1], "node"))
        keys[public] = private
        secrets.append(expand(secrets[-1], "path"))
    return secrets, keys


def _chain(
    tree: Tree, path: Sequence[tuple[int, int]], publics: Sequence[bytes]
) -> tuple[dict[int, Parent], bytes]:
    """A path's new parents, each holding the hash of the one above, and the leaf's parent hash."""
    parents, parent_hash = {}, b""
    for (node, far), public in zip(reversed(path), reversed(publics), strict=True):
        parents[node] = Parent(public, parent_hash)
        parent_hash = parents[node].hash_for_child(tree.hash(far))
    return parents, parent_hash


def _recipients(tree: Tree, node: int, added: Collection[int]) -> list[bytes]:
    """The keys that reach the members under `node`. Those just added learn from the Welcome."""
    nodes = (n for n in tree.resolution(node) if n % 2 or n // 2 not in added)
    return [key for key in map(tree.public_key, nodes) if key]
