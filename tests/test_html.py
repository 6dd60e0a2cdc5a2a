"""export --to html, as Chromium shows it."""

import pytest

from browser import Browser
from harness import ROOT
from ktr import Trace
from pictured import HOSTILE, MS, add_io


@pytest.fixture(scope="module")
def browser():
    with Browser() as started:
        yield started


@pytest.fixture
def show(browser, ktrail):
    """Exports and opens a trace. Whatever the test then does must cause no error or request."""
    path = ktrail.dir / "report.html"

    def show(trace, *args, status=0, **window):
        if isinstance(trace, Trace):
            trace = trace.write(ktrail.dir / "trace.ktr")
        ktrail("export", "--to", "html", trace, "-o", path, *args, status=status)
        return browser.open(path, **window)

    yield show
    assert browser.problems == []
    assert browser.requests == [path.as_uri()]
    assert not {"undefined", "NaN", "null", "Infinity"} & set(text(browser, "body").split())


def text(page, selector):
    return " ".join(" ".join(page.each(selector, "it.innerText")).split())


def cards(page):
    return page.each(".card", "it.id")


def table(page, section):
    """The values behind the cells of every row."""
    page.each(f"#{section} .more", "it.textContent.startsWith('Show all') && it.click()")
    return page.each(f"#{section} tbody tr", """Object.fromEntries(
        [...it.cells].map(cell => [cell.dataset.key, cell.dataset.value ?? null]))""")


def figures(page, section, keys):
    def parsed(value):
        return int(value) if value and value.lstrip("-").isdigit() else value

    return [tuple(parsed(row[key]) for key in keys.split()) for row in table(page, section)]


def tip_at(page, selector, across, down=0.4):
    page.hover(selector, across, down)
    return text(page, "#tip")


def busy_trace(name="db", path="/data/table"):
    """A second in which `name` reads a lot and stalls once, while `log` writes."""
    trace = Trace(end=1000 * MS, facts={"device.8,0": "sda"})
    for number in range(1, 200):
        time = number * 5 * MS
        trace.call(time, 200_000, "pread64", ret=4096, tid=7, comm=name)
        trace.add(time + 200_000, "file.read", tid=7, path=path, ret=4096, duration=200_000)
        add_io(trace, number, time + 1000, 150_000, path=path, tid=7)
        trace.call(time + MS, 1000 * (number % 15 + 1), f"call{number % 15}", ret=-(number % 2),
                   tid=8, comm="log")
    for number in range(200, 204):
        add_io(trace, number, number * MS, 2 * MS, op="write", size=1 << 20, path="/data/log",
               tid=8)
    add_io(trace, 300, 500 * MS + 300_000, 3 * MS, op="write", size=8192, path=path, tid=7)
    return trace.call(500 * MS + 250_000, 4 * MS, "fsync", ret=-5, tid=7)


def test_findings_come_first_in_words(show):
    page = show(busy_trace().lost(992 * MS + 500_000, count=1234, since=992 * MS))
    assert page.each("main > *", "it.id")[0] == "findings"
    assert text(page, "#loss").startswith("Lost events 1,234 Events were lost in 1 gap")
    assert text(page, "#slowest-call") == (
        "Slowest call 4.00 ms fsync in db (7), at 0.500 s. It returned EIO.")
    assert text(page, "#slowest-io").startswith(
        "Slowest I/O 3.00 ms A write of 8.00 KiB to /data/table on sda for db (7)")
    assert text(page, "#top-writer").startswith(
        "Top writer 4.00 MiB log (8) caused 99.8% of the writing to sda")


def test_a_wait_does_not_hide_the_slowest_real_call(show):
    page = show(busy_trace().call(1, 900 * MS, "wait4", tid=1, comm="sh"))
    assert text(page, "#slowest-call").startswith("Slowest call 900 ms wait4 in sh (1)")
    assert text(page, "#slowest-call").endswith("Apart from waits, it is fsync with 4.00 ms.")
    assert text(page, "#most-time").startswith("Most time 39.8 ms 199 calls of pread64")


def test_figures_are_those_that_were_planted(show):
    page = show(busy_trace())
    assert figures(page, "syscalls", "syscall calls errors total mean max")[:2] == [
        ("pread64", 199, 0, 199 * 200_000, 200_000, 200_000),
        ("fsync", 1, 1, 4 * MS, 4 * MS, 4 * MS)]
    assert figures(page, "tasks", "comm pid calls errors total") == [
        ("db", 7, 200, 1, 199 * 200_000 + 4 * MS),
        ("log", 8, 199, 100, sum(1000 * (number % 15 + 1) for number in range(1, 200)))]
    assert figures(page, "files", "path read_bytes total") == [
        ("/data/table", 199 * 4096, 199 * 200_000)]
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
    kernel.sh("ktrail record -- dd if=/dev/zero of=zeros bs=8K count=25 conv=fsync")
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
    assert cards(page) == ["activity", "disk-0", "owners", "slow_ios"]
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


def test_tables_sort_and_filter(show):
    page = show(busy_trace())
    assert len(page.each("#syscalls tbody tr", "1")) == 10
    for descending in (True, False):
        page.click("#syscalls th:nth-child(2) button")
        calls = [int(row["calls"]) for row in table(page, "syscalls")]
        assert len(calls) == 17 and calls == sorted(calls, reverse=descending)
    page.click("#syscalls input")
    page.call("Input.insertText", text="SYNC")
    assert [row["syscall"] for row in table(page, "syscalls")] == ["fsync"]


def frames(page, graph):
    """Each frame's depth, name and width in percent."""
    return page.each(f"#flame-{graph} g", """[it.transform.baseVal[0].matrix.f / 19, it.textContent,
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


def test_sections_without_data_are_left_out(show):
    page = show(Trace().call(10, 5, "getppid"))
    assert cards(page) == ["activity", "syscalls", "tasks", "slowest"]


def test_empty_trace_explains_itself(show):
    page = show(Trace())
    assert cards(page) == []
    assert "No events This trace holds no calls" in text(page, "#empty")
    assert "passed the selection" in text(show(busy_trace(), "-p", "1"), "#empty")


def test_damage_is_said_on_the_page(show, ktrail):
    data = busy_trace().to_bytes(per_chunk=100)
    (ktrail.dir / "cut.ktr").write_bytes(data[:len(data) // 2])
    assert "covers its intact part" in text(show(ktrail.dir / "cut.ktr", status=3), "#damage")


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
    assert "top 500 of 1,199" in text(page, "#tasks")
    assert len(table(page, "disks")) == 20
