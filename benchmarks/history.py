"""A long history: copying into it, searching and listing it, rebuilding its index, and its cost."""

import json
import time
from functools import partial

from benchmarks import corpus
from benchmarks.daemon import restart_s
from benchmarks.desktop_peers import CopyQ
from benchmarks.harness import benchmark, rss_mib, seconds, settle
from benchmarks.hosts import lan, paired
from benchmarks.probes import X11Probe, text
from tests.support.daemons import PASSPHRASE
from uniclip_actors.engine import Engine
from uniclip_actors.hosts import system_capabilities
from uniclip_actors.messages.entries import EntryFilter
from uniclip_actors.messages.operations.clipboard import SendText
from uniclip_actors.messages.operations.history import ListHistory
from uniclip_actors.messages.operations.search import (
    QuerySearchStatus,
    RebuildSearchIndex,
    SearchHistory,
)
from uniclip_actors.messages.operations.space import CreateSpace, ResetSpace
from uniclip_actors.runtime.config import EngineConfig

PAGE_ENTRIES = SearchHistory("").limit
QUIET_S = 3
"""Long enough for the index to write what it holds in memory."""


def _embedded(folder):
    """The Python API, on an engine in this process."""
    config = EngineConfig(listen=("127.0.0.1", 0), discovery=False)
    engine = Engine.start(config, system_capabilities(folder, clipboard="memory"))
    engine.execute(CreateSpace("desk", PASSPHRASE))
    return engine


def _fill(engine, history):
    for start in range(0, len(history), 500):
        batch = [engine.submit(SendText(each, ())) for each in history[start : start + 500]]
        for pending in batch:
            pending.wait(120)
    engine.execute(SearchHistory(""))
    time.sleep(QUIET_S)
    assert engine.execute(QuerySearchStatus()).entries == len(history)
    return engine


def _ms(action, *arguments):
    return seconds(action, *arguments) * 1000


def _copyq(host, history):
    """An empty CopyQ, and a function that times a script inside it, without its client."""
    host.display()
    copyq = CopyQ(host)
    copyq.start()
    host.run("copyq", "config", "maxitems", len(history))
    (host.home / "items.json").write_text(json.dumps(history))

    def script(code):
        source = f"""
            var file = new File('items.json'); file.open();
            var items = JSON.parse(str(file.readAll())), started = Date.now();
            var value = {code};
            print(JSON.stringify([Date.now() - started, value]))"""
        return json.loads(host.run("copyq", "eval", "--", source, timeout_s=600))

    return copyq, script


@benchmark("copies", peers=["copyq"])
def copies(run):
    history = corpus.texts(run.scale(10_000, 200))
    folders = (run.folder / f"ours-{number}" for number in range(99))

    def ours():
        """Until each is durable and a search sees it."""
        with _embedded(next(folders)) as engine:
            settle()
            started_s = time.perf_counter()
            for each in history:
                engine.execute(SendText(each))
            (newest,) = engine.execute(SearchHistory("", limit=1)).entries
            taken_s = time.perf_counter() - started_s
            assert history[-1].startswith(newest.preview)
            assert engine.execute(QuerySearchStatus()).entries == len(history)
            return taken_s

    def copyq():
        with lan(run.folder, 1) as (host,):
            _, script = _copyq(host, history)
            settle()
            taken_ms, size = script("(items.forEach(function (x) { add(x) }), size())")
            assert size == len(history)
            return taken_ms / 1000

    run.compare("copies", 3, ours=ours, copyq=copyq)


@benchmark("search", "search-whole-command", peers=["copyq"])
def search(run):
    """A rare word and a common one."""
    history = corpus.texts(run.scale(10_000, 1000))
    counts = {word: sum(word in each for each in history) for word in corpus.PLANTED}
    ours_host, copyq_host = run.enter_context(lan(run.folder))
    _, script = _copyq(copyq_host, history)
    script("add.apply(this, items)")
    select = "ItemSelection().select(/{}/, mimeText).length".format

    def through_api(engine, word):
        taken_ms = _ms(engine.execute, SearchHistory(word))
        assert len(engine.execute(SearchHistory(word)).entries) == min(counts[word], PAGE_ENTRIES)
        return taken_ms

    def through_script(word):
        taken_ms, count = script(select(word))
        assert count == counts[word]
        return max(taken_ms, 1)  # Its clock counts whole milliseconds.

    def each_word(measure):
        return lambda: [measure(word) for word in counts]

    if run.wants("search"):
        engine = _fill(run.enter_context(_embedded(run.folder / "ours")), history)
        ours = each_word(partial(through_api, engine))
        run.compare("search", 10, ours=ours, copyq=each_word(through_script))
    if run.wants("search-whole-command"):
        device = ours_host.device().start().init()
        _fill(device.connect(), history)
        run.compare(
            "search-whole-command",
            10,
            ours=each_word(lambda word: _ms(device.run, "search", word)),
            copyq=each_word(lambda word: _ms(copyq_host.run, "copyq", "eval", select(word))),
        )


