"""Every parser that the project wrote, with good input to start from.

A target reads any bytes, and raises nothing but its refusal. Where a checksum or a seal would stop
nearly every mutation, it first seals the bytes, as a member or a backup's author could.
"""

import base64
import io
import json
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from random import Random
from types import SimpleNamespace
from typing import NamedTuple

import msgspec
from blake3 import blake3
from PIL import Image

from tests.crypto.mls_support import Party, seed_of
from tests.fuzz.examples import example_of
from uniclip_actors.actors.admission import invitation
from uniclip_actors.actors.files import layout, names
from uniclip_actors.actors.history import backup_file, previews
from uniclip_actors.actors.search.extraction import extract
from uniclip_actors.actors.workspace.snippet_file import UnreadableError, read_snippets
from uniclip_actors.compat import groups, protocol
from uniclip_actors.compat.uploads import Upload
from uniclip_actors.crypto import mls, noise, opaque
from uniclip_actors.crypto.sealing import seal
from uniclip_actors.hosts.clipboards import macos_formats, targets, windows_formats
from uniclip_actors.hosts.files import path_of
from uniclip_actors.matching import Query, fold
from uniclip_actors.messages.catalog import operations
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import EngineError, ProtocolError
from uniclip_actors.messages.manifest import TOP, Item, ItemKind, Manifest, read_manifest
from uniclip_actors.messages.socket import Call, ToDaemon
from uniclip_actors.messages.uris import read_uris
from uniclip_actors.messages.values import HTML, PNG, RTF, TEXT, URI_LIST, Representation, Snapshot
from uniclip_actors.messages.wire.network import Hello
from uniclip_actors.network import frames, greeting, records
from uniclip_actors.runtime.capabilities import CapabilityError
from uniclip_actors.runtime.local import Channel

KEY = bytes(range(32))
PAGE = b'<html><body><!--StartFragment--><a href="x?a&amp;b">caf\xc3\xa9 &#233;</a></body></html>'
FILE_LIST = b"# two\r\nfile:///C:/a%20b.txt\r\nfile://localhost/tmp/%ff\r\n"


class Target(NamedTuple):
    read: Callable[[bytes], object]
    seeds: list[bytes]
    refusal: type[Exception] | tuple[type[Exception], ...] = ()


def random():
    return Random(0).randbytes


def stretch(secret, salt, _cost, length):
    return blake3(secret + salt).digest(length)


def either(readers):
    """The first byte chooses among readers, which map to their seeds."""
    choices = list(readers)
    seeds = [bytes([at]) + seed for at, each in enumerate(choices) for seed in readers[each]]
    return lambda data: data and choices[data[0] % len(choices)](data[1:]), seeds


