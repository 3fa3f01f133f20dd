import json
import os
from random import Random

import pytest
from noise.connection import Keypair, NoiseConnection

from uniclip_actors.crypto import noise
from uniclip_actors.crypto.sodium import dh_public
from uniclip_actors.messages.errors import ProtocolError

STATIC = {True: b"i" * 32, False: b"r" * 32}
PSK = b"p" * 32

each_pattern = pytest.mark.parametrize("pattern", [noise.XX, noise.NN_PSK0], ids=lambda p: p.name)


def side(pattern, initiator, **changes):
    """The same arguments always give the same handshake, so a test can replay it."""
    keys = {"static": STATIC[initiator]} if pattern is noise.XX else {"psk": PSK}
    arguments = {"prologue": b"test", "random": Random(initiator).randbytes, **keys, **changes}
    return noise.Handshake(pattern, initiator=initiator, **arguments)


def exchange(writer, reader, count):
    """Passes `count` handshake messages, and returns the next writer and reader."""
    for _ in range(count):
        reader.read(writer.write())
        writer, reader = reader, writer
    return writer, reader


@pytest.fixture
def ciphers():
    initiator, responder = side(noise.XX, True), side(noise.XX, False)
    exchange(initiator, responder, 3)
    return initiator.transport.send, responder.transport.receive


def protocol_name(pattern):
    return f"Noise_{pattern.name}_25519_AESGCM_SHA256"


@each_pattern
def test_the_official_vector_passes(vectors, pattern):
    cases = json.loads((vectors / "noise-cacophony.json").read_text())
    (case,) = [case for case in cases if case["protocol_name"] == protocol_name(pattern)]
    writer, reader = (
        noise.Handshake(
            pattern,
            initiator=role == "init",
            random=lambda _, role=role: bytes.fromhex(case[f"{role}_ephemeral"]),
            prologue=bytes.fromhex(case[f"{role}_prologue"]),
            static=bytes.fromhex(case.get(f"{role}_static", "")),
            psk=bytes.fromhex("".join(case.get(f"{role}_psks", []))),
        )
        for role in ("init", "resp")
    )
    assert len(case["messages"]) == 6
    for message in case["messages"]:
        payload, ciphertext = (
            bytes.fromhex(message["payload"]),
            bytes.fromhex(message["ciphertext"]),
        )
        write = writer.transport.send.encrypt if writer.transport else writer.write
        read = reader.transport.receive.decrypt if reader.transport else reader.read
        assert write(payload) == ciphertext
        assert read(ciphertext) == payload
        writer, reader = reader, writer
    assert writer.hash.hex() == reader.hash.hex() == case["handshake_hash"]


@each_pattern
@pytest.mark.parametrize("initiator", [True, False])
def test_it_talks_to_an_independent_implementation(pattern, initiator):
    ours = side(pattern, initiator, random=os.urandom)
    theirs = NoiseConnection.from_name(protocol_name(pattern).encode())
    theirs.set_as_responder() if initiator else theirs.set_as_initiator()
    theirs.set_prologue(b"test")
    if pattern is noise.XX:
        theirs.set_keypair_from_private_bytes(Keypair.STATIC, STATIC[not initiator])
    else:
        theirs.set_psks(psk=PSK)
    theirs.start_handshake()

    while not ours.transport:
        if ours.writes_next:
            assert theirs.read_message(ours.write(b"ours")) == b"ours"
        else:
            assert ours.read(bytes(theirs.write_message(b"theirs"))) == b"theirs"

    assert ours.hash == theirs.get_handshake_hash()
    assert ours.remote_static == (dh_public(STATIC[not initiator]) if pattern is noise.XX else b"")
    buffer = memoryview(bytearray(noise.MESSAGE_BYTES_MAX))
    # More than 256 messages, so that the nonce carries into a second byte.
    for size in [*range(300), noise.PAYLOAD_BYTES_MAX]:
        payload = os.urandom(size)
        sealed = buffer[: ours.transport.send.encrypt_into(memoryview(payload), buffer)]
        assert theirs.decrypt(bytes(sealed)) == payload
        message = memoryview(theirs.encrypt(payload))
        assert buffer[: ours.transport.receive.decrypt_into(message, buffer)] == payload


