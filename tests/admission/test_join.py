from itertools import count

import pytest
from msgspec.structs import replace

from uniclip_actors.actors.admission.invitation import parse
from uniclip_actors.crypto import mls
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.mail.network import NETWORK, FromPeer, ToPeer
from uniclip_actors.messages.wire import admission as wire
from uniclip_actors.testing import World
from uniclip_actors.testing.world import PASSPHRASE

STEPS = ["JoinRequest", "Candidate", "Prepared", "Commit"]
STEPS += ["Applied", "Complete", "CompleteAck", "Settled"]


def start_join(joiner, sponsor):
    invitation = sponsor.execute(op.IssueInvitation()).invitation
    return joiner.submit(op.JoinSpace(invitation, joiner.name, PASSPHRASE))


def record(world):
    """A list that grows by each admission message that arrives anywhere."""
    heard = []

    def watch(node, receiver, letter):
        match letter.message:
            case FromPeer(_, wire.JoinMessage() as message):
                heard.append(message)

    world.watchers.append(watch)
    return heard


def run_until_heard(world, kind):
    heard = record(world)
    world.run_until(lambda: heard and isinstance(heard[-1], kind))
    return heard[-1]


def say(sender, receiver, message):
    sender.engine.bus.tell(NETWORK, ToPeer(receiver.id, message))


def names(node):
    return sorted(device.name for device in node.execute(op.ListDevices()))


def space_of(node):
    return node.execute(op.QueryStatus()).space_id


def assert_syncs(world, one, other):
    for source, target in ((one, other), (other, one)):
        text = f"{source.name} at {world.scheduler.now_s}"
        source.copy(text)
        world.run_until(lambda: target.text == text)  # noqa: B023


def test_a_join_takes_the_eight_steps_once_each(world):
    desk, laptop, heard = world.founded("desk"), world.start("laptop"), record(world)
    world.join(laptop, desk)
    world.advance(60)

    assert [type(message).__name__ for message in heard] == ["Login", "Challenge", *STEPS]
    assert laptop.execute(op.QueryJoin()) == "none"


@pytest.mark.parametrize("victim", ["desk", "laptop"])
@pytest.mark.parametrize("switching", [False, True], ids=["new", "switching"])
def test_a_crash_at_every_commit_of_a_join_leaves_one_member_or_none(victim, switching):
    outcomes = set()
    for point in count(1):
        with World(seed=point) as world:
            desk = world.founded("desk")
            laptop = world.founded("laptop") if switching else world.start("laptop")
            if switching:
                kept = laptop.execute(op.SendText("from before")).entry_id
            old_space, node = space_of(laptop), {"desk": desk, "laptop": laptop}[victim]
            start_join(laptop, desk)
            node.crash_at_commit(point)
            world.advance(1)
            if node.alive:
                break
            node.restart()
            world.advance(30)

            joined = names(desk) == ["desk", "laptop"]
            outcomes.add(joined)
            assert space_of(laptop) == (space_of(desk) if joined else old_space), point
            if not joined:
                world.join(laptop, desk)
            assert desk.execute(op.QueryMembership()).epoch == 1
            assert_syncs(world, desk, laptop)
            assert laptop.execute(op.QueryJoin()) == "none"
            if switching:
                assert laptop.execute(op.Paste(kept)).get("text/plain") == b"from before"
    assert outcomes == {False, True}


@pytest.mark.parametrize("step", ["Login", "Challenge", *STEPS])
@pytest.mark.parametrize("fault", ["cut", "admission protocol", "session supervisor"])
def test_a_join_outlives_a_cut_link_or_a_failed_actor_at_every_step(world, step, fault):
    desk, laptop = world.founded("desk"), world.start("laptop")
    pending = start_join(laptop, desk)
    run_until_heard(world, getattr(wire, step))
    if fault == "cut":
        world.network.cut("desk", "laptop")
    else:
        desk.kill_actor(fault)
    world.run_until(pending.future.done)

    if isinstance(pending.wait(), op.JoinRefused):
        assert pending.wait().reason in ("interrupted", "unreachable")
        assert step in ("Login", "Challenge", "JoinRequest")
        assert names(desk) == ["desk"]
        world.join(laptop, desk)
    assert desk.execute(op.QueryMembership()).epoch == 1
    assert_syncs(world, desk, laptop)


def test_a_full_disk_on_the_sponsor_delays_a_join_and_spoils_nothing(world):
    desk, laptop = world.founded("desk"), world.start("laptop")
    pending = start_join(laptop, desk)
    run_until_heard(world, wire.Candidate)
    desk.disk.full = True
    world.advance(5)
    assert not pending.future.done()

    desk.disk.full = False
    world.run_until(pending.future.done)
    assert isinstance(pending.wait(), op.Joined)


