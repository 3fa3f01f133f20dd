"""Copy to paste between two machines, beside KDE Connect and the probe's own floor."""

from functools import partial

from benchmarks.desktop_peers import paired_kdeconnect
from benchmarks.harness import benchmark
from benchmarks.hosts import Host, lan, paired
from benchmarks.probes import WaylandProbe, X11Probe, png, text


@benchmark("text", "long-text", "png", peers=["kdeconnect"])
def x11(run):
    _copy_to_paste(run, "", Host.display, X11Probe)


@benchmark("wayland-text", "wayland-long-text", "wayland-png", peers=["kdeconnect", "sway"])
def wayland(run):
    _copy_to_paste(run, "wayland-", Host.compositor, WaylandProbe)


def _copy_to_paste(run, prefix, open_display, open_probe):
    def between(start_sync):
        hosts = run.enter_context(lan(run.folder))
        displays = [open_display(host) for host in hosts]
        probe = run.enter_context(open_probe(*displays))
        probe.check_apart()
        start_sync(hosts, displays)
        probe.warm_up()
        return probe

    (alone,) = run.enter_context(lan(run.folder, 1))
    display = open_display(alone)
    probes = {
        "ours": between(paired),
        "kdeconnect": between(lambda hosts, _: paired_kdeconnect(*hosts)),
        "floor": run.enter_context(open_probe(display, display)),
    }

    def compare(row, make, count, gap_s):
        def turn(probe):
            times_ms = probe.times_ms([make() for _ in range(count)], gap_s)
            probe.pause(gap_s)  # Its last save must not land in the next contender's time.
            return times_ms

        if run.wants(prefix + row):
            for probe in probes.values():
                probe.times_ms([make()], gap_s)  # The first of its size pays for fresh memory.
        run.compare(prefix + row, 5, **{name: partial(turn, each) for name, each in probes.items()})

    # Wayland has no targets to decide, so it gets fewer samples.
    compare("text", lambda: text(100), run.scale(5 if prefix else 12, 3), gap_s=0.25)
    compare("long-text", lambda: text(1 << 20), 1 if prefix else 2, gap_s=0.5)
    del probes["kdeconnect"]  # It does not sync images.
    compare("png", lambda: png(run.scale(9_000_000, 900_000)), 1 if prefix else 3, gap_s=1)
