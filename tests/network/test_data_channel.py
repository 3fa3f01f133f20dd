"""A data channel's connection, with the test as aiortc and as the scheduler of threads."""

from threading import Condition
from types import SimpleNamespace

from uniclip_actors.network import data_channel


def test_what_is_written_just_before_closing_arrives_whenever_the_worker_gets_its_turn(monkeypatch):
    sent, calls, turns = [], [], []

    class Yielding(Condition):
        def __exit__(self, *details):
            super().__exit__(*details)
            if turns:
                turns.pop()()

    def finish():
        connection.write(b"last")
        connection.close()

    monkeypatch.setattr(data_channel, "Condition", Yielding)
    channel = SimpleNamespace(
        readyState="open", bufferedAmount=0, send=sent.append, on=lambda *_: None
    )
    carrier = SimpleNamespace(
        path="webrtc",
        loop=SimpleNamespace(soon=calls.append),
        **dict.fromkeys(("keep_alive", "branch", "report", "ended"), lambda *_: None),
    )
    connection = data_channel.ChannelConnection(channel, carrier)
    connection.write(b"first")
    turns.append(finish)
    while calls:
        calls.pop(0)()
    assert sent == [b"first", b"last", "end"]
