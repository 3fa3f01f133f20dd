"""Addresses, short codes and the space's servers, on the simulated network."""

import pytest

from uniclip_actors.crypto.sealing import seal
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.mail.network import (
    AliasNotFound,
    AliasResolved,
    OfferAlias,
    Reach,
    ResolveAlias,
    Routes,
    Unreached,
    WithdrawAlias,
)
from uniclip_actors.messages.mail.space import CurrentSettings
from uniclip_actors.messages.operations import network as op
from uniclip_actors.messages.operations.space import QuerySettings, ResetSpace, UpdateSettings
from uniclip_actors.messages.settings import NetworkSettings, Settings
from uniclip_actors.network.addresses import split_address
from uniclip_actors.network.relays import normal_relay_url
from uniclip_actors.runtime.config import DEFAULT_PORT
from uniclip_actors.runtime.network import Discovered

LOOKUP = b"L" * 32
KEY = b"K" * 32
URL = "https://clip.example.org"


def resolve(station, **where):
    station.mail.clear()
    station.tell(ResolveAlias(LOOKUP, KEY, **where))
    return station.rig.until(lambda: station.received(AliasResolved | AliasNotFound), 10)[0]


def offering(rig, name="sponsor", key=KEY):
    sponsor = rig.station(name)
    sponsor.know()
    return offer(sponsor, key)


def offer(sponsor, key=KEY):
    sealed = seal(key, b"invitation", LOOKUP, sponsor.ports.random)
    sponsor.tell(OfferAlias(LOOKUP, sealed, sponsor.ports.clock.now_ms() + 300_000))
    return sponsor


def test_the_first_lookup_spends_an_alias_that_never_shows_on_the_wire(simulated):
    wire = bytearray()
    simulated.network.tap = wire.extend
    sponsor, bystander = offering(simulated), simulated.station("bystander")
    bystander.know()
    assert resolve(simulated.station("first")) == AliasResolved(LOOKUP, b"invitation")
    refusal = resolve(simulated.station("second"))
    assert refusal.answered
    assert set(refusal.tried) == {sponsor.address, bystander.address}
    assert b"uniclip link" in wire
    assert LOOKUP not in wire


def test_an_alias_stays_spent_when_its_sponsor_restarts_before_admission_hears_of_it(simulated):
    sponsor = offering(simulated)
    assert resolve(simulated.station("first")).opened
    sponsor.stop()
    sponsor.start()
    offer(sponsor)
    assert resolve(simulated.station("second")).answered


def test_a_neighbours_false_answer_does_not_end_a_search(simulated):
    offering(simulated, "neighbour", key=bytes(32))
    offering(simulated)
    simulated.network.partition(["sponsor"])
    simulated.scheduler.call_later(1.5, simulated.network.heal)
    assert resolve(simulated.station("joiner")) == AliasResolved(LOOKUP, b"invitation")


def test_a_crowd_of_advertisements_does_not_hide_the_sponsor(simulated):
    offering(simulated)
    joiner = simulated.station("joiner")
    simulated.advance(1)
    for label in range(10):
        joiner.tell(Discovered(str(label), tuple(f"10.9.{label}.{n}:1" for n in range(16))))
    assert resolve(joiner) == AliasResolved(LOOKUP, b"invitation")


@pytest.mark.parametrize("end", ["withdrawn", "expired"])
def test_an_alias_ends_with_its_invitation(simulated, end):
    sponsor = offering(simulated)
    if end == "withdrawn":
        sponsor.tell(WithdrawAlias(LOOKUP))
    simulated.advance(1 if end == "withdrawn" else 301)
    assert resolve(simulated.station("joiner")).answered


def test_without_multicast_an_alias_resolves_at_a_typed_address(simulated):
    simulated.network.multicast = False
    sponsor, joiner = offering(simulated), simulated.station("joiner")
    assert resolve(joiner) == AliasNotFound(LOOKUP, (), answered=False)
    assert resolve(joiner, address=sponsor.address).opened == b"invitation"


def test_a_failed_reach_lists_each_address_and_goes_on(simulated):
    a, b = simulated.station("a"), simulated.station("b")
    simulated.network.partition(["a"])
    a.tell(Reach(b.id, Routes(("10.9.9.9:1", b.address)), "typed:2"))
    (first, *_) = simulated.until(lambda: a.received(Unreached))
    assert first.tried == ("typed:2", "10.9.9.9:1", b.address)
    simulated.network.heal()
    simulated.until(lambda: b.id in a.presence.links)


