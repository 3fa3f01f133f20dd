import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uniclip_actors.actors.admission.invitation import parse
from uniclip_actors.messages import events
from uniclip_actors.messages import operations as op
from uniclip_actors.testing.world import PASSPHRASE


@pytest.fixture
def desk(world):
    return world.founded("desk")


@pytest.fixture
def laptop(world):
    return world.start("laptop")


@pytest.fixture(params=["code", "invitation"])
def form(request):
    return request.param


def join(node, typed, passphrase=PASSPHRASE, **options):
    return node.execute(op.JoinSpace(typed, node.name, passphrase, **options))


def names(node):
    return sorted(device.name for device in node.execute(op.ListDevices()))


def test_a_join_ends_when_text_can_flow(world, desk, laptop, form):
    joined = join(laptop, getattr(desk.execute(op.IssueInvitation()), form))

    assert joined == op.Joined(desk.execute(op.QueryStatus()).space_id, laptop.id)
    laptop.copy("gate 12")
    world.run_until(lambda: desk.text == "gate 12", within_s=0.1)
    assert names(desk) == names(laptop) == ["desk", "laptop"]
    assert events.InvitationEnded("consumed", laptop.id) in desk.events


def test_using_one_form_ends_both(world, desk, laptop, form):
    issued = desk.execute(op.IssueInvitation())
    join(laptop, getattr(issued, form))

    phone = world.start("phone")
    assert join(phone, issued.invitation).reason == "used"
    assert join(phone, issued.code).reason == "code_unknown"
    assert names(desk) == ["desk", "laptop"]


def test_of_two_devices_that_race_for_an_invitation_one_gets_in(world, desk):
    invitation = desk.execute(op.IssueInvitation()).invitation
    rivals = [world.start(name) for name in ("one", "two")]
    pending = [node.submit(op.JoinSpace(invitation, node.name, PASSPHRASE)) for node in rivals]
    world.advance(5)

    results = [getattr(each.wait(), "reason", "joined") for each in pending]
    assert sorted(results) == ["joined", "used"]
    assert len(names(desk)) == 2


def test_revoking_one_form_ends_both_and_no_other(desk, laptop, form):
    issued, other = (desk.execute(op.IssueInvitation()) for _ in range(2))

    assert desk.execute(op.RevokeInvitations(getattr(issued, form))) == 1
    assert desk.execute(op.RevokeInvitations("no such thing")) == 0
    assert join(laptop, issued.code).reason == "code_unknown"
    desk.restart()
    assert join(laptop, issued.invitation).reason == "revoked"
    assert isinstance(join(laptop, other.invitation), op.Joined)


def test_the_sponsors_clock_alone_judges_expiry(world, desk, laptop):
    stale = desk.execute(op.IssueInvitation())
    world.advance(301)
    laptop.skew_clock(-86_400)
    assert join(laptop, stale.invitation).reason == "expired"
    assert join(laptop, stale.code).reason == "code_unknown"

    laptop.skew_clock(86_400)
    assert isinstance(join(laptop, desk.execute(op.IssueInvitation()).code), op.Joined)


def test_an_invitation_stays_expired_when_the_sponsors_clock_is_put_back(world, desk, laptop):
    issued = desk.execute(op.IssueInvitation())
    world.advance(301)
    assert events.InvitationEnded("expired") in desk.events
    desk.skew_clock(-3600)
    desk.restart()

    assert join(laptop, issued.invitation).reason == "expired"
    assert join(laptop, issued.code).reason == "code_unknown"


def test_a_wrong_passphrase_may_be_retried_four_times(desk, laptop, form):
    typed = getattr(desk.execute(op.IssueInvitation()), form)

    for _ in range(4):
        assert join(laptop, typed, "not the passphrase").reason == "wrong_passphrase"
    assert isinstance(join(laptop, typed), op.Joined)


