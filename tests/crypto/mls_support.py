"""Suite 1, which some vectors and partners need, and a group whose members all stay in step."""

from random import Random

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from uniclip_actors.crypto import hpke, mls, sodium
from uniclip_actors.crypto.mls.suite import SUITE_3, Suite

AES_128_GCM = hpke.Aead(
    1,
    16,
    lambda key, nonce, text, associated: AESGCM(key).encrypt(nonce, text, associated),
    lambda key, nonce, text, associated: AESGCM(key).decrypt(nonce, text, associated),
)
SUITE_1 = Suite(b"\x00\x01", AES_128_GCM)


def seed_of(name):
    return name.ljust(32, b".")[:32]


def member(name):
    return mls.Member(name, sodium.signing_public(seed_of(name)))


class Party:
    """Each operation reaches every member, checks that all agree, and gives the commit."""

    def __init__(self, founder, *others, seed=0, suite=SUITE_3):
        self.random = Random(seed).randbytes
        self.suite = suite
        group = mls.create_group(b"group", founder, seed_of(founder), self.random, suite)
        self.groups = {founder: group}
        for name in others:
            self.add(founder, name)

    def __getitem__(self, name):
        return self.groups[name]

    def key_package(self, name):
        return mls.new_key_package(name, seed_of(name), self.random, self.suite)

    def add(self, sponsor, name):
        package, private = self.key_package(name)
        group, commit, welcome = self[sponsor].add(package, self.random)
        self.deliver(commit, mls.Change(member(sponsor), added=(member(name),)), {sponsor: group})
        self.groups[name] = mls.join(welcome, private, self.suite)
        self.agreed()
        return commit

    def remove(self, author, name):
        group, commit = self[author].remove(name, self.random)
        self.deliver(commit, mls.Change(member(author), removed=(member(name),)), {author: group})
        assert name not in self.groups
        return commit

    def rejoin(self, name, group_info):
        group, commit = mls.rejoin(group_info, name, seed_of(name), self.random, self.suite)
        self.deliver(commit, mls.Change(member(name), rejoined=(member(name),)), {name: group})
        return commit

    def deliver(self, commit, expected=None, authors=()):
        """Gives the change that the others report. `authors` hold their next group already."""
        groups, change = dict(authors), None
        for name in self.groups.keys() - groups.keys():
            group, change = self[name].process(commit)
            assert expected in (None, change)
            if group:
                groups[name] = group
        self.groups = groups
        self.agreed()
        return change

    def agreed(self):
        """The exported secret, which every member must share."""
        views = {
            (group.epoch, group.epoch_authenticator, group.members, group.export("test", b"c", 32))
            for group in self.groups.values()
        }
        ((*_, secret),) = views
        return secret
