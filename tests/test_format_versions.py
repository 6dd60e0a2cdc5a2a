"""A file of each released format version reads whole. Never remake these fixtures.

version-1.ktr was recorded in a guest, with every event group, a tracepoint, functions and stacks,
of: trap : USR1; kill -USR1 $$; echo hello >note; sync note; ping -c1 127.0.0.1; cat note
"""

import gzip
import json

from harness import ROOT

SAMPLES = ROOT / "tests/samples"
GROUPS = "syscall process sched file block page net signal irq func".split()


def holds(row, released):
    """A later release may add keys, and may not change any."""
    return all(holds(row[key], value) if isinstance(value, dict) else row[key] == value
               for key, value in released.items())


def test_version_1_gives_what_its_release_gave(ktrail):
    rows = ktrail.rows("report", SAMPLES / "version-1.ktr")
    with gzip.open(SAMPLES / "version-1.json.gz") as lines:
        released = [json.loads(line) for line in lines]
    assert len(rows) == len(released) == 946
    assert [old for new, old in zip(rows, released) if not holds(new, old)] == []


def test_version_1_tells_what_its_command_did(ktrail):
    path = SAMPLES / "version-1.ktr"
    info = ktrail.row("info", path)
    assert (info["format_version"], info["complete"], info["lost"]) == (1, True, 0)
    assert set(GROUPS) <= {name.split(".")[0] for name in info["counts"]}
    write, = ktrail.rows("report", path, "-e", "file.write", "--where", "path == /mnt/note")
    assert write["fields"]["ret"] == len("hello\n")
    assert ktrail.rows("report", path, "--where", "signal.deliver.signal == SIGUSR1")
    assert [row["write_bytes"] > 0 for row in ktrail.rows("io", "files", path)
            if row["path"] == "/mnt/note"] == [True]
