"""The three ways into a group: create it, be welcomed, or commit from outside."""

from uniclip_actors.crypto import hpke, sodium
from uniclip_actors.crypto.mls import treekem
from uniclip_actors.crypto.mls.commit import Draft
from uniclip_actors.crypto.mls.group import Group, next_epoch
from uniclip_actors.crypto.mls.key_package import PrivatePackage
from uniclip_actors.crypto.mls.nodes import Signer
from uniclip_actors.crypto.mls.proposals import ExternalInit, Remove
from uniclip_actors.crypto.mls.schedule import Context, Epoch, member_secret, offer_init_secret
from uniclip_actors.crypto.mls.suite import SECRET_BYTES, SUITE_3, Suite
from uniclip_actors.crypto.mls.tree import Tree
from uniclip_actors.crypto.mls.welcome import EXTERNAL_KEY, GroupInfo, open_welcome
from uniclip_actors.crypto.mls.wire import Reader, WireFormat, parse, require


def create_group(
    group_id: bytes, identity: bytes, seed: bytes, random: sodium.Random, suite: Suite = SUITE_3
) -> Group:
    """A group of one, at epoch 0. `seed` is the member's Ed25519 private key."""
    private, public = hpke.derive_key_pair(random(SECRET_BYTES))
    tree = Tree([Signer(suite, identity, seed).first_leaf(public)])
    context = Context(suite, group_id, 0, tree.hash(tree.root), b"")
    return Group(Epoch(context, random(SECRET_BYTES)), tree, 0, seed, {public: private})


def join(welcome: bytes, private: bytes, suite: Suite = SUITE_3) -> Group:
    """Enters by a Welcome. Anyone can make one, so the caller checks the group and its members."""
    own = parse(private, lambda reader: PrivatePackage.read(reader, suite))
    opened = open_welcome(suite, welcome, own)
    info, leaf = opened.info, own.package.leaf
    tree = info.verified_tree()
    index = tree.index_of(leaf.member.identity)
    require(tree.leaf(index) == leaf, "Welcome holds another leaf for this member")
    keys = {leaf.encryption_key: own.leaf_private}
    if opened.path_secret:
        keys |= treekem.shared_keys(tree, info.signer, index, opened.path_secret)[0]
    epoch = Epoch.begin(info.context, member_secret(opened.joiner_secret))
    epoch.confirm(info.confirmation_tag)
    return Group(epoch, tree, index, own.seed, keys)


def rejoin(
    group_info: bytes, identity: bytes, seed: bytes, random: sodium.Random, suite: Suite = SUITE_3
) -> tuple[Group, bytes]:
    """Replaces the leaf of `identity` by an external commit. Gives the group and that commit.

    Anyone can make a GroupInfo, so the caller checks the group and its members.
    """
    info = parse(group_info, lambda reader: GroupInfo.read(reader, suite), WireFormat.GROUP_INFO)
    context, tree = info.context, info.verified_tree()
    external_key = parse(info.extension(EXTERNAL_KEY), Reader.key)
    init_secret, encapsulated = offer_init_secret(suite, external_key, random)

    old = tree.index_of(identity)
    tree.remove(old)
    index = tree.free_index()
    signer = Signer(suite, identity, seed)
    path, keys, commit_secret = treekem.create_path(tree, index, signer, context, random)
    tree.check_unique()

    draft = Draft.sign(context, None, [ExternalInit(encapsulated), Remove(old)], path, seed)
    epoch, _ = next_epoch(context, info.confirmation_tag, tree, draft, init_secret, commit_secret)
    return Group(epoch, tree, index, seed, keys), draft.message(epoch.confirmation_tag, None)