def test_repeated_messages_get_the_same_replies_and_change_nothing(world):
    desk, laptop, heard = world.founded("desk"), world.start("laptop"), record(world)
    world.join(laptop, desk)
    world.advance(1)
    first, state = list(heard), desk.execute(op.QueryMembership())
    (commit,) = (message for message in first if isinstance(message, wire.Commit))

    for message in reversed(first):
        say(*((laptop, desk) if isinstance(message, wire.ToSponsor) else (desk, laptop)), message)
    world.advance(5)

    assert {each for each in heard if isinstance(each, wire.Commit)} == {commit}
    assert desk.execute(op.QueryMembership()) == laptop.execute(op.QueryMembership()) == state


def test_another_device_cannot_take_over_a_join_that_it_overheard(world):
    desk, spy = world.paired("desk", "spy")
    laptop, heard = world.start("laptop"), record(world)
    start_join(laptop, desk)
    candidate = run_until_heard(world, wire.Candidate)
    world.partition(laptop)
    head = desk.execute(op.QueryMembership()).head
    package, _ = mls.new_key_package(b"intruder", bytes(32), world.scheduler.random.randbytes)

    for message in [each for each in heard if isinstance(each, wire.JoinRequest)]:
        say(spy, desk, message)
    say(spy, desk, wire.Prepared(candidate.join_id, head, wire.KeyPackage(package)))
    world.advance(1)

    assert [type(each) for each in heard[-2:]].count(wire.Refused) >= 1
    assert names(desk) == ["desk", "spy"]


def test_the_invitation_without_the_passphrase_gives_no_history(world):
    desk, spy = world.founded("desk"), world.start("spy")
    invitation, heard = desk.execute(op.IssueInvitation()).invitation, record(world)
    spy.submit(op.JoinSpace(invitation, "spy", "a guess at it"))
    login = run_until_heard(world, wire.Login)
    assert login.invitation_id == parse(invitation).id

    applied = wire.Applied(login.join_id, desk.execute(op.QueryStatus()).space_id)
    for message in (wire.JoinRequest(login.join_id, bytes(64), "spy"), applied):
        say(spy, desk, message)
    world.advance(1)

    assert {type(each) for each in heard if isinstance(each, wire.ToJoiner)} == {
        wire.Challenge,
        wire.Refused,
    }


def test_a_joiner_refuses_a_history_that_does_not_verify(world):
    desk, _ = world.paired("desk", "phone")
    laptop = world.start("laptop")

    def tamper(node, receiver, letter):
        message = letter.message
        if isinstance(message, ToPeer) and isinstance(message.message, wire.Candidate):
            root, add = message.message.events
            forged = replace(add, body=add.body.replace(b"phone", b"thief"))
            world.watchers.remove(tamper)
            laptop.engine.bus.publish(
                FromPeer(desk.id, replace(message.message, events=(root, forged))), "test", None
            )

    world.watchers.append(tamper)
    pending = start_join(laptop, desk)
    world.run_until(pending.future.done)

    assert pending.wait().reason == "invalid"
    assert (names(desk), space_of(laptop)) == (["desk", "phone"], None)


def test_a_join_prepares_again_when_the_head_has_moved(world):
    desk, phone = world.paired("desk", "phone")
    laptop, tablet = world.start("laptop"), world.start("tablet")
    world.network.delay_s = 0.05
    pending = start_join(laptop, desk)
    run_until_heard(world, wire.Candidate)
    world.partition(laptop)
    world.network.delay_s = 0.001
    world.join(tablet, phone)
    world.heal()
    world.run_until(pending.future.done)
    world.advance(5)

    states = {node.execute(op.QueryMembership()) for node in (desk, phone, laptop, tablet)}
    assert [(state.epoch, state.conflicts) for state in states] == [(3, 0)]


def test_one_sponsor_admits_several_devices_at_once(world):
    desk = world.founded("desk")
    nodes = [world.start(f"n{number}") for number in range(4)]
    invitations = [desk.execute(op.IssueInvitation()).invitation for _ in nodes]
    pending = [
        node.submit(op.JoinSpace(invitation, node.name, PASSPHRASE))
        for node, invitation in zip(nodes, invitations, strict=True)
    ]
    world.advance(10)

    assert all(isinstance(each.wait(), op.Joined) for each in pending)
    assert len({node.execute(op.QueryMembership()) for node in (desk, *nodes)}) == 1


@pytest.mark.parametrize("multicast", [True, False])
def test_another_member_completes_a_join_whose_sponsor_is_gone(world, multicast):
    world.network.multicast = multicast
    desk, phone = world.paired("desk", "phone")
    laptop = world.start("laptop")
    pending = start_join(laptop, desk)
    run_until_heard(world, wire.Prepared)
    world.partition(laptop)
    world.advance(2)
    desk.crash()
    assert laptop.execute(op.QueryJoin()) == "prepared"

    world.heal()
    world.run_until(pending.future.done)

    assert isinstance(pending.wait(), op.Joined)
    assert_syncs(world, phone, laptop)


