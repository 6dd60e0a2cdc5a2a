"""What the tests of the HTML report share."""

from ktr import Trace
from pictured import MS, add_io


def showing(browser, ktrail):
    """For a fixture that exports and opens a trace. The test must cause no error or request."""
    path = ktrail.dir / "report.html"

    def show(trace, *args, status=0, **window):
        if isinstance(trace, Trace):
            trace = trace.write(ktrail.dir / "trace.ktr")
        ktrail("export", "--to", "html", trace, "-o", path, *args, status=status)
        return browser.open(path, **window)

    yield show
    assert not browser.problems, browser.problems
    assert not browser.requests, browser.requests
    words = set(text(browser, "body").split())
    assert not words & {"undefined", "NaN", "null", "false", "Infinity"}


def text(page, selector):
    return " ".join(" ".join(page.each(selector, "it.innerText")).split())


def table(page, section):
    """The values behind the cells of every row."""
    page.each(f"#{section} .more:not([hidden])",
              "it.textContent.startsWith('Show all') && it.click()")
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
    trace.add(504 * MS + 250_000, "syscall.return", syscall="fsync", ret=-5, tid=7)
    trace.add(504 * MS + 250_000, "file.sync", path=path, ret=-5, duration=4 * MS, tid=7)
    return trace.add(500 * MS + 250_000, "syscall.entry", syscall="fsync", tid=7)
