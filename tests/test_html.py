"""export --to html: what the page says, as Chromium shows it."""

import lzma
import shutil

import pytest
from browser import Chromium
from harness import ROOT
from ktr import Trace
from pages import busy_trace, figures, showing, table, text, tip_at
from pictured import HOSTILE, MS, add_io, locked_trace

RELEASE = ROOT / "tests/samples/release-1.0"


@pytest.fixture(scope="module")
def browser():
    with Chromium() as started:
        yield started


@pytest.fixture
def show(browser, ktrail):
    yield from showing(browser, ktrail)


def cards(page):
    return page.each(".card", "it.id")


def test_findings_come_first_in_words(show):
    page = show(busy_trace().lost(992 * MS + 500_000, count=1234, since=992 * MS))
    assert page.each("main > *", "it.id")[0] == "alarms"
    assert text(page, "#loss").startswith("Lost events 1,234 Events were lost in 1 gap")
    assert text(page, "#slowest-call") == (
        "Slowest call 4.00 ms fsync on /data/table in db (7), at 0.500 s. It returned EIO.")
    assert text(page, "#slowest-io").startswith(
        "Slowest I/O 3.00 ms A write of 8.00 KiB to /data/table on sda for db (7)")
    assert text(page, "#top-writer").startswith(
        "Top writer 4.00 MiB log (8) caused 99.8% of the writing to sda")


def test_waits_do_not_crowd_out_the_slowest_working_call(show):
    trace = busy_trace().call(1, 950 * MS, "read", tid=2, comm="cat")  # of a pipe: it has no file
    for tid in range(1000, 1200):
        trace.call(2, 900 * MS, "epoll_wait", tid=tid, pid=1000, comm="idle")
    page = show(trace)
    assert figures(page, "slow_work", "syscall duration pid path")[0] == (
        "fsync", 4 * MS, 7, "/data/table")
    assert figures(page, "long_waits", "syscall")[:2] == [("read",), ("epoll_wait",)]
    assert text(page, "#slowest-call").startswith("Slowest call 4.00 ms fsync on /data/table")


def test_why_comes_first_and_names_the_culprit(show):
    page = show(locked_trace())
    assert page.each("main > *", "it.id")[:2] == ["alarms", "why"]
    assert text(page, "#why h3").startswith("db (7): flock took 611ms, at 0.100s")
    assert text(page, "#why li").startswith("98.2% 600 ms waited for backup (8)")
    assert "backup (8)" in text(page, "#slow_work td[data-key=why]")
    assert [1, "db", 50] in frames(page, "waits")
    assert "width is time off the CPU" in text(page, "#flame-waits .heading")


def test_a_call_that_hangs_to_the_end_leads(show):
    page = show(busy_trace().add(100 * MS, "syscall.entry", syscall="flock", tid=9, comm="cron"))
    assert page.each(".tiles > *", "it.id")[0] == "hang"
    assert text(page, "#hang").startswith("Never returned ≥ 900 ms flock in cron (9)")
    assert figures(page, "unfinished", "syscall duration") == [("flock", 900 * MS)]
    assert text(page, "#slow_work tbody tr").startswith("flock ≥ 900 ms")


def test_the_slowest_file_is_there_however_few_its_bytes(show):
    trace = Trace().add(0, "file.sync", path="/wal", ret=0, duration=900 * MS)
    for number in range(1, 700):
        trace.add(number, "file.read", path=f"/big/{number}", ret=1 << 20, duration=10)
    page = show(trace)
    assert ("/wal", 900 * MS) in figures(page, "files", "path total")
    assert "top 500 of 700" in text(page, "#files")


def test_a_thread_pool_is_one_process(show):
    trace = Trace().call(0, 5, "clone", tid=10, comm="server")
    for tid in range(11, 40):
        trace.call(tid, 100, "read", tid=tid, pid=10, comm="worker")
    assert figures(show(trace), "tasks", "comm pid calls") == [("server", 10, 30)]


