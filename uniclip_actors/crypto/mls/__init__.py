"""MLS of RFC 9420, cut to what a space needs: agree on members and on a secret for each epoch.

Commits are PublicMessages whose Add, Remove and ExternalInit proposals are inline. Credentials
are basic. PrivateMessage, Update, pre-shared keys, ReInit and group extensions are refused.
Nothing here does I/O or reads a clock, and bad input raises only ProtocolError.
"""

from uniclip_actors.crypto.mls.group import Group
from uniclip_actors.crypto.mls.joining import create_group, join, rejoin
from uniclip_actors.crypto.mls.key_package import new_key_package, verify_key_package
from uniclip_actors.crypto.mls.nodes import MEMBERS_MAX, Member
from uniclip_actors.crypto.mls.proposals import Change

__all__ = [
    "MEMBERS_MAX",
    "Change",
    "Group",
    "Member",
    "create_group",
    "join",
    "new_key_package",
    "rejoin",
    "verify_key_package",
]
