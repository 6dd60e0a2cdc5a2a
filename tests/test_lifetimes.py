"""Readers that run for ever free dead tasks and names, and still name everything rightly."""

import json

import pytest

import ktr
from harness import run

COUNT = 40_000  # enough for several sweeps


def short_lives(count):
    """Task 1 is in one call throughout. Each other task reads a file of its own, and exits."""
    trace = ktr.Trace()
    trace.add(0, "syscall.entry", syscall="flock", arg0=3, arg1=2, tid=1, comm="patient")
    for number in range(2, count):
        who = {"tid": number, "comm": f"task{number}"}
        trace.call(10 * number, 5, "read", **who)
        trace.add(10 * number + 5, "file.read", path=f"/srv/{number:0100}", ret=number, **who)
        trace.add(10 * number + 6, "process.exit", code=0, **who)
    return trace.add(10 * count, "syscall.return", syscall="flock", ret=0, tid=1)


@pytest.fixture(scope="module")
def traces(module_path):
    return [short_lives(count).write(module_path / f"{count}.ktr", per_chunk=1000)
            for count in (COUNT // 4, COUNT)]


def test_report_and_its_filters_outlast_the_ids(traces, ktrail):
    rows = ktrail.rows("report", traces[1], "-e", "file.read", "--comm", "task*7",
                       "--where", 'path ~ "*[05]?"')
    assert [(row["comm"], row["fields"]["path"]) for row in rows] == [
        (f"task{number}", f"/srv/{number:0100}") for number in range(7, COUNT, 50)]


def test_a_script_sees_each_name(traces, ktrail):
    (ktrail.dir / "s.lua").write_text("""
        local good = 0
        ktrail.on("file.read", function(e)
            if e.comm == "task" .. e.tid and tonumber(e.path:sub(6)) == e.tid then
                good = good + 1
            end
        end)
        ktrail.on("end", function() print(good) end)""")
    assert ktrail("script", "s.lua", traces[1], "--save", "saved.ktr").lines == [str(COUNT - 2)]
    assert ktrail("report", "saved.ktr").stdout == ktrail("report", traces[1]).stdout


def test_watch_keeps_its_history_and_an_open_call(traces, ktrail):
    hit = ktrail.row("watch", traces[1], "--when", "syscalls.syscall == flock", "-e", "file",
                     "--last", "5000")
    assert (hit["cause"]["comm"], hit["cause"]["fields"]["args"]) == ("patient", "3, LOCK_EX")
    assert [(event["comm"], event["fields"]["path"]) for event in hit["events"]] == [
        (f"task{number}", f"/srv/{number:0100}") for number in range(COUNT - 5000, COUNT)]


@pytest.mark.kernels("dev")
def test_live_intervals_name_each_task(kernel, ktrail):
    kernel.sh("ktrail summary --section tasks --interval 50ms --format json -o tasks.json"
              " --buffer 128M -- short_lives 15000")
    rows = [json.loads(line) for line in (ktrail.dir / "tasks.json").read_text().splitlines()]
    names = {row["task"]: row["comm"] for row in rows if row["tid"] != row["pid"]}
    assert [names[task] for task in sorted(names)] == [f"t{number}" for number in range(15000)]


@pytest.mark.parametrize("command", [
    ["watch", "--when", 'file.read.path == "/none"'], ["script", "s.lua"],
    ["report", "-e", "syscalls,ios"]], ids=lambda command: command[0])
def test_memory_does_not_grow(traces, ktrail, command):
    (ktrail.dir / "s.lua").write_text('ktrail.on("file", function(e) local _ = e.path end)')

    def peak_kib(trace):
        run(["/usr/bin/time", "-q", "-f", "%M", "-o", ktrail.dir / "peak", ktrail.release.path,
             *command, trace, "-o", "/dev/null"], cwd=ktrail.dir, status=(0, 4))
        return int((ktrail.dir / "peak").read_text())

    # Without sweeps, the larger trace takes 12 MiB more.
    assert peak_kib(traces[1]) < peak_kib(traces[0]) + 3 * 1024