def test_figures_are_those_that_were_planted(show):
    page = show(busy_trace())
    assert figures(page, "syscalls", "syscall calls errors total mean max")[:2] == [
        ("pread64", 199, 0, 199 * 200_000, 200_000, 200_000),
        ("fsync", 1, 1, 4 * MS, 4 * MS, 4 * MS)]
    assert figures(page, "tasks", "comm pid calls errors total") == [
        ("db", 7, 200, 1, 199 * 200_000 + 4 * MS),
        ("log", 8, 199, 100, sum(1000 * (number % 15 + 1) for number in range(1, 200)))]
    assert figures(page, "files", "path read_bytes total") == [
        ("/data/table", 199 * 4096, 199 * 200_000 + 4 * MS)]
    assert figures(page, "owners", "comm pid read_bytes write_bytes") == [
        ("log", 8, 0, 4 << 20), ("db", 7, 199 * 4096, 8192)]
    assert figures(page, "disk_files", "path read_bytes write_bytes") == [
        ("/data/log", 0, 4 << 20), ("/data/table", 199 * 4096, 8192)]
    assert figures(page, "disk-0", "count min mean max")[:2] == [
        (204, 150_000, round((199 * 150_000 + 11 * MS) / 204), 3 * MS), (204, 1000, 1000, 1000)]


def test_a_selection_is_named_and_applied(show):
    page = show(busy_trace(), "--since", "300ms", "--until", "600ms", "--comm", "db")
    assert "selected by --comm db --since 300" in text(page, "header")
    assert figures(page, "syscalls", "syscall calls") == [("pread64", 60), ("fsync", 1)]
    assert figures(page, "owners", "comm read_bytes write_bytes") == [("db", 60 * 4096, 8192)]


def test_recorded_command(kernel, show, ktrail):
    kernel.sh("ktrail record -e syscall,file -- dd if=/dev/zero of=zeros bs=8K count=25 conv=fsync")
    page = show(ktrail.dir / "trace.ktr")
    assert ("fsync", 1) in figures(page, "syscalls", "syscall calls")
    assert (str(ktrail.dir / "zeros"), 25 * 8192, 1) in figures(page, "files",
                                                                "path write_bytes syncs")
    assert f"{ktrail.row('info')['events']:,} events, none lost" in text(page, "header")


def test_failed_io_is_a_finding(show):
    trace = Trace()
    add_io(trace, 1, MS, MS, error=-5)
    page = show(trace)
    assert text(page, "#failures") == "Failed I/O 1 An I/O on 8,0 ended in an error."
    assert "EIO" in text(page, "#slow_ios")


def test_blktrace_file_gives_its_known_answer(show):
    page = show(ROOT / "tests/samples/blktrace/mixed")
    assert cards(page) == ["activity", "disk-0", "slow_ios", "owners"]
    assert text(page, "#disk-0 .figures").startswith(
        "10.4 MiB in 862 reads 7.83 MiB in 638 writes 6.25 MiB in 100 discards")
    assert "does not say who dirtied" in text(page, "#top-writer")


def test_names_stay_text(show):
    trace = busy_trace(name=HOSTILE, path=f"/{HOSTILE}<!--<script>")
    trace.host, trace.facts = HOSTILE, {"device.8,0": HOSTILE}
    trace.add(MS, "func.entry", function=HOSTILE, stack=[HOSTILE], comm=b"\xff\x00\xe2\x80\xa8")
    page = show(trace)
    assert page.evaluate("[document.images.length, document.scripts.length]") == [0, 2]
    assert table(page, "tasks")[0]["comm"] == HOSTILE
    assert text(page, "#files td").startswith(f"/{HOSTILE}<!--<script>")
    for place in ("h1", "#slowest-call", "#disk-0 h2", "#disk-0 .chart + .legend"):
        assert HOSTILE in text(page, place)
    assert HOSTILE in tip_at(page, "#flame-stacks g:nth-of-type(2)", 0.5)
    assert page.evaluate("document.images.length") == 0


