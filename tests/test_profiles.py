"""export --to folded and --to pprof, on planted times. pprof itself reads the latter."""

import re

import pytest
from harness import run
from ktr import Frame, Trace
from pictured import MS, locked_trace

FLOCK = "db;__do_sys_flock;locks_lock_inode_wait;schedule"


def folded(ktrail, trace, *args):
    trace.write(ktrail.dir / "trace.ktr", per_chunk=3)
    lines = ktrail("export", "--to", "folded", *args).lines
    weights = {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}
    assert len(weights) == len(lines)
    return weights


def pprof(ktrail, trace, *args):
    trace.write(ktrail.dir / "trace.ktr")
    ktrail("export", "--to", "pprof", "-o", "profile.pb.gz")
    tools = run(["go", "env", "GOTOOLDIR"]).stdout.strip()
    return run([f"{tools}/pprof", "-symbolize=none", *args, ktrail.dir / "profile.pb.gz"]).stdout


def calls_with_user_stacks():
    def stack(address):
        return [Frame("save", "/bin/db", "ab12", "save.c", address, address),
                Frame("main", "/bin/db", "ab12", "main.c", 9, 0x900)]

    trace = Trace()
    for time, duration, address in (0, 30 * MS, 41), (100 * MS, 10 * MS, 42):
        trace.add(time, "syscall.entry", syscall="fsync", comm="db", user_stack=stack(address))
        trace.add(time + duration, "syscall.return", syscall="fsync", ret=0)
    return trace.call(200 * MS, 5 * MS, "read")


def test_time_off_the_cpu(ktrail):
    assert folded(ktrail, locked_trace()) == {
        FLOCK: 601 * MS, "db;[runnable]": 10 * MS, "backup;nanosleep;[sleep]": 600 * MS}


def test_a_window_takes_its_part_of_each_wait(ktrail):
    assert folded(ktrail, locked_trace(), "--since", "650ms", "--until", "705ms", "-p", "7") == {
        FLOCK: 51 * MS, "db;[runnable]": 4 * MS}


def test_without_scheduling_it_is_the_time_in_calls(ktrail):
    assert folded(ktrail, calls_with_user_stacks()) == {
        "db;main;save;fsync": 40 * MS, "db;read": 5 * MS}
    assert "45.0ms in system calls" in ktrail("export", "--to", "folded").stderr


def test_kernel_functions_weigh_their_own_time(ktrail):
    trace = Trace().call(0, 2000, "read")
    for begin, end, name in [(1, 801, "vfs_read"), (100, 500, "ext4_read"), (600, 700, "copy")]:
        trace.add(begin, "func.entry", function=name).add(end, "func.return", function=name)
    assert folded(ktrail, trace) == {
        "test;vfs_read": 300, "test;vfs_read;ext4_read": 400, "test;vfs_read;copy": 100}


def test_a_name_cannot_break_a_line(ktrail):
    assert folded(ktrail, Trace().call(0, 7, "read", comm="a;b 1\nc")) == {r"a:b 1\nc;read": 7}


@pytest.mark.parametrize("form", ["folded", "pprof"])
def test_a_trace_without_times_is_refused(ktrail, form):
    Trace().add(0, "page.fault", stack=["a"]).write(ktrail.dir / "trace.ktr")
    result = ktrail("export", "--to", form, "-o", "out", status=1)
    assert "has a time to weigh" in result.stderr and not (ktrail.dir / "out").exists()


def test_pprof_reads_the_waits(ktrail):
    shown = pprof(ktrail, locked_trace(), "-top", "-unit=ms")
    assert "Type: off_cpu" in shown and "Duration: 1s, Total samples = 1211ms" in shown
    rows = re.findall(r"^ *(\d+)(?:ms)? +\S+ +\S+ +(\d+)ms +\S+ +(\S+)$", shown, re.M)
    assert {name: (int(own), int(total)) for own, total, name in rows} == {
        "schedule": (601, 601), "locks_lock_inode_wait": (0, 601), "__do_sys_flock": (0, 601),
        "db": (0, 611), "[runnable]": (10, 10), "[sleep]": (600, 600), "nanosleep": (0, 600),
        "backup": (0, 600)}


def test_pprof_gets_lines_and_build_ids(ktrail):
    raw = pprof(ktrail, calls_with_user_stacks().lost(300 * MS, 4), "-raw")
    assert "syscall_time/nanoseconds" in raw and "4 events lost" in raw
    assert re.search(r"0x29 M=1 save save.c:41", raw) and re.search(r"0x2a M=1 save save.c:42", raw)
    assert re.search(r"^1: .* /bin/db ab12", raw, re.M)


@pytest.mark.kernels("dev")
def test_a_live_sleep(kernel):
    lines = kernel.sh("ktrail export --to folded -e wait -- sleep 0.2").stdout.splitlines()
    asleep = [int(line.split()[-1]) for line in lines if re.match("sleep;.*nanosleep", line)]
    assert sum(asleep) >= 190 * MS
