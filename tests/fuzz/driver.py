"""Feeds targets, in a process whose memory is capped: `mutate COUNT`, or `atheris NAME SECONDS`."""

import resource
import signal
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from random import Random

MEMORY_BYTES_MAX = 1 << 30
CPU_S_MAX = 5
"""For one input. None is longer than a few KiB, so only a hang or a blow-up takes that long."""

_TELLING = (
    *(bytes([byte]) * count for byte in b"\x00\x7f\x80\xff" for count in (1, 4)),
    *(b"\xdd\xff\xff\xff\xff", b"\xcf" + b"\xff" * 8, b"\xd6\xff", b"\xc0", b"\x90", b"\x80"),
    *(b"\xed\xa0\x80", b"\\ud800", b"1e999", b"../", b"%00", b'"', b"\r", b"<!--", b"&#"),
    *(each * 5000 for each in (b"9", b"[", b"\x91", b" ", b"<")),
)


def mutated(data, random):
    for _ in range(random.choice((1, 1, 2, 4))):
        at, size = random.randint(0, len(data)), random.randint(1, 16)
        head, tail, telling = data[:at], data[at:], random.choice(_TELLING)
        data = head + random.choice(
            (
                bytes(byte ^ 1 << random.randrange(8) for byte in tail[:1]) + tail[1:],
                random.randbytes(1) + tail[1:],
                telling + tail[len(telling) :],
                telling + tail,
                tail[:size] * random.choice((2, 300)) + tail,
                tail[size:],
                b"",
            )
        )
    return data


def feed(target, data):
    signal.setitimer(signal.ITIMER_PROF, CPU_S_MAX)
    try:
        with suppress(target.refusal):
            target.read(data)
    except BaseException as error:
        error.add_note(f"The input was {data[:2000]!r}")
        raise


def mutate(targets, count):
    for name, make in targets.items():
        target, random = make(), Random(name)
        for seed in target.seeds:
            target.read(seed)  # Not even a refusal.
        for _ in range(int(count)):
            feed(target, mutated(random.choice(target.seeds), random))
        print(name)


def explore(targets, name, seconds):
    """Leaves its corpus, and any input that fails, in the working folder."""
    import atheris

    target = targets[name]()
    (corpus := Path("corpus")).mkdir()
    for number, seed in enumerate(target.seeds):
        (corpus / str(number)).write_bytes(seed)
    options = f"-max_total_time={seconds}", "-max_len=8192", "-print_final_stats=1", "-verbosity=0"
    atheris.Setup([name, *options, str(corpus)], lambda data: feed(target, data))
    atheris.Fuzz()


def overdue(*_):
    raise SystemExit("One input took too long.")


def main(mode, *arguments):
    instrumented = nullcontext()
    if mode == "atheris":
        import atheris

        instrumented = atheris.instrument_imports(include=["uniclip_actors"])
    with instrumented:
        from tests.fuzz.targets import TARGETS
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES_MAX, MEMORY_BYTES_MAX))
    signal.signal(signal.SIGPROF, overdue)
    {"mutate": mutate, "atheris": explore}[mode](TARGETS, *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