def test_hovering_shows_values(show):
    trace = Trace(end=255 << 20)  # steps of 2**20 ns
    for step in range(128, 255):
        for number in range(3):
            trace.call((step << 20) + number * 10_000, 5000, "read")
        add_io(trace, step, (step << 20) + 50_000, 100_000, op="write", size=8192, comm="db")
    page = show(trace)
    assert tip_at(page, "#activity .chart", 0.8).endswith("calls 3 · 2.86k/s")
    assert tip_at(page, "#activity .chart", 0.2).endswith("nothing")
    assert "4.10 µs to 6.14 µs 3 calls" in tip_at(page, "#activity .part:last-child .chart", 0.8)
    assert "98.3 µs to 131 µs 1 I/O" in tip_at(page, "#disk-0 .chart", 0.8)
    assert "db (100) 8.00 KiB · 7.45 MiB/s" in tip_at(page, "#disk-0 .chart:has(+ .legend)", 0.8)
    page.hover("h1")
    assert page.each("#tip", "it.hidden") == [True]


def frames(page, graph):
    """Each frame's depth, name and width in percent."""
    return page.each(f"#flame-{graph} g", """[it.transform.baseVal[0].matrix.f / 19,
        it.lastChild.firstChild?.data,
        Math.round(100 * it.firstChild.width.baseVal.value / it.parentNode.width.baseVal.value)]""")


def test_flame_graph_of_time_zooms(show):
    trace = Trace()
    for begin, end, name in [(0, 800, "vfs_read"), (100, 500, "ext4_read"), (200, 300, "copy"),
                             (600, 700, "copy"), (1000, 1200, "vfs_write")]:
        trace.add(begin, "func.entry", function=name).add(end, "func.return", function=name)
    page = show(trace)
    assert frames(page, "time") == [[0, "all", 100], [1, "vfs_read", 80], [2, "ext4_read", 40],
                                    [3, "copy", 10], [2, "copy", 10], [1, "vfs_write", 20]]
    page.click("#flame-time g:nth-of-type(3)")
    assert frames(page, "time")[2:] == [[2, "ext4_read", 100], [3, "copy", 25]]


def test_flame_graphs_of_callers_and_of_stacks(show):
    trace = Trace()
    for time, (name, caller) in enumerate(["ba", "cb", "cb", "da"]):
        trace.add(time, "func.entry", function=name, caller=caller)
        trace.add(time, "page.fault", stack=["inner" if time else "rare", "outer"])
    page = show(trace)
    assert frames(page, "calls") == [[0, "all", 100], [1, "a", 100], [2, "b", 75], [3, "c", 50],
                                     [2, "d", 25]]
    assert frames(page, "stacks") == [[0, "all", 100], [1, "outer", 100], [2, "inner", 75],
                                      [3, "page.fault", 75], [2, "rare", 25], [3, "page.fault", 25]]


