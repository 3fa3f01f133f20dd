"""Real daemons, killed at random moments under mixed work."""

import os
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from random import Random

import pytest

from tests.endurance.support import clip, pasted_file, space_of
from tests.support.daemons import has_ended
from tests.support.displays import wait_for
from uniclip_actors.hosts.files import handle_of
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.errors import EngineError

WORK_S_MAX = 0.25
KILLED_AGAIN_WHILE_STARTING = 0.1
EXPECTED_FAILURES = {"daemon_gone", "interrupted", "decision_first"}


class Work:
    """Each kind of work runs on a thread of its own, and notes what it was promised."""

    def __init__(self, daemons, folder):
        self.daemons = self.desk, self.laptop, self.guest = daemons
        self.promises = {daemon: [] for daemon in daemons}
        """For each daemon, functions that assert what it has acknowledged."""
        self.tally = Counter()
        self.going, self.over = threading.Event(), False
        self._folder = folder
        self._ids = {daemon.id: daemon for daemon in daemons}
        self._guest_id = self.guest.id
        self._guest_state = None
        """As the desk acknowledged it last. None from when a change is asked for."""
        self._may_change_members = threading.Event()

    def run(self, step):
        random = Random(step.__name__)
        for number in count():
            self.going.wait()
            if self.over:
                return
            try:
                step(random, random.choice((self.desk, self.laptop)), f"{step.__name__}{number:06}")
            except EngineError as error:
                assert error.code in EXPECTED_FAILURES, (step.__name__, error.code)
            time.sleep(random.random() * 0.05)

    def copy(self, random, sender, label):
        data = random.randbytes(random.choice((0, 0, 0, 0, 5_000, 70_000)))
        self._send(sender, label, data, "copies")

    def copy_large(self, random, sender, label):
        self._send(sender, label, random.randbytes(2_200_000), "large copies")
        time.sleep(2)

    def send_file(self, random, sender, label):
        path = self._folder / label
        path.write_bytes(random.randbytes(random.choice((10, 3_000, 600_000))))

        def kept(holder):
            assert pasted_file(found(holder, label)) == path.read_bytes()

        sent = sender.execute(op.SendFiles((handle_of(path),)))
        self._promise("files", self._holders(sender, sent), kept)

    def purge(self, random, sender, label):
        def gone(holder):
            assert holder.execute(op.Paste(entry_id)) is op.Unavailable.NOT_FOUND
            assert not holder.execute(op.SearchHistory(label)).entries

        content = clip(label, random.randbytes(100_000))
        entry_id = sender.execute(op.Send(content, targets=())).entry_id
        receipt = sender.execute(op.DeleteEntries((entry_id,), forever=True))
        if receipt.outcome is op.BinOutcome.SUCCESS:
            self._promise("purges", [sender], gone)

    def edit_board(self, random, sender, label):
        def kept(holder):
            assert holder.execute(op.ReadSnippet(board, label)) == clip(label)

        board = f"board {random.randrange(8)}"
        sender.execute(op.AddSnippet(board, label, clip(label)))
        self._promise("board edits", [sender], kept)

    def change_members(self, *_):
        """Makes one change for each kill, so that the next check sees it."""
        if not self._may_change_members.wait(0.1):
            return
        self._may_change_members.clear()
        self._accept_removals()
        self._guest_state = None
        if self._state_of_guest() is op.MemberState.ACTIVE:
            self.desk.execute(op.RemoveDevice(self._guest_id))
            self._guest_state = [op.MemberState.REMOVED]
            self.tally["removals"] += 1
        elif isinstance(joined := self.guest.join(self.desk), op.Joined):
            self._guest_state = [op.MemberState.ACTIVE]
            self.tally["joins"] += 1
        else:
            self.tally[f"joins refused as {joined.reason}"] += 1

    def check_members(self):
        acknowledged = self._guest_state
        state = self._state_of_guest()
        assert not acknowledged or self._guest_state is not acknowledged or [state] == acknowledged
        self._may_change_members.set()

    def check_at_rest(self):
        self._accept_removals()
        for sender, receiver in ((self.desk, self.laptop), (self.laptop, self.desk)):
            sender.execute(op.SendText(sender.name))
            wait_for(lambda: receiver.execute(op.Paste()) == clip(sender.name), 60)  # noqa: B023
        snippets = op.ListSnippets()
        wait_for(lambda: self.desk.execute(snippets) == self.laptop.execute(snippets), 60)
        for daemon in self.daemons:
            for promise in self.promises[daemon]:
                verify(promise, daemon)
            assert daemon.logged_errors() == []

    def _accept_removals(self):
        for daemon in (self.laptop, self.guest):
            for choice in daemon.execute(op.QueryDeviceGroupChoices()).choices:
                assert choice.kind is op.ChoiceKind.REMOVAL
                accept = op.ChooseDeviceGroup(choice.id, op.ChoiceOption.ACCEPT, confirmed=True)
                daemon.execute(accept)

    def _state_of_guest(self):
        devices = self.desk.execute(op.ListDevices())
        return next(device.membership for device in devices if device.id == self._guest_id)

    def _send(self, sender, label, data, kind):
        def kept(holder):
            assert found(holder, label) == clip(label, data)

        sent = sender.execute(op.Send(clip(label, data)))
        self._promise(kind, self._holders(sender, sent), kept)

    def _holders(self, sender, sent):
        accepted = (each for each in sent.deliveries if each.state is op.DeliveryState.ACCEPTED)
        return [sender, *(self._ids[delivery.device] for delivery in accepted)]

    def _promise(self, kind, holders, check):
        self.tally[kind] += 1
        for holder in holders:
            self.promises[holder].append(check)