@benchmark("rebuild")
def rebuild(run):
    history = corpus.texts(run.scale(5000, 200))
    engine = _fill(run.enter_context(_embedded(run.folder)), history)

    def ours():
        settle()
        taken_s = seconds(engine.execute, RebuildSearchIndex())
        assert engine.execute(QuerySearchStatus()).entries == len(history)
        return taken_s

    run.compare("rebuild", 5, ours=ours)


@benchmark("text-during-rebuild", peers=["xvfb"])
def text_during_rebuild(run):
    hosts = run.enter_context(lan(run.folder))
    displays = [host.display() for host in hosts]
    sender, _ = paired(hosts, displays)
    engine = _fill(sender.connect(), corpus.texts(run.scale(20_000, 3000)))
    probe = run.enter_context(X11Probe(*displays))
    probe.warm_up()

    def ours():
        """Only copies that began and ended within the rebuild count."""
        rebuilding, times_ms = engine.submit(RebuildSearchIndex()), []
        while not rebuilding.future.done():
            times_ms += probe.times_ms([text(100)], gap_s=0.1)
        rebuilding.wait()
        return times_ms[:-1]

    def idle():
        return probe.times_ms([text(100) for _ in range(run.scale(30, 5))], gap_s=0.1)

    run.compare("text-during-rebuild", 3, ours=ours, idle=idle)


@benchmark(
    "search-large",
    "listing-large",
    "search-large-command",
    "start-large",
    "memory-large",
    "disk-large",
    "switch",
)
def large(run):
    """Three daemons: with 100,000 entries, with the first 10,000 of them, and with none."""
    history = corpus.texts(run.scale(100_000, 2000))
    histories = {"ours": history, "small": history[: len(history) // 10], "empty": []}
    hosts = run.enter_context(lan(run.folder, 3))
    devices = {name: h.device().start().init() for name, h in zip(histories, hosts, strict=True)}
    for name, device in devices.items():
        _fill(device.connect(), histories[name])
    queries = corpus.queries(histories["small"], run.scale(400, 40))

    def compare(row, rounds, measure, names=("ours", "small")):
        run.compare(row, rounds, **{name: partial(measure, devices[name]) for name in names})

    def searches(device):
        engine = device.connect()
        return [_ms(engine.execute, SearchHistory(query)) for query in queries]

    def commands(device):
        return [_ms(device.run, "search", "--", query) for query in queries[:16]]

    def memory(device):
        """After a start and one search."""
        restart_s(device)
        device.run("search", "meeting")
        time.sleep(QUIET_S)
        return rss_mib(device.pid)

    compare("search-large", 3, searches)
    compare("listing-large", 3, _listings)
    compare("search-large-command", 3, commands)
    compare("start-large", 5, restart_s, names=histories)
    compare("memory-large", 2, memory, names=histories)
    compare("disk-large", 1, _disk_mib)
    compare("switch", 15, _switch_s, names=("ours", "empty"))


def _listings(device):
    """Twenty pages, each also with filters that pass all, few and none."""
    engine, cursor, times_ms = device.connect(), None, []
    for _ in range(20):
        page = engine.execute(ListHistory(cursor=cursor))
        last = page.entries[-1]
        for wanted in (
            EntryFilter(),
            EntryFilter(devices=(last.device,)),
            EntryFilter(since_ms=last.at_ms),
            EntryFilter(before_ms=last.at_ms),
            EntryFilter(pinned=True),
        ):
            times_ms.append(_ms(engine.execute, ListHistory(cursor=cursor, filter=wanted)))
        cursor = page.next
    return times_ms


def _disk_mib(device):
    files = (path for path in device.folders.data.rglob("*") if path.is_file())
    return sum(path.stat().st_size for path in files) / (1 << 20)


def _switch_s(device):
    """Until a search answers in the new space."""
    engine = device.connect()
    settle()
    return seconds(lambda: (engine.execute(ResetSpace()), engine.execute(SearchHistory("", 1))))