def frame_target():
    unsealed = SimpleNamespace(encrypt=lambda data: data + bytes(noise.TAG_BYTES))
    unsealed.decrypt = lambda message: bytes(message[: -noise.TAG_BYTES])

    def decrypt_into(message, buffer):
        plain = unsealed.decrypt(message)
        buffer[: len(plain)] = plain
        return len(plain)

    def read(data):
        inflow, reader = records.Inflow(lambda: None), frames.FrameReader(unsealed)
        inflow.feed(data[: len(data) // 2])
        inflow.feed(data[len(data) // 2 :])
        for message in inflow.take():
            if frame := reader.receive(message, lambda header: header.stance % 2 == 0):
                decode(frame[1], frame[0].kind.type)

    unsealed.decrypt_into = decrypt_into
    kinds = frames.KINDS.values()
    seeds = [frames.write_frame(unsealed, kind, 0, encode(example_of(kind.type))) for kind in kinds]
    return Target(read, seeds, ProtocolError)


def handshake_target():
    def greet(dialled):
        return greeting.Greeting(KEY, example_of(Hello), random(), dialled=dialled)

    def answer(data):
        return greet(False).receive(memoryview(data), None)

    def conclude(data):
        (dialler := greet(True)).opening()
        return dialler.receive(memoryview(data), None)

    def accept(data):
        (answerer := greet(False)).receive(memoryview(first), None)
        answerer.receive(memoryview(data), None)

    def stream(initiator):
        return noise.Handshake(noise.NN_PSK0, initiator=initiator, random=random(), psk=KEY)

    def respond(data):
        return opaque.respond(credential, data, context=b"", random=random())

    def finish(data):
        return opaque.finish_login(client, data, context=b"", stretch=stretch)

    first = greet(True).opening()[records.LENGTH_BYTES :]
    second = answer(first)[records.LENGTH_BYTES :]
    credential = opaque.register(b"secret", random=random(), stretch=stretch)
    client = opaque.start_login(b"secret", random=random())
    server = respond(client.request)
    readers = {
        answer: [first],
        conclude: [second],
        accept: [conclude(second)[records.LENGTH_BYTES :]],
        lambda data: stream(False).read(data): [stream(True).write()],
        respond: [client.request],
        finish: [server.response],
        lambda data: opaque.verify(server, data): [finish(server.response)[0]],
    }
    return Target(*either(readers), ProtocolError)


def mls_target():
    def rejoin(data):
        return mls.rejoin(data, b"c", seed_of(b"c"), random())

    party = Party(b"a", b"b", b"c")
    founder, (package, private) = party[b"a"], party.key_package(b"d")
    _, add, welcome = founder.add(package, random())
    commits = [add, founder.remove(b"c", random())[1], rejoin(founder.group_info())[1]]
    readers = {
        lambda data: party[b"b"].process(data): commits,
        lambda data: mls.join(data, private): [welcome],
        mls.verify_key_package: [package],
        rejoin: [founder.group_info()],
        mls.Group.from_bytes: [founder.to_bytes()],
    }
    return Target(*either(readers), ProtocolError)


def invitation_target():
    def typed(data):
        if isinstance(found := invitation.parse(data.decode(errors="replace")), tuple(forms)):
            assert invitation.parse(found.text()) == found

    def checksummed(data):
        typed(b"uniclip://join/1/" + base64.b32encode(data + blake3(data).digest(4)).rstrip(b"="))

    forms = invitation.FullInvitation, invitation.ShortCode
    full = example_of(invitation.FullInvitation)
    readers = {typed: [full.text().encode(), b" 'abcd-0o1l' "], checksummed: [encode(full)]}
    return Target(*either(readers))


def manifest_target():
    def read(data):
        manifest = read_manifest(data)
        layout.Layout(manifest).split_files()
        for rules in (names.NameRules(), names.NameRules(windows=True, folds=True)):
            changed = names.substitutes(manifest.items, rules)
            chosen = [changed.get(index, it.name) for index, it in enumerate(manifest.items)]
            assert all(name not in ("", ".", "..") and "/" not in name for name in chosen)
            places = {
                (item.parent, name) for item, name in zip(manifest.items, chosen, strict=True)
            }
            assert len(places) == len(chosen)

    items = (
        Item(TOP, "folder", ItemKind.FOLDER, 0, 1),
        Item(0, "caf\u00e9.tar.gz", ItemKind.FILE, 3 << 20, 1),
        Item(0, "CAF\u00c9.tar.gz", ItemKind.EXECUTABLE, 1, 1),
        Item(0, "nul." + "x" * 250, ItemKind.LINK, 0, -1, "../a"),
    )
    return Target(read, [encode(Manifest(KEY, (encode(items),)))], ProtocolError)


def query_target():
    def read(data):
        typed, _, text = data.decode(errors="replace").partition("\n")
        (query := Query(typed[:1024])).matches(fold(text))
        query.first(fold(text))
        assert all(0 <= start < end <= len(text) for start, end in query.highlights(text))

    seeds = ['"a  phrase" OR -word AND rm -rf\nA\tphrase, rm -rf', "strasse fi 한\nStraße ﬁ é 한국"]
    return Target(read, [seed.encode() for seed in seeds])


def backup_target():
    ports = SimpleNamespace(random=random(), stretch=stretch)
    header, chunk = backup_file.sealed_backup(ports, "secret", [("entries", [b"one", b""])])

    def read(data):
        file = SimpleNamespace(read=lambda offset, size: data[offset : offset + size])
        reader = backup_file.BackupReader(ports, file, "secret", lambda: None)
        return [list(reader.records(section)) for section in reader.sections]

    def read_sealed(stream):
        key = stretch(b"secret", header[16:32], None, 32)
        return read(header + seal(key, stream, bytes(8), random()))

    stream = b"\1\0\0\0\1a\0\0\0\0\3one\1\0\0\0\1b\0\0\0\0\0"
    return Target(*either({read: [header + chunk], read_sealed: [stream]}), EngineError)


def clipboard_target():
    def from_peer(mime):
        def read(data):
            snapshot = Snapshot((Representation(mime, data),))
            previews.describe(snapshot)
            list(extract(snapshot))
            macos_formats.encode(snapshot)
            windows_formats.encode(snapshot)
            return [targets.encode(*offered) for offered in targets.offer(snapshot).items()]

        return read

    def from_windows(name):
        return lambda data: list(windows_formats.decode([name], lambda _: data))

    def from_x11(name):
        return lambda data: targets.decode(name, data)

    def paths(data):
        return [path_of(uri) for uri in read_uris(data)]

    formats = {TEXT: "café\r\n".encode(), HTML: PAGE, RTF: b"{\\rtf1}", URI_LIST: FILE_LIST}
    whole = Snapshot((*map(Representation, formats, formats.values()),))
    drive = Snapshot((Representation(URI_LIST, b"file:///C:/a%20b.txt"),))
    windows = windows_formats.encode(whole) | windows_formats.encode(drive)
    readers = {from_peer(mime): [data] for mime, data in formats.items()}
    readers |= {from_windows(name): [data] for name, data in windows.items()}
    readers |= {from_x11(name): [PAGE, "é".encode("utf-16")] for name in ("STRING", HTML)}
    readers |= {
        from_x11("x-special/gnome-copied-files"): [b"cut\n" + FILE_LIST],
        paths: [FILE_LIST],
    }
    return Target(*either(readers), CapabilityError)


def picture_target():
    def picture(kind):
        Image.new("RGB", (3, 2), "red").save(file := io.BytesIO(), kind)
        return file.getvalue()

    def from_peer(data):
        previews.thumbnail(data, 16)
        windows_formats.encode(Snapshot((Representation(PNG, data),)))

    readers = {
        from_peer: [picture(kind) for kind in ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")],
        lambda data: list(windows_formats.decode([8], lambda _: data)): [picture("DIB")],
        lambda data: list(macos_formats.decode(["public.tiff"], lambda _: data, ())): [
            picture("TIFF")
        ],
    }
    return Target(*either(readers))


def socket_target():
    def reader(is_json):
        def read(data):
            request = channel.decode(bytearray(data), ToDaemon)
            if isinstance(request, Call) and (
                shape := shapes.get(str(request.operation.get("type")))
            ):
                channel.convert(request.operation, shape)

        channel = Channel(None)
        channel.json = is_json
        return read

    shapes = operations()
    calls = [Call(1, example_of(shape), 1.5) for shape in shapes.values()]
    readers = {reader(False): map(encode, calls), reader(True): map(msgspec.json.encode, calls)}
    return Target(*either(readers), ProtocolError)


def phone_target():
    def unpack(data):
        with tempfile.TemporaryDirectory() as folder, closing(Upload(Path(folder))) as upload:
            upload.append(data)
            (target := Path(folder, "group")).mkdir()
            list(groups.unpack(upload, target, lambda size: None))

    def document(data):
        protocol.text_document(protocol.read_document(data).text, "text.txt")

    with zipfile.ZipFile(group := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("a/b.txt"), "stored")
        archive.writestr(zipfile.ZipInfo("é/"), "")
        archive.writestr(zipfile.ZipInfo("c"), "deflated" * 9, zipfile.ZIP_DEFLATED)
    sent = {"Type": "File", "text": "\ud83d é", "hash": "AB", "hasData": True, "dataName": "a.png"}
    readers = {unpack: [group.getvalue()], document: [json.dumps(sent).encode()]}
    return Target(*either(readers), protocol.RefusedError)


def snippet_target():
    seeds = [
        b'Title\r\n\r\nboard;name;text\r\nwork;hi;"one\r\n""two"""\r\n',
        "name\ttext\nhé\tthere\n".encode("utf-16"),
        b'```json\n{"snippets": [{"name": 1.0, "text": "\\u00e9", "board": "b"}]}\n```',
        b'{"board": {"name": "text"}}',
        b'{"name": "a", "text": "b"}\n{"name": "c", "text": "d"}',
    ]
    return Target(lambda data: encode(read_snippets(data, "board", None)), seeds, UnreadableError)


TARGETS = {
    "frames": frame_target,
    "handshakes": handshake_target,
    "mls": mls_target,
    "invitations": invitation_target,
    "manifests": manifest_target,
    "queries": query_target,
    "backups": backup_target,
    "clipboards": clipboard_target,
    "pictures": picture_target,
    "socket": socket_target,
    "phones": phone_target,
    "snippets": snippet_target,
}
