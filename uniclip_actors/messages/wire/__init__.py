"""What devices say to each other: one module for each owner, with the channels that it reads."""

from uniclip_actors.messages.wire import (
    admission,
    bin,
    clipboard,
    files,
    membership,
    network,
    workspace,
)
from uniclip_actors.messages.wire.channel import Channel

CHANNELS: tuple[Channel, ...] = (
    *network.CHANNELS,
    *admission.CHANNELS,
    *membership.CHANNELS,
    *bin.CHANNELS,
    *clipboard.CHANNELS,
    *files.CHANNELS,
    *workspace.CHANNELS,
)