def test_the_fifth_wrong_passphrase_revokes_the_invitation_across_restarts(desk, laptop):
    invitation = desk.execute(op.IssueInvitation()).invitation

    reasons = []
    for _ in range(5):
        reasons.append(join(laptop, invitation, "not the passphrase").reason)
        desk.restart()
    assert reasons == ["wrong_passphrase"] * 4 + ["too_many_attempts"]
    assert join(laptop, invitation).reason == "too_many_attempts"
    assert names(desk) == ["desk"]


def test_a_spent_code_still_works_for_the_device_that_spent_it_after_a_restart(desk, laptop):
    code = desk.execute(op.IssueInvitation()).code
    assert join(laptop, code, "not the passphrase").reason == "wrong_passphrase"
    laptop.restart()

    assert isinstance(join(laptop, code), op.Joined)


def test_a_passphrase_compares_in_nfc(world, laptop):
    desk = world.start("desk")
    desk.execute(op.CreateSpace("desk", "cr\u00e8me br\u00fbl\u00e9e"))
    invitation = desk.execute(op.IssueInvitation()).invitation

    assert isinstance(join(laptop, invitation, "cre\u0300me bru\u0302le\u0301e"), op.Joined)


def test_case_spaces_dashes_and_look_alikes_do_not_matter_in_a_code():
    typings = ["0A1B-V1Z9", "oalb uiz9", " 0a1bv1z9\n", "OAIB\u2013VLZ9", '"0A1B - V1Z9"']
    assert {parse(typed).text() for typed in typings} == {"0A1B-V1Z9"}


def test_an_invitation_survives_a_mail_client_and_a_qr_code(desk, laptop):
    text = desk.execute(op.IssueInvitation()).invitation
    wrapped = f" <{text[:70]}\r\n{text[70:]}>\n".upper()

    assert isinstance(join(laptop, wrapped), op.Joined)


def test_every_slip_in_an_invitation_is_caught_before_dialling(desk, laptop):
    text = desk.execute(op.IssueInvitation()).invitation
    start = text.rindex("/") + 1
    slips = [
        text[:at] + "ab"[text[at] == "a"] + text[at + 1 :] for at in range(start, len(text) - 1)
    ]

    assert {parse(slip) for slip in slips + [text[:at] for at in range(start, len(text))]} == {
        "mistyped"
    }
    assert join(laptop, slips[0]).reason == "mistyped"
    assert join(laptop, text.replace("/1/", "/2/")).reason == "incompatible"


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text())
def test_no_text_after_the_scheme_is_taken_for_an_invitation(text):
    assert parse(f"uniclip://join/1/{text}") == "mistyped"


def test_a_device_cannot_use_its_own_invitation(desk, form):
    typed = getattr(desk.execute(op.IssueInvitation()), form)
    assert join(desk, typed).reason == "own_invitation"


def test_an_unreachable_sponsor_is_reported_soon_with_each_address(world, desk, laptop):
    invitation = desk.execute(op.IssueInvitation()).invitation
    world.partition(desk)
    started_s = world.scheduler.now_s

    refusal = join(laptop, invitation, address="10.9.9.9:4000")

    assert refusal.reason == "unreachable"
    assert set(refusal.addresses_tried) == {world.network.address("desk"), "10.9.9.9:4000"}
    assert world.scheduler.now_s - started_s < 10
    world.heal()
    assert isinstance(join(laptop, invitation), op.Joined)


def test_without_multicast_a_code_asks_for_an_address_and_works_with_one(world):
    world.network.multicast = False
    desk, laptop = world.founded("desk"), world.start("laptop")
    code = desk.execute(op.IssueInvitation()).code

    refusal = join(laptop, code)
    assert (refusal.reason, "HOST:PORT" in refusal.advice) == ("nobody_found", True)
    assert isinstance(join(laptop, code, address=world.network.address("desk")), op.Joined)


def test_an_invitation_dies_with_the_space_that_issued_it(desk, laptop):
    invitation = desk.execute(op.IssueInvitation()).invitation
    desk.execute(op.ResetSpace())

    assert join(laptop, invitation).reason == "sponsor_left"
