"""One member's view of a group in one epoch, and the commits that lead to the next."""

from uniclip_actors.crypto import sodium
from uniclip_actors.crypto.mls import treekem
from uniclip_actors.crypto.mls.commit import Commit, Draft
from uniclip_actors.crypto.mls.key_package import KeyPackage
from uniclip_actors.crypto.mls.nodes import MEMBERS_MAX, Member, Signer
from uniclip_actors.crypto.mls.proposals import Add, Change, ExternalInit, Remove, apply_proposals
from uniclip_actors.crypto.mls.schedule import (
    NO_SECRET,
    Context,
    Epoch,
    joiner_secret,
    member_secret,
)
from uniclip_actors.crypto.mls.suite import SUITE_3, Suite
from uniclip_actors.crypto.mls.tree import Tree
from uniclip_actors.crypto.mls.welcome import (
    EXTERNAL_KEY,
    RATCHET_TREE,
    seal_welcome,
    sign_group_info,
)
from uniclip_actors.crypto.mls.wire import Reader, WireFormat, header, parse, require, vector

_STATE_FORMAT = b"\x01"


class Group:
    """Never changes: each commit gives a new group, which the caller may save or discard."""

    def __init__(
        self, epoch: Epoch, tree: Tree, index: int, seed: bytes, keys: treekem.PrivateKeys
    ) -> None:
        self._epoch = epoch
        self._context = epoch.context
        self._tree = tree
        self._index = index
        self._seed = seed
        self._keys = treekem.live_keys(tree, index, keys)

    @property
    def group_id(self) -> bytes:
        return self._context.group_id

    @property
    def epoch(self) -> int:
        return self._context.epoch

    @property
    def epoch_authenticator(self) -> bytes:
        """Equal on two members exactly when they hold the same epoch of the same group."""
        return self._epoch.authenticator

    @property
    def members(self) -> tuple[Member, ...]:
        return tuple(leaf.member for leaf in self._tree.leaves().values())

    @property
    def me(self) -> Member:
        return self._tree.leaf(self._index).member

    def export(self, label: str, context: bytes, length: int) -> bytes:
        """A secret that only this epoch's members can derive."""
        return self._epoch.export(label, context, length)

    def group_info(self) -> bytes:
        """What `rejoin` needs. It holds no secret, but it lists every member."""
        _, external_key = self._epoch.external_key_pair()
        extensions = {RATCHET_TREE: self._tree.encode(), EXTERNAL_KEY: vector(external_key)}
        info = sign_group_info(self._epoch, extensions, self._index, self._seed)
        return header(WireFormat.GROUP_INFO) + info

    def add(self, key_package: bytes, random: sodium.Random) -> tuple["Group", bytes, bytes]:
        """The next group, the commit for the other members, and the Welcome for the new one."""
        suite, tree = self._context.suite, self._tree.copy()
        package = KeyPackage.from_message(key_package, suite)
        apply_proposals(tree, [Add(package)])
        tree.check_unique()
        draft = Draft.sign(self._context, self._index, [Add(package)], None, self._seed)
        epoch, joiner = self._next_epoch(tree, draft, self._epoch.init_secret, NO_SECRET)
        info = sign_group_info(epoch, {RATCHET_TREE: tree.encode()}, self._index, self._seed)
        return (
            Group(epoch, tree, self._index, self._seed, self._keys),
            draft.message(epoch.confirmation_tag, self._epoch),
            seal_welcome(suite, info, joiner, package, random),
        )

    def remove(self, identity: bytes, random: sodium.Random) -> tuple["Group", bytes]:
        """The next group and the commit. Fresh keys shut the removed member out."""
        tree = self._tree.copy()
        target = tree.index_of(identity)
        require(target != self._index, "a member cannot remove itself")
        tree.remove(target)
        signer = Signer(self._context.suite, self.me.identity, self._seed)
        path, keys, secret = treekem.create_path(tree, self._index, signer, self._context, random)
        draft = Draft.sign(self._context, self._index, [Remove(target)], path, self._seed)
        epoch, _ = self._next_epoch(tree, draft, self._epoch.init_secret, secret)
        group = Group(epoch, tree, self._index, self._seed, keys)
        return group, draft.message(epoch.confirmation_tag, self._epoch)

    def process(self, message: bytes) -> tuple["Group | None", Change]:
        """Follows another's commit. The next group is None if it takes this member's leaf."""
        suite = self._context.suite
        commit = parse(message, lambda r: Commit.read(r, suite), WireFormat.PUBLIC_MESSAGE)
        author = commit.authenticate(self._epoch, self._tree)
        require(commit.sender != self._index, "a member cannot process its own commit")

        tree = self._tree.copy()
        added, removed = apply_proposals(tree, commit.proposals)
        if commit.sender is None:
            sender, change = tree.free_index(), _outsider_change(author, *removed.values())
        else:
            sender = commit.sender
            change = Change(author, tuple(added.values()), tuple(removed.values()))
        if commit.path:
            treekem.merge_path(tree, sender, commit.path, self.group_id, added)
        tree.check_unique()
        if self._index in removed:
            return None, change

        keys: treekem.PrivateKeys = {}
        commit_secret = NO_SECRET
        if commit.path:
            provisional = self._context.provisional(tree.hash(tree.root))
            keys, commit_secret = treekem.open_path(
                tree, sender, commit.path, provisional, added, self._index, self._keys
            )
        epoch, _ = self._next_epoch(tree, commit.draft, self._init_secret(commit), commit_secret)
        epoch.confirm(commit.confirmation_tag)
        return Group(epoch, tree, self._index, self._seed, self._keys | keys), change

    def to_bytes(self) -> bytes:
        """The whole state, secrets included."""
        keys = b"".join(vector(public) + vector(private) for public, private in self._keys.items())
        public = self._context.encode() + self._tree.encode() + self._index.to_bytes(4)
        secret = vector(self._epoch.secret) + vector(self._seed) + vector(keys)
        return _STATE_FORMAT + public + secret

    @staticmethod
    def from_bytes(data: bytes, suite: Suite = SUITE_3) -> "Group":
        """Restores trusted state: no signature is checked again."""

        def read(reader: Reader) -> Group:
            reader.expect(_STATE_FORMAT, "unknown format of saved group")
            context, tree, index = Context.read(reader, suite), Tree.read(reader), reader.integer(4)
            epoch, seed = Epoch(context, reader.key()), reader.key()
            keys = dict(reader.items(lambda item: (item.key(), item.key()), MEMBERS_MAX))
            require(tree.hash(tree.root) == context.tree_hash, "tree does not match its hash")
            require(tree.leaf(index).encryption_key in keys, "saved group lacks its own key")
            return Group(epoch, tree, index, seed, keys)

        return parse(data, read)

    def _init_secret(self, commit: Commit) -> bytes:
        for proposal in commit.proposals:
            if isinstance(proposal, ExternalInit):
                return self._epoch.external_init_secret(proposal.encapsulated)
        return self._epoch.init_secret

    def _next_epoch(
        self, tree: Tree, draft: Draft, init_secret: bytes, commit_secret: bytes
    ) -> tuple[Epoch, bytes]:
        tag = self._epoch.confirmation_tag
        return next_epoch(self._context, tag, tree, draft, init_secret, commit_secret)


def next_epoch(
    context: Context, tag: bytes, tree: Tree, draft: Draft, init_secret: bytes, commit_secret: bytes
) -> tuple[Epoch, bytes]:
    """The epoch after the one with this context and confirmation tag, and its joiner secret."""
    provisional = context.provisional(tree.hash(tree.root))
    confirmed = provisional.confirmed(tag, draft.content, draft.signature)
    joiner = joiner_secret(init_secret, commit_secret, confirmed)
    return Epoch.begin(confirmed, member_secret(joiner)), joiner


def _outsider_change(joiner: Member, old: Member | None = None) -> Change:
    if old is None:
        return Change(joiner, added=(joiner,))
    require(old.identity == joiner.identity, "an external commit removes another member")
    if old == joiner:
        return Change(joiner, rejoined=(joiner,))
    return Change(joiner, added=(joiner,), removed=(old,))