def test_a_silent_peer_is_offline_within_five_seconds_and_found_on_its_new_address(simulated):
    simulated.network.multicast = False
    a, b = simulated.pair()
    simulated.network.partition(["b"])
    simulated.until(lambda: not a.presence.links, within_s=5)
    simulated.advance(600)
    simulated.network.heal()
    simulated.network.move("b")
    simulated.until(lambda: a.syncs_with(b), within_s=1)


def test_members_learn_each_others_addresses_and_remember_them(simulated):
    simulated.network.multicast = False
    a, b, c = (simulated.station(name) for name in "abc")
    a.know(b, c)
    b.know(a, c)
    c.know(a, b)
    a.point_at(b)
    c.point_at(b)
    simulated.until(lambda: a.syncs_with(c), within_s=1)
    simulated.close()
    a.start()
    c.start()
    simulated.until(lambda: a.syncs_with(c), within_s=0.15)


def test_a_damaged_store_does_not_stop_sync(world):
    a, b = world.paired("a", "b")
    a.crash()
    (store,) = a.folder.rglob("network.db")
    store.write_bytes(b"damage" * 2000)
    a.start()
    world.advance(30)
    a.copy("after")
    world.run_until(lambda: b.text == "after")


def test_a_setting_that_lags_behind_two_changes_does_not_undo_the_second(simulated):
    def set_url(station, url):
        station.publish(CurrentSettings(Settings(network=NetworkSettings(url))))
        simulated.advance(1)

    a, b = simulated.pair()
    set_url(a, "https://first.example.org")
    set_url(a, URL)
    set_url(b, "https://first.example.org")  # As its space session would, late.
    assert [x.execute(op.QueryServers()).rendezvous for x in (a, b)] == [URL, URL]


def test_servers_reach_every_member_and_changes_made_apart_are_both_kept(world):
    a, b = world.paired("a", "b")
    world.partition(a)
    world.advance(10)
    a.execute(op.SetRelay("relay.example.org", "secret"))
    b.execute(UpdateSettings({"network.rendezvous": URL}))
    world.advance(1)
    b.execute(op.SetRendezvousToken("secret"))
    world.heal()
    world.advance(30)
    relay = op.RelayView("turn:relay.example.org:3478", None, True)
    for node in (a, b):
        node.restart()
        assert node.execute(op.QueryServers()) == op.ServersView(URL, True, (relay,))
        assert node.execute(QuerySettings())["network.rendezvous"] == URL

    b.execute(op.RemoveRelay("relay.example.org"))
    a.execute(UpdateSettings({"network.rendezvous": "https://other.example.org"}))
    world.advance(30)
    for node in (a, b):
        # The token was for the first server, so the second is not sent it.
        assert node.execute(op.QueryServers()) == op.ServersView(
            "https://other.example.org", False, ()
        )


def test_a_joiner_keeps_its_old_spaces_tokens_to_itself(world):
    sponsor, joiner = world.founded("sponsor"), world.founded("joiner")
    joiner.execute(op.SetRelay("old.example.org", "secret"))
    world.join(joiner, sponsor)
    joiner.execute(op.SetRelay("new.example.org", "secret"))
    world.advance(5)
    assert [x.url for x in sponsor.execute(op.QueryServers()).relays] == [
        "turn:new.example.org:3478"
    ]


def test_a_device_that_resets_brings_its_servers_to_its_new_space(world):
    a, b = world.founded("a"), world.start("b")
    a.execute(op.SetRelay("relay.example.org", "secret"))
    a.execute(ResetSpace())
    world.join(b, a)
    world.advance(5)
    assert b.execute(op.QueryServers()).relays == a.execute(op.QueryServers()).relays != ()


def test_a_relay_that_cannot_be_saved_changes_nothing(world):
    a = world.founded("a")
    a.disk.full = True
    with pytest.raises(EngineError, match="disk is full"):
        a.execute(op.SetRelay("relay.example.org", "secret"))
    assert a.execute(op.QueryServers()).relays == ()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" desk.example.org:22\n", ("desk.example.org", 22)),
        ("192.168.1.20", ("192.168.1.20", DEFAULT_PORT)),
        ("[fe80::1%eth0]:9", ("fe80::1%eth0", 9)),
        ("fd00::1", ("fd00::1", DEFAULT_PORT)),
    ],
)
def test_addresses_are_read_as_people_type_them(typed, meant):
    assert split_address(typed) == meant


@pytest.mark.parametrize("typed", ["", ":1", "a:0", "a:65536", "a:b", "a b:1", "http://a:1", "a\0"])
def test_what_is_no_address_or_relay_is_refused(typed):
    with pytest.raises(EngineError, match="not an address"):
        split_address(typed)
    with pytest.raises(EngineError, match="not a relay"):
        normal_relay_url(typed)
