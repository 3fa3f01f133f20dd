import json
import os
from functools import partial

import opaque_snake as snake
import pytest

from uniclip_actors.crypto import opaque, oprf
from uniclip_actors.crypto.sodium import argon2id
from uniclip_actors.messages.errors import ProtocolError

PASSPHRASE = "correct horse é".encode()


def unstretched(secret, salt, cost, length):
    return secret


register = partial(opaque.register, random=os.urandom, stretch=unstretched)
start_login = partial(opaque.start_login, random=os.urandom)
respond = partial(opaque.respond, context=b"link", random=os.urandom)
finish_login = partial(opaque.finish_login, context=b"link", stretch=unstretched)


def unhex(fields):
    return {name: bytes.fromhex(value) for name, value in fields.items()}


def scripted(inputs, *names):
    """Hands out the named inputs in order. Padded with zeros, a scalar reduces to itself."""
    values = (inputs[name] for name in names)
    return lambda size: next(values).ljust(size, b"\0")


def identities_of(inputs):
    return opaque.Identities(
        client=inputs.get("client_identity", b""),
        server=inputs.get("server_identity", b""),
        credential=inputs["credential_identifier"],
    )


def vector_response(case, credential, request):
    inputs = unhex(case["inputs"])
    return opaque.respond(
        credential,
        request,
        context=bytes.fromhex(case["config"]["Context"]),
        random=scripted(inputs, "masking_nonce", "server_nonce", "server_keyshare_seed"),
        identities=identities_of(inputs),
    )


def mutations(message):
    yield from (b"", message[:-1], message + b"\0", bytes(len(message)))
    for index, byte in enumerate(message):
        for bit in (0x01, 0x80):
            yield message[:index] + bytes([byte ^ bit]) + message[index + 1 :]


def test_the_official_oprf_vectors_pass(vectors):
    (suite,) = json.loads((vectors / "oprf.json").read_text())
    key = oprf.derive_key(bytes.fromhex(suite["seed"]), bytes.fromhex(suite["keyInfo"]))
    assert key.hex() == suite["skSm"]
    assert len(suite["vectors"]) == 2
    for case in suite["vectors"]:
        secret, scalar = bytes.fromhex(case["Input"]), bytes.fromhex(case["Blind"])
        blinded = oprf.blind(secret, scalar)
        evaluated = oprf.evaluate(key, blinded)
        assert blinded.hex() == case["BlindedElement"]
        assert evaluated.hex() == case["EvaluationElement"]
        assert oprf.finalize(secret, scalar, evaluated).hex() == case["Output"]


@pytest.mark.parametrize("index", [0, 1])
def test_the_official_vectors_pass(vectors, index):
    case = json.loads((vectors / "opaque.json").read_text())[index]
    inputs, outputs = unhex(case["inputs"]), unhex(case["outputs"])
    identities = identities_of(inputs)

    random = scripted(
        inputs, "oprf_seed", "server_private_key", "blind_registration", "envelope_nonce"
    )
    credential = register(inputs["password"], random=random, identities=identities)
    setup = inputs["oprf_seed"] + inputs["server_private_key"]
    assert credential == setup + outputs["registration_upload"]
    response = opaque.registration_response(setup, outputs["registration_request"], identities)
    assert response == outputs["registration_response"]

    random = scripted(inputs, "blind_login", "client_nonce", "client_keyshare_seed")
    client = start_login(inputs["password"], random=random)
    server = vector_response(case, credential, client.request)
    context = bytes.fromhex(case["config"]["Context"])
    proof, key = finish_login(client, server.response, context=context, identities=identities)
    assert (client.request, server.response, proof) == (
        outputs["KE1"],
        outputs["KE2"],
        outputs["KE3"],
    )
    assert key == opaque.verify(server, proof) == outputs["session_key"]


