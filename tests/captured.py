"""Reads the events that a live test has recorded."""

import textwrap
from collections import Counter


def events(kernel, trace, *arguments):
    """Each event as one dict: its own fields, and the common keys."""
    rows = kernel.ktrail.rows("report", trace, *arguments)
    return [{**row, **row["fields"]} for row in rows]


def pick(rows, *keys):
    return [tuple(row.get(key) for key in keys) for row in rows]


def where(rows, **wanted):
    return [row for row in rows if all(row.get(key) == value for key, value in wanted.items())]


def info(kernel, trace):
    return kernel.ktrail.row("info", trace)


def total(rows, *keys):
    """The sum of `bytes` for each value of the keys."""
    sums = Counter()
    for row in rows:
        sums[row[keys[0]] if len(keys) == 1 else tuple(map(row.get, keys))] += row["bytes"]
    return dict(sums)


def with_disks(kernel, script):
    """Runs a script that uses the functions of disks.sh."""
    start = ". $ROOT/tests/disks.sh\n" + ("no_timed_writeback\n" if kernel.is_guest else "")
    return kernel.sh(start + textwrap.dedent(script))


def note(kernel, name):
    """The content of a small file that the script wrote."""
    return (kernel.dir / name).read_text().strip()
