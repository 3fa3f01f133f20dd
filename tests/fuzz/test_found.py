"""Inputs that once got past a parser's refusal, or cost far more than their size."""

import io
import tracemalloc

import pytest
from PIL import Image

from tests.fuzz.targets import phone_target
from uniclip_actors.compat.protocol import RefusedError
from uniclip_actors.hosts.clipboards import pictures
from uniclip_actors.messages.codec import encode
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.manifest import Manifest, read_manifest


def test_a_long_list_of_empty_maps_is_refused_without_being_unpacked():
    count = 2 << 20
    manifest = encode(Manifest(bytes(32), (b"\xdd" + count.to_bytes(4) + b"\x80" * count,)))
    tracemalloc.start()
    try:
        with pytest.raises(ProtocolError):
            read_manifest(manifest)
        assert tracemalloc.get_traced_memory()[1] < 2 * len(manifest)  # Its page is copied once.
    finally:
        tracemalloc.stop()


def test_a_small_picture_of_very_many_pixels_is_not_unfolded_into_a_bitmap():
    Image.new("1", (8000, 8000)).save(png := io.BytesIO(), "PNG")
    assert pictures.to_dib(png.getvalue()) == b""


def test_a_zip_whose_first_file_would_lie_before_its_start_is_refused():
    target = phone_target()
    choice, archive = target.seeds[0][:1], target.seeds[0][1:]
    with pytest.raises(RefusedError, match="damaged"):
        target.read(choice + archive[10:])