@each_pattern
def test_no_altered_or_cut_handshake_message_leads_to_a_link(pattern):
    for step in range(len(pattern.messages)):
        message = exchange(side(pattern, True), side(pattern, False), step)[0].write(b"hi")
        cut = [message[:size] for size in range(len(message))]
        flipped = [
            start + bytes([message[len(start)] ^ 0x80]) + message[len(start) + 1 :] for start in cut
        ]
        for altered in [*cut, *flipped, message + b"\0", bytes(len(message))]:
            writer, reader = exchange(side(pattern, True), side(pattern, False), step)
            writer.write(b"hi")
            with pytest.raises(ProtocolError):
                reader.read(altered)
                # XX's first message is clear, so a change to it shows only in the second.
                assert (pattern, step) == (noise.XX, 0)
                writer.read(reader.write())
            assert reader.transport is None
            assert reader.remote_static == b""


@pytest.mark.parametrize(
    ("pattern", "change"),
    [
        (noise.XX, {"prologue": b"other"}),
        (noise.NN_PSK0, {"prologue": b"other"}),
        (noise.NN_PSK0, {"psk": b"q" * 32}),
    ],
)
def test_sides_that_disagree_get_no_link(pattern, change):
    with pytest.raises(ProtocolError, match="does not authenticate"):
        exchange(side(pattern, True), side(pattern, False, **change), 2)


def test_a_handshake_stays_failed_after_a_bad_message():
    message, responder = side(noise.NN_PSK0, True).write(), side(noise.NN_PSK0, False)
    with pytest.raises(ProtocolError, match="too short"):
        responder.read(b"")
    with pytest.raises(ProtocolError, match="out of turn"):
        responder.read(message)


def test_handshake_messages_out_of_turn_are_refused():
    initiator, responder = side(noise.XX, True), side(noise.XX, False)
    with pytest.raises(ProtocolError, match="out of turn"):
        responder.write()
    exchange(initiator, responder, 3)
    with pytest.raises(ProtocolError, match="out of turn"):
        initiator.read(bytes(64))


@pytest.mark.parametrize(
    ("pattern", "change"),
    [(noise.XX, {"static": b""}), (noise.XX, {"psk": PSK}), (noise.NN_PSK0, {"psk": b"1234"})],
)
def test_a_missing_short_or_unused_key_is_refused(pattern, change):
    with pytest.raises(ProtocolError, match="do not suit"):
        side(pattern, True, **change)


def test_a_replayed_reordered_or_cut_message_is_refused_and_not_counted(ciphers):
    send, receive = ciphers
    first, second, third = (send.encrypt(payload) for payload in (b"1", b"2", b"3"))
    assert receive.decrypt(first) == b"1"
    for bad in (first, third, second[:-1], second[:3], b""):
        with pytest.raises(ProtocolError):
            receive.decrypt(bad)
        with pytest.raises(ProtocolError):
            receive.decrypt_into(bad, memoryview(bytearray(64)))
    assert receive.decrypt(second) == b"2"


def test_a_message_longer_than_the_buffer_is_refused(ciphers):
    send, receive = ciphers
    with pytest.raises(ProtocolError, match="longer than expected"):
        receive.decrypt_into(send.encrypt(b"12345"), memoryview(bytearray(4)))


def test_messages_past_the_size_limit_are_refused(ciphers):
    send, receive = ciphers
    for call in (send.encrypt, side(noise.XX, True).write):
        with pytest.raises(ProtocolError, match="too long"):
            call(bytes(noise.PAYLOAD_BYTES_MAX + 1))
    for call in (receive.decrypt, side(noise.XX, False).read):
        with pytest.raises(ProtocolError, match="too long"):
            call(bytes(noise.MESSAGE_BYTES_MAX + 1))
