"""The public ratchet tree (RFC 9420, section 7). An `index` counts leaves; a `node`, all nodes."""

from collections.abc import Sequence

from msgspec.structs import replace

from uniclip_actors.crypto.mls.nodes import MEMBERS_MAX, Leaf, Parent, place
from uniclip_actors.crypto.mls.suite import digest
from uniclip_actors.crypto.mls.treemath import ancestors, children, covers, sibling
from uniclip_actors.crypto.mls.wire import Reader, optional, require, vector
from uniclip_actors.messages.errors import ProtocolError

Node = Leaf | Parent | None

_LEAF, _PARENT = b"\x01", b"\x02"


class Tree:
    """Changes in place, so a commit works on a copy. Only changed paths are hashed again."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = list(nodes)
        self._hashes: dict[int, bytes] = {}

    @staticmethod
    def read(reader: Reader) -> "Tree":
        nodes = reader.items(lambda item: item.optional(_read_node), 2 * MEMBERS_MAX - 1)
        require(nodes and nodes[-1], "tree ends in a blank node")
        require(not any(isinstance(node, Parent) for node in nodes[::2]), "misplaced parent")
        require(not any(isinstance(node, Leaf) for node in nodes[1::2]), "misplaced leaf")
        width = (1 << len(nodes).bit_length()) - 1
        return Tree(nodes + (None,) * (width - len(nodes)))

    def encode(self) -> bytes:
        end = max(node for node, value in enumerate(self.nodes) if value) + 1
        return vector(b"".join(map(_encode_node, self.nodes[:end])))

    def copy(self) -> "Tree":
        tree = Tree(self.nodes)
        tree._hashes = self._hashes.copy()
        return tree

    @property
    def root(self) -> int:
        return len(self.nodes) // 2

    def leaves(self) -> dict[int, Leaf]:
        return {index: leaf for index, leaf in enumerate(self.nodes[::2]) if isinstance(leaf, Leaf)}

    def leaf(self, index: int) -> Leaf:
        if index <= self.root and isinstance(leaf := self.nodes[2 * index], Leaf):
            return leaf
        raise ProtocolError("MLS: no member at that leaf")

    def index_of(self, identity: bytes) -> int:
        for index, leaf in self.leaves().items():
            if leaf.member.identity == identity:
                return index
        raise ProtocolError("MLS: no member has that identity")

    def public_key(self, node: int) -> bytes | None:
        value = self.nodes[node]
        return value.encryption_key if value else None

    def resolution(self, node: int) -> list[int]:
        """The fewest nodes whose keys reach every member under `node`."""
        value = self.nodes[node]
        if isinstance(value, Parent):
            return [node, *(2 * index for index in value.unmerged)]
        if node % 2 == 0:
            return [node] if value else []
        left, right = children(node)
        return self.resolution(left) + self.resolution(right)

    def filtered_path(self, index: int) -> list[tuple[int, int]]:
        """Each ancestor that has members on its far side, with the child on that side."""
        path = ancestors(2 * index, self.root)
        pairs = zip(path, map(sibling, [2 * index, *path]), strict=False)
        return [(node, far) for node, far in pairs if self.resolution(far)]

    def hash(self, node: int) -> bytes:
        if node not in self._hashes:
            below = [self.hash(child) for child in children(node)] if node % 2 else []
            self._hashes[node] = _hash_node(node, self.nodes[node], below)
        return self._hashes[node]

    def free_index(self) -> int:
        """The leftmost blank leaf. A full tree is doubled to make one."""
        leaves = self.nodes[::2]
        if all(leaves):
            require(len(leaves) < MEMBERS_MAX, "group is full")
            self.nodes += [None] * (len(self.nodes) + 1)
        return next(index for index, leaf in enumerate(self.nodes[::2]) if leaf is None)

    def add(self, leaf: Leaf) -> int:
        index = self.free_index()
        parents = {
            node: replace(value, unmerged=tuple(sorted((*value.unmerged, index))))
            for node in ancestors(2 * index, self.root)
            if isinstance(value := self.nodes[node], Parent)
        }
        self.set_path(index, leaf, parents)
        return index

    def remove(self, index: int) -> Leaf:
        leaf = self.leaf(index)
        self.set_path(index, None, {})
        while self.root and not any(self.nodes[self.root + 1 :]):
            del self.nodes[self.root :]
        self._hashes = {n: value for n, value in self._hashes.items() if n < len(self.nodes)}
        return leaf

    def set_path(self, index: int, leaf: Leaf | None, parents: dict[int, Parent]) -> None:
        """Replaces a leaf and its ancestors. Those that are not in `parents` become blank."""
        self.nodes[2 * index] = leaf
        self._hashes.pop(2 * index, None)
        for node in ancestors(2 * index, self.root):
            self.nodes[node] = parents.get(node)
            self._hashes.pop(node, None)

    def check_unique(self) -> None:
        members = [leaf.member for leaf in self.leaves().values()]
        for values in (
            [node.encryption_key for node in self.nodes if node],
            [member.signature_key for member in members],
            [member.identity for member in members],
        ):
            require(len(set(values)) == len(values), "a key or an identity is used twice")

    def verify(self, group_id: bytes) -> None:
        """What a joiner checks in a tree that it did not see grow (section 12.4.3.1)."""
        self.check_unique()
        parents = {n: value for n, value in enumerate(self.nodes) if isinstance(value, Parent)}
        for node, parent in parents.items():
            self._check_unmerged(node, parent)
        for node, parent in parents.items():
            chains = sum(self._is_chained(parent, child) for child in children(node))
            require(chains == 1, "no member vouches for a parent node")
        for index, leaf in self.leaves().items():
            leaf.verify(place(group_id, index))

    def _check_unmerged(self, node: int, parent: Parent) -> None:
        require(list(parent.unmerged) == sorted(set(parent.unmerged)), "unmerged leaves unsorted")
        for index in parent.unmerged:
            require(covers(node, 2 * index) and self.nodes[2 * index], "bad unmerged leaf")
            for between in ancestors(2 * index, node):
                if isinstance(value := self.nodes[between], Parent):
                    require(index in value.unmerged, "bad unmerged leaf")

    def _is_chained(self, parent: Parent, child: int) -> bool:
        """Whether the commit that set `parent` came up through `child` (section 7.9.2)."""
        merged = set(self.resolution(child)) - {2 * index for index in parent.unmerged}
        if len(merged) != 1:
            return False
        below = self.nodes[merged.pop()]
        expected = parent.hash_for_child(self._hash_without(sibling(child), parent.unmerged))
        return below is not None and below.parent_hash == expected

    def _hash_without(self, node: int, added: Sequence[int]) -> bytes:
        """The hash that `node` had before the leaves in `added` joined."""
        added = [index for index in added if covers(node, 2 * index)]
        if not added:
            return self.hash(node)
        if node % 2 == 0:
            return _hash_node(node, None, [])
        value = self.nodes[node]
        if isinstance(value, Parent):
            value = replace(value, unmerged=tuple(sorted(set(value.unmerged).difference(added))))
        return _hash_node(node, value, [self._hash_without(n, added) for n in children(node)])


def _read_node(reader: Reader) -> Leaf | Parent:
    kind = reader.take(1)
    require(kind in (_LEAF, _PARENT), "unknown kind of node")
    return Leaf.read(reader) if kind == _LEAF else Parent.read(reader)


def _encode_node(value: Node) -> bytes:
    kind = _LEAF if isinstance(value, Leaf) else _PARENT
    return optional(kind + value.encoded if value else None)


def _hash_node(node: int, value: Node, below: list[bytes]) -> bytes:
    content = optional(value.encoded if value else None)
    if below:
        return digest(_PARENT + content + b"".join(map(vector, below)))
    return digest(_LEAF + (node // 2).to_bytes(4) + content)
