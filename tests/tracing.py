"""For tests of functions, tracepoints and ktracer: runs scripts, and parses what they noted."""

import re
import textwrap

# COMM-TID (PID) [CPU] FLAGS SECONDS: and then either tracer's or probe's text.
KERNEL_LINE = re.compile(
    r"\s*(?P<comm>.+)-(?P<tid>\d+) +(\(.+\) +)?\[(?P<cpu>\d+)\] \S+ +(?P<time>[\d.]+): "
    r"((?P<function>\S+)( \[\w+\])? <-(?P<caller>[^\s+]+)"
    r"|\w+: \((?P<probed>[^+]+)\+.*?\) caller=(?P<prober>[^\s+]+))")


def with_tracing(kernel, script):
    kernel.sh('. "$ROOT/tests/disks.sh"; . "$ROOT/tests/tracing.sh"\n' + textwrap.dedent(script),
              timeout=900)


def mkdirat(kernel):
    """What scripts know as $MKDIRAT."""
    return "filename_mkdirat" if kernel.name.startswith("7.") else "do_mkdirat"


def noted(kernel, name, status=0):
    """The output of a command that the script noted, which must have ended with this status."""
    ended = kernel.dir / f"{name}.status"
    assert not ended.exists() or int(ended.read_text()) == status, said(kernel, name)
    return (kernel.dir / name).read_text()


def said(kernel, name):
    return (kernel.dir / f"{name}.said").read_text()


def calls(kernel, trace, event="func.entry"):
    return [{**row, **row["fields"]} for row in kernel.ktrail.rows("report", "-e", event, trace)]


def dump_rows(report):
    """The T lines of a ktracedump report, by the titles of its H line."""
    lines = [line.split() for line in report.splitlines()]
    titles = next(words for words in lines if words[:1] == ["H"])
    rows = [words for words in lines if words[:1] == ["T"]]
    assert all(len(words) == len(titles) for words in rows)
    return [dict(zip(titles, words)) for words in rows]


def listed_functions(report):
    return [line[2:] for line in report.splitlines() if line.startswith("L ")]


def kernel_records(text):
    """(CPU, microseconds, tid, function, caller) for each line of the kernel's `trace` file."""
    found = [KERNEL_LINE.match(line) for line in text.splitlines() if not line.startswith("#")]
    assert all(found)
    return [(int(line["cpu"]), int(line["time"].replace(".", "")), int(line["tid"]),
             line["function"] or line["probed"], line["caller"] or line["prober"])
            for line in found]


def dumped_records(report):
    """The same from a report with the columns AbsTime, TID and Caller, in time order."""
    return [(int(row["Cpu"]), (int(row["AbsTime"]) + 500) // 1000, int(row["TID"]),
             row["Function"], row["Caller"]) for row in dump_rows(report)]


def by_cpu(records):
    return sorted(records, key=lambda record: record[0])
