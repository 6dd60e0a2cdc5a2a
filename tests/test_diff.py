"""diff, on traces with planted changes and on a real regression."""

import random

import pytest
from ktr import Trace
from pictured import HOSTILE, MS, add_io, locked_trace


def service(seconds=1, sync_ms=1, pid=7, seed=0, device=(8, 0)):
    """Each 20 ms it reads, syncs and polls. Times jitter by a tenth."""
    jitter = random.Random(seed).uniform
    trace = Trace(end=seconds * 1000 * MS, facts={f"device.{device[0]},{device[1]}": "data"})
    for number in range(1, seconds * 50):
        time, who = number * 20 * MS, dict(tid=pid, comm="db")
        sync = int(sync_ms * MS * jitter(0.9, 1.1))
        trace.call(time, 50_000, "read", ret=4096, **who)
        trace.add(time + 50_000, "file.read", path="/table", ret=4096, duration=50_000, **who)
        trace.call(time + MS, sync, "fsync", **who)
        trace.add(time + MS + sync, "file.sync", path="/wal", ret=0, duration=sync, **who)
        add_io(trace, number, time + MS + 1, sync - 2, op="write", path="/wal", device=device,
               **who)
        trace.call(time + MS + sync + 1, 18 * MS - sync, "epoll_wait", **who)
    return trace


def files(sizes):
    trace = Trace(end=1000 * MS)
    for number, (path, size) in enumerate(sizes.items()):
        trace.add(number, "file.write", path=path, ret=size, duration=size)
    return trace


@pytest.fixture
def diff(ktrail):
    def diff(before, after, *args, **options):
        before.write(ktrail.dir / "a.ktr")
        after.write(ktrail.dir / "b.ktr")
        return ktrail("diff", "a.ktr", "b.ktr", *args, **options)

    return diff


def rows(diff, *args):
    return diff(*args, "--format", "json").rows()


def test_the_working_call_leads_and_not_the_idle_time_that_it_took(diff):
    before, after = service(), service(sync_ms=11, pid=99, device=(8, 16))
    lines = diff(before, after).lines
    assert lines[0].startswith("fsync: 49") and "ms more" in lines[0]
    found = rows(diff, before, after)
    assert (found[0]["section"], found[0]["syscall"], found[0]["measure"]) == (
        "syscalls", "fsync", "total")
    assert (found[0]["before"], found[0]["after"]) == (pytest.approx(49 * MS, rel=0.05),
                                                       pytest.approx(539 * MS, rel=0.05))
    notable = {(row["section"], row.get("syscall") or row.get("path") or row["name"])
               for row in found if row["notable"]}
    assert notable == {("syscalls", "fsync"), ("syscalls", "epoll_wait"), ("files", "/wal"),
                       ("disks", "data")}
    assert not [row for row in found if row["measure"] in ("calls", "writes")]


def test_an_improvement_is_less(diff):
    assert "ms less" in diff(service(sync_ms=11), service()).lines[0]


@pytest.mark.parametrize("seconds", [1, 5])
def test_the_same_work_changed_little_however_long_it_was_watched(diff, seconds):
    before, after = service(), service(seconds, pid=8, seed=1)
    assert "little changed" in diff(before, after).lines[0]
    assert not any(row["notable"] for row in rows(diff, before, after))


def test_a_change_shows_through_unequal_lengths(diff):
    before, after = service(4), service(1, sync_ms=11)
    first = rows(diff, before, after)[0]
    assert first["syscall"] == "fsync" and first["expected"] == round(first["before"] / 4)
    assert "BEFORE is scaled by 0.25" in diff(before, after).stdout
    first = rows(diff, before, after, "--per", "run")[0]
    assert first["expected"] == first["before"]


def test_a_parent_that_waits_for_the_slow_child_comes_last(diff):
    def run(sleep):
        return Trace().call(0, sleep + MS, "wait4", tid=1).call(1, sleep, "nanosleep", tid=2)

    found = rows(diff, run(MS), run(900 * MS))
    assert [row["syscall"] for row in found if row["measure"] == "total"] == ["nanosleep", "wait4"]


def test_waits_are_compared_by_name_and_kind(diff):
    found = rows(diff, locked_trace(100), locked_trace(800), "--section", "waits")
    assert {(row["comm"], row["wait"]): row["after"] - row["before"] for row in found
            if row["measure"] == "total"} == {("db", "file_lock"): 700 * MS,
                                              ("backup", "sleep"): 700 * MS}


