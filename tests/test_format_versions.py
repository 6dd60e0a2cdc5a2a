"""A file of each released format version reads whole. Never remake these fixtures.

version-1.ktr was recorded in a guest, with every event group, a tracepoint, functions and stacks,
of: trap : USR1; kill -USR1 $$; echo hello >note; sync note; ping -c1 127.0.0.1; cat note

version-2.ktr is the trace of version_2_content, after `export --to ktr`.
"""

import gzip
import json

import ktr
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


def version_2_content():
    """All that version 2 adds: frames, lists, cgroups, inner ids, filters and clock steps."""
    made = ktr.Trace(filtered="--syscall fsync", clock_steps=[(50, 1_800_000_000 * 10**9)])
    frames = [ktr.Frame("save", "/bin/db", "0abc", "store.c", 41, 0x1234), "main", ktr.CUT]
    made.add(10, "process.exec", tid=7, comm="db", cgroup="/machine.slice/db.scope", container="db",
             inner=(1, 1), path="/bin/db", argv=["db", "", "a b"])
    made.add(20, "syscall.entry", tid=7, syscall="fsync", user_stack=frames)
    return made.add(90, "syscall.return", tid=7, syscall="fsync", ret=-5)


def test_version_2_holds_what_was_put_in(ktrail):
    path = SAMPLES / "version-2.ktr"
    info = ktrail.row("info", path)
    assert (info["format_version"], info["complete"]) == (2, True)
    assert "--syscall fsync" in info["filtered"]
    start, entry, _ = ktrail.rows("report", path)
    assert start["fields"]["argv"] == ["db", "", "a b"]
    assert entry["fields"]["user_stack"] == ["save (store.c:41)", "main", "[cut]"]
    query = ("select s.cgroup, s.container, duration, inner_pid"
             " from syscalls s join tasks using (task)")
    assert ktrail.row("sql", query, path) == {
        "cgroup": "/machine.slice/db.scope", "container": "db", "duration": 70, "inner_pid": 1}
    assert "2027-01" in ktrail("report", path, "--clock=wall").lines[-1]