def found(holder, label):
    hits = holder.execute(op.SearchHistory(label)).entries
    assert len(hits) == 1, f"{holder.name} acknowledged {label}"
    return holder.execute(op.Paste(hits[0].id))


def verify(promise, holder):
    """A join that is under way may end meanwhile, which interrupts a read."""
    try:
        promise(holder)
    except EngineError as error:
        assert error.code == "interrupted"
        promise(holder)


def kill_and_start(daemon, random):
    os.kill(daemon.pid, signal.SIGKILL)
    wait_for(lambda: has_ended(daemon.pid))
    if random.random() < KILLED_AGAIN_WHILE_STARTING:
        starting = daemon.device.spawn("daemon", env={"UNICLIP_PASSPHRASE": None})
        wait_for(lambda: daemon.device.pid, 60)  # Its actors are now opening their stores.
        time.sleep(random.random() * 0.1)
        starting.kill()
        starting.communicate()
    daemon.start()
    status = daemon.execute(op.QueryStatus())
    if status.locked:  # On a busy machine, the silent unlock may outlast its two seconds.
        wait_for(lambda: not daemon.execute(op.QueryStatus()).locked)
    assert status.space_id


@pytest.mark.parametrize("kills", [3, pytest.param(500, marks=pytest.mark.long)])
def test_nothing_acknowledged_is_lost_and_every_start_succeeds(devices, tmp_path, kills):
    random, checked = Random(kills), Counter()
    work = Work(space_of(devices, "desk", "laptop", "guest"), tmp_path)
    steps = work.copy, work.copy_large, work.send_file, work.purge, work.edit_board
    with ThreadPoolExecutor(len(steps) + 1) as pool:
        lanes = [pool.submit(work.run, step) for step in (*steps, work.change_members)]
        try:
            work.going.set()
            wait_for(lambda: work.tally["copies"], 60)
            for number in range(kills):
                work.going.set()
                time.sleep(random.random() * WORK_S_MAX)
                work.going.clear()  # What is under way goes on, into the kill.
                kill_and_start(victim := random.choice(work.daemons), random)
                for promise in work.promises[victim][checked[victim] :]:
                    checked[victim] += 1
                    verify(promise, victim)
                work.check_members()
                assert not [lane.result() for lane in lanes if lane.done()]
                if number % 50 == 49:
                    print(f"{number + 1} kills: {dict(work.tally)}", flush=True)
        finally:
            work.over = True
            work.going.set()
    for lane in lanes:
        lane.result()
    work.check_at_rest()
