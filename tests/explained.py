"""Reads the rows of `ktrail why`."""

from collections import defaultdict


def subjects(rows):
    """The rows of each subject, which must add up to its time."""
    __tracebackhide__ = True
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["subject"]].append(row)
    for own in grouped.values():
        assert all(row["duration"] > 0 for row in own)
        assert sum(row["duration"] for row in own) == own[0]["end"] - own[0]["start"]
    return list(grouped.values())


def why(ktrail, *arguments, **options):
    __tracebackhide__ = True
    rows = ktrail.rows("why", *arguments, **options)
    subjects(rows)
    return rows


def chain(row):
    return [(link["comm"], link["wait"]) for link in row["chain"]]


def time_of(rows, **wanted):
    """The time of the rows with these values. `waits` are those of the chain."""
    def fits(row):
        row = dict(row, waits=[link["wait"] for link in row["chain"]])
        return all(row[key] == value for key, value in wanted.items())

    return sum(row["duration"] for row in rows if fits(row))
