"""export --to html: using the page by mouse, keys and touch, in Chromium and in Firefox."""

import pytest
from browser import Chromium, Firefox
from ktr import Trace
from pages import busy_trace, figures, showing, text
from pictured import MS, locked_trace

STEP = 1 << 22  # of the time axis, for a trace of one second
CALLS = "#activity .chart"
HEAT = "#activity .part:last-child .chart"


@pytest.fixture(scope="module", params=[Chromium, Firefox])
def browser(request):
    with request.param() as started:
        yield started


@pytest.fixture
def show(browser, ktrail):
    yield from showing(browser, ktrail)


def across(page, chart, time, length=1000 * MS):
    """Where a time lies in a chart, as a share of its width with the margins."""
    width = page.each(chart, "it.clientWidth")[0]
    return (66 + (width - 70) * time / length) / width


def drag(page, chart, since, until, **length):
    page.drag(*(page.point(chart, across(page, chart, time, **length)) for time in (since, until)))


def focused(page, expression="it.innerText"):
    return page.each(":focus", expression)[0]


def tab_to(page, selector):
    for _ in range(200):
        page.press("Tab")
        if page.each(f"{selector}:focus", "1"):
            return
    raise AssertionError(f"{selector} cannot be reached by the keyboard")


def test_a_click_on_a_spike_shows_what_is_behind_it(show):
    page = show(busy_trace())
    page.click(HEAT, across(page, HEAT, 503 * MS + STEP // 2))  # a little beside it
    assert "0.499 s to 0.503 s" in text(page, "#narrowing")
    assert "slowest call: fsync, 4.00 ms" in text(page, "#narrowing")
    assert figures(page, "syscalls", "syscall calls total") == [
        ("fsync", 1, 4 * MS), ("pread64", 1, 200_000), ("call10", 1, 11_000)]
    assert figures(page, "owners", "comm read_bytes write_bytes") == [("db", 4096, 8192)]
    page.click("#narrowing .lead")
    assert focused(page, "it.id") == "slow_work"
    assert figures(page, "slow_work", "syscall path")[0] == ("fsync", "/data/table")
    page.click("#narrowing .chip")
    assert text(page, "#narrowing") == "" and len(figures(page, "syscalls", "syscall")) == 17


@pytest.mark.parametrize("surveyed", [True, False])
def test_a_drag_narrows_to_a_stretch(show, ktrail, surveyed):
    """Without its index, a file's length is not known until its end, and the steps grow."""
    data = busy_trace().to_bytes(per_chunk=50)
    (ktrail.dir / "t.ktr").write_bytes(data if surveyed else data[:data.index(b"INDX") - 8])
    page = show(ktrail.dir / "t.ktr", status=0 if surveyed else 3)
    drag(page, CALLS, 60.5 * STEP, 40.5 * STEP)
    reads = sum(40 * STEP <= number * 5 * MS < 61 * STEP for number in range(200))
    assert figures(page, "syscalls", "syscall calls mean")[0] == ("pread64", reads, 200_000)
    assert figures(page, "files", "path read_bytes") == [("/data/table", reads * 4096)]
    assert figures(page, "owners", "comm write_bytes")[0] == ("log", 4 << 20)
    assert "Partial" not in text(page, "main")


def test_choosing_a_process_narrows_the_other_tables(show):
    page = show(busy_trace())
    page.click("#tasks tr:nth-child(2) button")
    assert focused(page) == "log" and "log (8)" in text(page, "#narrowing")
    assert sum(calls for calls, in figures(page, "syscalls", "calls")) == 199
    assert figures(page, "disk_files", "path write_bytes") == [("/data/log", 4 << 20)]
    assert {pid for pid, in figures(page, "slow_work", "pid")} == {8}
    assert "No rows in what is chosen" in text(page, "#files")
    page.press("Escape")
    assert figures(page, "tasks", "comm") == [("db",), ("log",)]


def test_a_narrowed_table_that_is_not_whole_says_so(show):
    trace = Trace(end=1000 * MS).add(900 * MS, "file.read", path="/late", ret=1, duration=1)
    for number in range(40_000):
        trace.add(100 * MS + number, "file.read", path=f"/{number}", ret=1, duration=number)
    page = show(trace)
    assert "of 40,001" in text(page, "#files")
    drag(page, CALLS, 50 * MS, 150 * MS)
    assert text(page, "#files td").startswith("/39999") and "Partial" in text(page, "#files")
    drag(page, CALLS, 850 * MS, 950 * MS)
    assert figures(page, "files", "path") == [("/late",)] and "Partial" not in text(page, "#files")


def test_each_finding_leads_to_its_rows(show):
    page = show(busy_trace())
    for finding, section, first in [("slowest-call", "slow_work", "fsync 4.00 ms"),
                                    ("slowest-io", "slow_ios", "write 8.00 KiB 3.00 ms"),
                                    ("top-writer", "disk_files", "/data/log"),
                                    ("most-time", "syscalls", "pread64 199")]:
        page.click(f"#{finding} .figure a")
        assert focused(page, "it.id") == section
        assert text(page, f"#{section} tbody tr").startswith(first)
    page.click("#syscalls tr:nth-child(2) a")
    assert figures(page, "slow_work", "syscall") == [("fsync",)]


def test_a_share_of_why_leads_to_whom_it_rests_on(show):
    page = show(locked_trace())
    page.click("#why li a")
    assert focused(page, "it.id") == "long_waits" and "backup (8)" in text(page, "#narrowing")
    assert figures(page, "long_waits", "syscall comm") == [("nanosleep", "backup")]


def test_tables_sort_and_filter_by_the_text_shown(show):
    page = show(busy_trace().call(MS, 9 * MS, "openat", ret=-2, tid=9))
    for descending in (True, False):
        page.click("#syscalls th:nth-child(2) button")
        calls = [calls for calls, in figures(page, "syscalls", "calls")]
        assert len(calls) == 18 and calls == sorted(calls, reverse=descending)
    page.click("#slow_work input")
    page.press(*"enoent")
    assert figures(page, "slow_work", "syscall") == [("openat",)]
    page.press("x")
    assert "No row matches “enoentx”" in text(page, "#slow_work")
    page.click("#syscalls input")
    page.press(*"39.8 ms")
    assert figures(page, "syscalls", "syscall") == [("pread64",)]


def test_a_chart_works_by_keys(show):
    page = show(busy_trace())
    tab_to(page, HEAT)
    assert text(page, "#tip").startswith("0.499 s to 0.503 s")  # it starts at the spike
    page.press("Enter")
    assert figures(page, "syscalls", "syscall")[0] == ("fsync",)
    page.press("Home", "ArrowRight")
    page.press("ArrowRight", "ArrowRight", shift=True)
    assert "0.004 s to 0.017 s" in text(page, "#narrowing")
    assert figures(page, "syscalls", "syscall calls")[0] == ("pread64", 3)


def test_a_flame_graph_zooms_and_resets(show):
    trace = Trace()
    for begin, end, name in [(0, 800, "read"), (100, 500, "ext4"), (1000, 1200, "write")]:
        trace.add(begin, "func.entry", function=name).add(end, "func.return", function=name)
    page = show(trace)

    def names():
        return page.each(".flame g:not(.dim) text", "it.firstChild.data")

    assert page.each(".reset", "it.hidden") == [True]
    page.click(".flame g:nth-of-type(2)")
    assert names() == ["read", "ext4"]
    page.click(".reset")
    assert names() == ["all", "read", "ext4", "write"]
    page.press("ArrowDown", "ArrowRight")
    assert text(page, "#tip").startswith("write time 200 ns")
    page.press("Enter")
    assert names() == ["write"]
    page.press("Escape")
    assert len(names()) == 4


def test_the_focus_stays_in_sight(show):
    page = show(busy_trace())
    page.resize(1200, 400)
    in_sight = """(box => box.bottom > document.getElementById('bar').getBoundingClientRect().bottom
        + Math.min(box.height, 12) && box.top < innerHeight)(it.getBoundingClientRect())"""
    page.click("#syscalls .more")
    assert focused(page, "it.sectionRowIndex") == 10 and focused(page, in_sight)
    for _ in range(40):
        page.press("Tab", shift=True)
        assert focused(page, in_sight), focused(page)


def test_on_a_phone_a_tap_leaves_its_values_and_no_column_is_hidden(show):
    page = show(busy_trace(), width=360)
    page.tap(HEAT, across(page, HEAT, 520 * MS))
    assert text(page, "#tip").startswith("0.499 s to 0.503 s")
    assert page.each("#tip", "it.hidden") == [False]
    edges = page.each("td[data-value]", "it.getBoundingClientRect().toJSON()")
    assert edges and all(0 <= box["left"] < box["right"] <= 360 for box in edges)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