def test_the_official_vector_for_an_unknown_user_passes(vectors):
    case = json.loads((vectors / "opaque.json").read_text())[2]
    inputs = unhex(case["inputs"])
    fields = ("oprf_seed", "server_private_key", "client_public_key", "masking_key")
    credential = b"".join(inputs[field] for field in fields) + bytes(96)
    assert vector_response(case, credential, inputs["KE1"]).response.hex() == case["outputs"]["KE2"]


def test_an_independent_client_logs_in_to_our_credential():
    credential = register(PASSPHRASE, stretch=argon2id)
    client = snake.OpaqueClient()
    request, state = client.start_login(PASSPHRASE.decode())
    server = respond(credential, request.to_bytes(), context=b"")
    response = snake.CredentialResponse.from_bytes(server.response)
    result = client.finish_login(response, state, PASSPHRASE.decode())
    assert opaque.verify(server, result.finalization.to_bytes()) == result.session_keys.session_key


def test_our_client_registers_with_and_logs_in_to_an_independent_server():
    server = snake.OpaqueServer()
    blind = oprf.random_scalar(os.urandom)
    request = snake.RegistrationRequest.from_bytes(oprf.blind(PASSPHRASE, blind))
    response = server.create_registration_response(request, "user").to_bytes()
    record = opaque.registration_record(
        PASSPHRASE,
        blind,
        response,
        random=os.urandom,
        stretch=argon2id,
        identities=opaque.ANONYMOUS,
    )
    stored = server.finish_registration(snake.RegistrationUpload.from_bytes(record))

    client = start_login(PASSPHRASE)
    request = snake.CredentialRequest.from_bytes(client.request)
    response, state = server.create_credential_response(request, "user", stored)
    proof, key = finish_login(client, response.to_bytes(), context=b"", stretch=argon2id)
    keys = server.finish_login(snake.CredentialFinalization.from_bytes(proof), state)
    assert keys.session_key == key


def test_a_wrong_passphrase_is_named_as_such():
    client = start_login(b"wrong horse")
    with pytest.raises(opaque.WrongPassphraseError):
        finish_login(client, respond(register(PASSPHRASE), client.request).response)


def test_a_login_relayed_from_another_context_fails_without_blaming_the_passphrase():
    client = start_login(PASSPHRASE)
    server = respond(register(PASSPHRASE), client.request, context=b"another link")
    with pytest.raises(ProtocolError, match="response does not authenticate"):
        finish_login(client, server.response)


def test_a_proof_counts_for_one_login_only():
    credential, client = register(PASSPHRASE), start_login(PASSPHRASE)
    proof, _ = finish_login(client, respond(credential, client.request).response)
    with pytest.raises(ProtocolError):
        opaque.verify(respond(credential, client.request), proof)


def test_no_altered_message_leads_to_a_key():
    credential, client = register(PASSPHRASE), start_login(PASSPHRASE)
    server = respond(credential, client.request)
    proof, key = finish_login(client, server.response)
    assert opaque.verify(server, proof) == key
    for request in mutations(client.request):
        with pytest.raises(ProtocolError):
            finish_login(client, respond(credential, request).response)
    for response in mutations(server.response):
        with pytest.raises(ProtocolError):
            finish_login(client, response)
    for altered in mutations(proof):
        with pytest.raises(ProtocolError):
            opaque.verify(server, altered)


def test_the_identity_and_non_canonical_elements_are_refused():
    key = oprf.random_scalar(os.urandom)
    valid = oprf.blind(PASSPHRASE, key)
    for element in (bytes(32), valid[:31] + bytes([valid[31] | 0x80]), valid[:31], b"\x01" * 32):
        with pytest.raises(ProtocolError):
            oprf.evaluate(key, element)


def test_a_login_in_progress_shows_no_secret():
    client = start_login(b"canary")
    assert "canary" in repr(client.passphrase)
    assert repr(client) == "<ClientLogin>"
    assert repr(respond(register(b"canary"), client.request)) == "<ServerLogin>"