def stuck_before_commit(world):
    """A join that is prepared, though its sponsor never heard so and is now out of reach."""
    desk, phone = world.paired("desk", "phone")
    laptop = world.start("laptop")
    pending = start_join(laptop, desk)
    run_until_heard(world, wire.Candidate)
    world.partition(desk)
    world.advance(30)
    assert laptop.execute(op.QueryJoin()) == "prepared"
    return desk, phone, laptop, pending


def test_a_helper_never_makes_the_commit_and_a_prepared_join_is_not_replaced(world):
    desk, phone, laptop, first = stuck_before_commit(world)
    other = start_join(laptop, phone)
    world.run_until(other.future.done)

    assert other.wait().reason == "join_in_progress"
    assert names(phone) == ["desk", "phone"]
    world.heal()
    world.run_until(first.future.done)
    assert isinstance(first.wait(), op.Joined)
    assert_syncs(world, desk, laptop)


def test_cancelling_a_prepared_join_takes_effect_when_the_sponsor_is_back(world):
    desk, _, laptop, pending = stuck_before_commit(world)

    assert laptop.execute(op.CancelJoin()) == "unconfirmed"
    world.heal()
    world.run_until(pending.future.done)

    assert pending.wait().reason == "cancelled"
    assert (names(desk), laptop.execute(op.CancelJoin())) == (["desk", "phone"], "no_join")


def test_a_forced_cancel_frees_the_device_for_another_sponsor(world):
    _, phone, laptop, _ = stuck_before_commit(world)

    assert laptop.execute(op.CancelJoin(force=True)) == "cancelled"
    world.join(laptop, phone)
    assert_syncs(world, phone, laptop)


@pytest.mark.parametrize(
    ("step", "answer"),
    [
        ("Login", "cancelled"),
        ("JoinRequest", "cancelled"),
        ("Prepared", None),
        ("Commit", "too_late"),
    ],
)
def test_a_cancel_tells_the_truth_about_the_join(world, step, answer):
    desk, laptop = world.founded("desk"), world.start("laptop")
    pending = start_join(laptop, desk)
    run_until_heard(world, getattr(wire, step))

    outcome = laptop.execute(op.CancelJoin())
    world.advance(10)

    assert outcome == (answer or outcome)
    joined = outcome == "too_late"
    assert isinstance(pending.wait(), op.Joined) == joined == (len(names(desk)) == 2)


def test_an_invitation_from_the_same_space_reconciles_and_does_not_switch(world):
    desk, laptop = world.paired("desk", "laptop")
    before = laptop.execute(op.QueryMembership())
    pending = start_join(laptop, desk)
    world.run_until(pending.future.done)

    assert pending.wait().already_member
    assert desk.execute(op.QueryMembership()) == laptop.execute(op.QueryMembership()) == before


def test_a_device_that_left_comes_back_without_anyone_deciding_anything(world):
    desk, laptop, phone = world.paired("desk", "laptop", "phone")
    laptop.execute(op.ResetSpace())
    world.advance(1)
    world.join(laptop, desk)

    assert names(desk) == names(laptop) == ["desk", "laptop", "phone"]
    assert_syncs(world, laptop, phone)
    assert phone.execute(op.QueryDeviceGroupChoices()).choices == ()


def test_after_a_switch_nothing_flows_with_the_old_space_and_its_passphrase_is_gone(world):
    desk, laptop = world.paired("desk", "laptop")
    laptop.copy("private to the old space")
    work = world.start("work")
    work.execute(op.CreateSpace("work", "the passphrase at work"))
    invitation = work.execute(op.IssueInvitation()).invitation

    laptop.execute(op.JoinSpace(invitation, "laptop", "the passphrase at work"))
    world.advance(10)

    assert (desk.text, work.text) == ("private to the old space", None)
    assert_syncs(world, laptop, work)
    assert desk.text == "private to the old space"
    laptop.execute(op.Lock())
    with pytest.raises(EngineError, match="not this device's passphrase"):
        laptop.execute(op.Unlock(PASSPHRASE))
    laptop.execute(op.Unlock("the passphrase at work"))


@pytest.mark.parametrize("same_space", [True, False])
def test_a_secret_is_given_only_for_the_space_that_the_join_is_for(world, same_space):
    """Two devices can join each other at once, and then each sponsor has moved on."""
    desk, laptop = world.paired("desk", "laptop")
    space_id = desk.execute(op.QueryStatus()).space_id if same_space else "f" * 32
    heard = record(world)
    say(laptop, desk, wire.Applied("a" * 32, space_id))
    world.advance(1)
    answers = [type(each) for each in heard if isinstance(each, wire.ToJoiner)]
    assert answers == [wire.Complete if same_space else wire.Refused]
