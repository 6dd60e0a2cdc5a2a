"""Compares what ktrail reads in a tracer's text with what it reads in the binary file."""

import re


def events(ktrail, path, *options, **more):
    """The built-in events. Other tracepoints have their printed fields in a text."""
    return [row for row in ktrail.rows("report", path, *options, **more) if ":" not in row["event"]]


def names(ktrail, path):
    return [row["event"].rpartition(":")[2] for row in ktrail.rows("report", path)
            if row["event"] != "trace.lost"]


def assert_twins(text, binary, slack_ns=0, lacking=(), keys=("event", "cpu", "tid", "comm")):
    """`lacking` names the fields that the text does not hold. Times count from the first event."""
    def essence(row):
        fields = {name: value for name, value in row["fields"].items() if name not in lacking}
        return [row[key] for key in keys], fields

    def by_cpu(rows):
        # Rounding may change the order of two CPUs' events.
        return sorted(rows, key=lambda row: row["cpu"] or 0)

    assert len(text) == len(binary) > 0
    for ours, theirs in zip(by_cpu(text), by_cpu(binary)):
        assert essence(ours) == essence(theirs), ours
        assert abs(ours["time"] - text[0]["time"] - theirs["time"] + binary[0]["time"]) <= slack_ns


def calls(ktrail, path):
    return [(row["fields"]["function"], row["fields"]["duration"])
            for row in ktrail.rows("report", "-e", "calls", path)]


def assert_same_calls(text, binary):
    """A duration is printed with seven digits at most."""
    assert [name for name, _ in text] == [name for name, _ in binary] != []
    for (_, ours), (_, theirs) in zip(text, binary):
        assert abs(ours - theirs) <= theirs / 100_000


def unwarned(result):
    """What ktrail said, but for its guess of the machine."""
    return re.sub(r".*does not name its machine.*\n", "", result.stderr)
