"""What a caller at the rendezvous gets from a real supervisor, with and without its door."""

import asyncio
import os

import pytest

from tests.network.servers import ADDRESS, RELAY_TOKEN, URL
from uniclip_actors.crypto.sodium import dh_public
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.mail.network import OfferAlias, WithdrawAlias
from uniclip_actors.messages.operations.network import SetRelay
from uniclip_actors.messages.wire.clipboard import Pull
from uniclip_actors.network import signalling
from uniclip_actors.network.rendezvous import Rendezvous
from uniclip_actors.network.signalling import Knock, Opening, Proposal

REPLY_KEY = b"r" * 32


def ask(name, body):
    async def call():
        async with Rendezvous(URL) as rendezvous:
            return await rendezvous.ask(name, body)

    return asyncio.run(call())


def signal(station, message, door=None):
    body = signalling.seal_signal(door or station.routes.door, message, os.urandom)
    return ask(signalling.door_name(station.routes.door), body)


def lent_by(station):
    return signalling.open_signal(REPLY_KEY, signal(station, Knock(REPLY_KEY)), Opening).lent


def test_a_caller_gets_only_what_it_is_due(webrtc):
    a, b = webrtc.pair()
    a.execute(SetRelay(ADDRESS, RELAY_TOKEN))
    a.execute(SetRelay(f"{ADDRESS}:3479", RELAY_TOKEN, username="fixed"))
    assert signal(a, Knock(REPLY_KEY), door=bytes(32)) is None
    assert signal(a, "nonsense") is None
    for sdp, relay in (
        ("", None),
        ("m=application", None),
        ("v=0\r\nm=video 9 UDP/TLS/RTP/SAVPF 96\r\n", None),
        ("v=0\r\n", f"turn:{ADDRESS}:9?transport=udp"),
    ):
        proposal = Proposal(REPLY_KEY, sdp, relay)
        sealed = signalling.seal_proposal(dh_public(a.profile.link_key), proposal, os.urandom)
        assert signal(a, sealed) is None

    assert lent_by(a) == ()
    a.tell(OfferAlias(b"L" * 32, b"sealed", a.ports.clock.now_ms() + 60_000))
    lent = webrtc.until(lambda: lent_by(a))
    assert [(way.withheld, way.username == "") for way in lent] == [(False, False)] * 2 + [
        (True, True)
    ] * 2
    assert RELAY_TOKEN not in [way.password for way in lent]
    name = signalling.alias_name(b"L" * 32)
    assert webrtc.until(lambda: ask(name, b"")) == b"sealed"
    assert ask(name, b"") is None
    assert lent_by(a)
    a.tell(WithdrawAlias(b"L" * 32))
    webrtc.until(lambda: not lent_by(a))

    a.send(b, Pull("still linked"))
    webrtc.until(lambda: b.heard)


def test_only_its_recipient_can_open_an_offer():
    key, proposal = os.urandom(32), Proposal(REPLY_KEY, "addresses", None)
    sealed = signalling.seal_proposal(dh_public(key), proposal, os.urandom)
    assert signalling.open_proposal(key, sealed) == proposal
    with pytest.raises(ProtocolError):
        signalling.open_proposal(os.urandom(32), sealed)