def test_a_graph_of_stacks_says_whether_its_width_is_time(show):
    trace = Trace().add(0, "file.sync", duration=900, stack=["rare"])
    for time in range(1, 10):
        trace.add(time, "file.sync", duration=100 // 9 + (time == 1), stack=["often"])
    page = show(trace.add(20, "page.fault", stack=["fault"]))
    assert [frame for frame in frames(page, "stack_time") if frame[0] == 1] == [
        [1, "rare", 90], [1, "often", 10]]
    assert "width is time" in text(page, "#flame-stack_time .heading")
    assert "width is a count, not time" in text(page, "#flame-stacks .heading")
    assert page.each("#flame-stacks text", "it.textContent")[1] == "fault (1 event)"


def test_dimmed_frames_can_be_read_in_the_dark(show):
    page = show(Trace().add(0, "page.fault", stack=["inner", "outer"]), dark=True)
    page.click("#flame-stacks g:nth-of-type(3)")
    assert brightness(page, ".dim text", "fill") - brightness(page, ".dim rect", "fill") > 150
    assert page.each(".dim", "getComputedStyle(it).opacity") == ["1", "1"]


def test_sections_without_data_are_left_out(show):
    page = show(Trace().call(10, 5, "getppid"))
    assert cards(page) == ["activity", "slow_work", "syscalls", "tasks"]


def test_empty_trace_explains_itself(show):
    page = show(Trace())
    assert cards(page) == []
    assert "No events This trace holds no calls" in text(page, "#empty")
    assert "passed the selection" in text(show(busy_trace(), "-p", "1"), "#empty")


def test_what_is_missing_is_said_at_the_top(show, ktrail):
    data = busy_trace().to_bytes(per_chunk=100)
    (ktrail.dir / "cut.ktr").write_bytes(data[:len(data) // 2])
    (ktrail.dir / "ring.ktr").write_bytes(lzma.decompress((RELEASE / "ring.ktr.xz").read_bytes()))
    for trace, status, finding, words in [
            (ktrail.dir / "cut.ktr", 3, "#damage", "covers its intact part"),
            (ktrail.dir / "ring.ktr", 0, "#dropped", "has dropped what came before"),
            (RELEASE / "rotated", 0, "#dropped", "has dropped what came before"),
            (Trace(filtered="--failed").call(0, 1, "read"), 0, "#filtered", "passed --failed")]:
        page = show(trace, status=status)
        assert words in text(page, finding)
        assert "incomplete" in text(page, "header") and "none lost" not in text(page, "body")


def test_the_header_has_the_time_covered_and_counts_no_loss_marker(show):
    trace = Trace(end=90_000 * MS).call(0, 1, "read").lost(5, 3).call(70_000 * MS, 1, "read")
    assert "90.0 s, 2023-11-14 22:13:20 to 22:14:50 UTC 4 events, incomplete" in text(
        show(trace), "header")
    assert ("30.0 s from 60.00 s to 90.00 s, 2023-11-14 22:14:20 to 22:14:50 UTC "
            "2 events, none lost") in text(show(trace, "--since", "60s"), "header")


def test_an_imported_trace_goes_by_its_file(show, ktrail):
    shutil.copy(ROOT / "tests/samples/trace-dat/dropped.dat.gz", ktrail.dir / "bug-4711.dat.gz")
    page = show(ktrail.dir / "bug-4711.dat.gz")
    assert text(page, "h1").startswith("bug-4711.dat.gz")
    assert "11,324 events, incomplete" in text(page, "header")


def brightness(page, selector, style):
    colour = page.each(selector, f"getComputedStyle(it).{style}")[0]
    return sum(map(int, colour[4:-1].split(","))) / 3


@pytest.mark.parametrize("dark", [False, True])
def test_light_dark_and_narrow(show, dark):
    page = show(busy_trace(path="/" + "long" * 100), dark=dark)
    assert (brightness(page, ".card", "backgroundColor") < 60) == dark
    assert (brightness(page, ".card", "color") > 200) == dark
    page.resize(360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert all(280 < width < 360 for width in page.each(".chart svg", "it.width.baseVal.value"))


def test_size_is_bounded_whatever_the_trace_holds(show, ktrail):
    trace = Trace()
    for number in range(1, 1200):
        time, long = number * MS, f"{number}<" * 100
        trace.call(time, 1 << number % 19, f"call{number}", tid=number)
        trace.add(time, "file.read", tid=number, path=long * 8, ret=number,
                  stack=[long, f"s{number}"])
        trace.add(time, "func.entry", function=f"f{number}", caller=f"c{number}")
        add_io(trace, number, time, 2000 << number % 17, path=long, device=(8, number % 20),
               tid=number)
    page = show(trace)
    assert (ktrail.dir / "report.html").stat().st_size < 2_000_000
    assert "top 500 of 1,199" in text(page, "#syscalls")
    assert len(table(page, "disks")) == 20