def test_time_outside_any_call_is_not_called_little(diff):
    def run(length):
        return Trace().call(0, 10, "read").call(length, 10, "write")

    assert diff(run(100 * MS), run(2000 * MS)).lines[0].startswith(
        "The length went from 100ms to 2.00s")


def test_names_that_are_made_up_for_each_run_are_paired(diff):
    big = 8 << 20
    before = files({"/proc/12/stat": big, "/tmp/ccAAAAAA.s": big, "/tmp/tmp.Xq81zz/out": big,
                    "/data/j (deleted)": big, "pipe:[77]": big, "/data/old": big})
    after = files({"/proc/3456/stat": big, "/tmp/ccBBBBBB.s": 3 * big, "/tmp/tmp.Ab34cd/out": big,
                   "/data/j": big, "pipe:[99]": big, "/data/export": big})
    assert {row["path"]: (row["before"], row["after"]) for row in rows(diff, before, after)
            if row["measure"] == "write_bytes"} == {
        "/tmp/*.s": (big, 3 * big), "/data/old": (big, 0), "/data/export": (0, big)}


def test_new_disk_errors_are_notable(diff):
    before, after = Trace(end=100 * MS), Trace(end=100 * MS)
    add_io(before, 1, MS, MS)
    add_io(after, 1, MS, MS, error=-5)
    assert diff(before, after).lines[0].endswith("errors 0 -> 1")


def test_what_one_trace_did_not_record_is_not_a_change(diff):
    result = diff(files({"/a": 1}), files({"/a": 1}).call(0, 900 * MS, "fsync"))
    assert "a.ktr has no rows of syscalls, so they are not compared" in result.stderr
    assert "fsync" not in result.stdout


def test_loss_and_damage_qualify_the_verdict(diff, ktrail):
    result = diff(service().lost(5 * MS, 12), service())
    assert result.lines[0].endswith("little changed, as far as the traces are whole")
    assert "12 events" in result.stdout and "12 events" in result.stderr
    data = service().to_bytes(per_chunk=50)
    (ktrail.dir / "a.ktr").write_bytes(data[:len(data) // 2])
    assert "as far as" in ktrail("diff", "a.ktr", "b.ktr", status=3).lines[0]


def test_filters_sections_and_csv(diff):
    before, after = service(), service(sync_ms=11)
    assert "nothing to compare" in diff(before, after, "--comm", "other").lines[0]
    table = diff(before, after, "--section", "files", "--format", "csv").csv()
    assert [(row["section"], row["path"], row["measure"]) for row in table] == [
        ("files", "/wal", "total")]


def test_names_stay_text(diff):
    name = f"/\x1b[2J{HOSTILE}"
    output = diff(files({name: 1}), files({name: 1 << 30})).stdout
    assert "\x1b" not in output and output.startswith(f"/\\x1b[2J{HOSTILE}: 1.07s more")


def test_wrong_usage(diff, ktrail):
    assert "needs two traces" in ktrail("diff", "a.ktr", status=2).stderr
    assert "only" in diff(Trace(), Trace(), "--section", "slowest", status=2).stderr
    assert "both the input and the output" in diff(Trace(), Trace(), "-o", "a.ktr", status=2).stderr
    assert "nonesuch" in ktrail("diff", "a.ktr", "nonesuch", status=1).stderr


@pytest.mark.kernels("dev")
def test_a_lost_transaction_shows_as_its_fdatasyncs(kernel, ktrail):
    kernel.sh("""
        seq -f 'insert into t values(%g);' 200 >inserts
        { echo 'create table t(i); begin;'; cat inserts; echo 'commit;'; } >fast.sql
        { echo 'create table t(i);'; cat inserts; } >slow.sql
        for run in fast slow; do
            ktrail record -e syscall -o $run.ktr -- sqlite3 $run.db ".read $run.sql"
        done""")
    found = ktrail.rows("diff", "fast.ktr", "slow.ktr")
    calls = {row["syscall"]: (row["before"], row["after"]) for row in found
             if row["measure"] == "calls" and row["notable"] and "syscall" in row}
    assert calls["fdatasync"] == (8, 804)


def test_the_group_wait_selects_in_both_traces(diff):
    pair = service(), service(sync_ms=9)
    assert rows(diff, *pair, "-e", "wait") == rows(diff, *pair) != []
