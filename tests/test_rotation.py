"""Rotation by time and under a budget, restarts, full disks, and folders of parts as one trace."""

import fcntl
import gzip
import struct

import ktr
import pytest
from slow_disk import Disk, MS, SECOND

WALL = 1_772_334_000 * SECOND  # 2026-03-01 03:00:00 UTC
UTC = {"TZ": "UTC0"}
ON = pytest.mark.kernels("dev")


def part(folder, number, run, start, wall, sequence=0, **options):
    """Ten seconds, with a call each second whose `ret` counts the seconds since WALL."""
    trace = Disk(start=start * SECOND, end=(start + 10) * SECOND, wall_start=WALL + wall * SECOND,
                 id=bytes([run]) * 16, first_sequence=sequence, **options)
    for n in range(10):
        trace.call((start + n) * SECOND + MS, MS, "read", ret=wall + n, comm=f"run{run}")
    trace.io((start + 5) * SECOND, 8)
    folder.mkdir(exist_ok=True)
    return trace.write(folder / f"db.ktr.{number:06}", per_chunk=5)


@pytest.fixture(params=["restart", "reboot"])
def folder(ktrail, request):
    """Two parts, 40 seconds of nothing, and two more."""
    path, later = ktrail.dir / "traces", 1060 if request.param == "restart" else 7
    part(path, 1, 1, 1000, 0)
    part(path, 2, 1, 1010, 10, sequence=5)
    part(path, 3, 2, later, 60)
    part(path, 4, 2, later + 10, 70, sequence=5)
    return path


def seconds(ktrail, *args, status=0):
    result = ktrail("report", "-e", "syscalls", "--format", "json", *args, env=UTC, status=status)
    return [row["fields"]["ret"] for row in result.rows()], result.stderr


def test_parts_of_two_runs_are_one_trace_with_a_gap(ktrail, folder):
    found, said = seconds(ktrail, folder)
    assert found == [*range(20), *range(60, 80)]
    assert "from 2026-03-01 03:00:20 +0000 to 2026-03-01 03:01:00 +0000 (40.0s)" in said
    assert seconds(ktrail, folder / "db.ktr")[0] == found
    info = ktrail.row("info", folder)
    assert (info["end"] - info["start"], info["gaps"], info["complete"]) == (80 * SECOND, 1, True)
    gap, = ktrail.rows("report", folder, "-e", "trace.lost")
    assert (gap["fields"]["source"], gap["fields"]["since"], gap["time"]) == (
        "restart", 1020 * SECOND, 1060 * SECOND)


def test_a_window_in_a_later_run(ktrail, folder):
    assert seconds(ktrail, folder, "--since", "03:01:08", "--until", "03:01:12") == (
        [68, 69, 70, 71], "")
    assert seconds(ktrail, folder, "--since", "68s", "--until", "70s") == ([68, 69], "")
    assert seconds(ktrail, folder, "--until", "03:00:02") == ([0, 1], "")
    found, said = seconds(ktrail, folder, "--since", "03:00:30", "--until", "03:00:40")
    assert not found and "restarted" in said


def test_each_run_has_its_own_tasks(ktrail, folder):
    rows = ktrail.rows("sql", "-i", folder, "select task, count(*) n from syscalls group by 1")
    assert rows == [{"task": 100, "n": 20}, {"task": 10**12 + 100, "n": 20}]
    owners = [row["task"] for row in ktrail.rows("report", folder, "-e", "ios")]
    assert owners == [42, 42, 10**12 + 42, 10**12 + 42]


def test_a_clock_that_was_set_back_keeps_the_runs_in_order(ktrail):
    part(ktrail.dir / "t", 1, 1, 1000, 100)
    part(ktrail.dir / "t", 2, 2, 5, 0)
    found, said = seconds(ktrail, "t")
    assert found == [*range(100, 110), *range(10)] and "late" not in said


def test_parts_that_were_compressed(ktrail, folder):
    for path in sorted(folder.iterdir())[:3]:
        path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert seconds(ktrail, folder, "--since", "18s", "--until", "62s")[0] == [18, 19, 60, 61]


def test_other_hosts_and_other_names_are_refused(ktrail):
    part(ktrail.dir / "t", 1, 1, 0, 0)
    second = part(ktrail.dir / "t", 2, 2, 20, 20, host="elsewhere")
    assert "different recordings" in ktrail("info", "t", status=1).stderr
    part(ktrail.dir / "t", 2, 2, 20, 20)
    second.rename(second.with_name("web.ktr.000002"))
    assert "different recordings" in ktrail("info", "t", status=1).stderr


def cut_end(path):
    """Leaves three chunks and a bit of the fourth."""
    data = path.read_bytes()
    path.write_bytes(data[:[at for at, kind, _ in ktr.chunks(data) if kind == b"EVTS"][3] + 30])


def test_damage_counts_only_where_the_window_touches_it(ktrail, folder):
    cut_end(folder / "db.ktr.000002")
    assert "000002" in seconds(ktrail, folder, status=3)[1]
    assert "000002" in seconds(ktrail, folder, "--since", "18s", "--until", "19s", status=3)[1]
    assert seconds(ktrail, folder, "--since", "78s") == ([78, 79], "")
    assert seconds(ktrail, folder, "--until", "2s") == ([0, 1], "")


def test_a_missing_part_is_told_where_the_window_touches_it(ktrail):
    part(ktrail.dir / "t", 1, 1, 0, 0)
    part(ktrail.dir / "t", 3, 1, 20, 20, sequence=10)
    assert "missing" in seconds(ktrail, "t", "--since", "12s", "--until", "13s", status=3)[1]
    assert seconds(ktrail, "t", "--since", "28s") == ([28, 29], "")


def test_a_part_that_is_being_written_is_no_damage(ktrail, folder):
    last = folder / "db.ktr.000004"
    cut_end(last)
    with open(last, "ab") as file:
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))
        found, said = seconds(ktrail, folder, "--since", "03:01:12")
        assert found == [72, 73, 74] and "still being recorded" in said
        assert ktrail.row("info", folder)["growing"]
        assert ktrail.row("sql", "-i", folder, "--since", "03:01:09", "--until", "03:01:12",
                          "select sum(ret) n from syscalls") == {"n": 69 + 70 + 71}
    assert "cut short" in seconds(ktrail, folder, status=3)[1]


def numbers(folder):
    return sorted(int(path.suffix[1:]) for path in folder.iterdir())


@ON
def test_rotation_by_time(kernel, ktrail):
    kernel.sh("""mkdir t; ktrail record -e process --rotate 300ms -o t/db.ktr -- sh -c '
                     until [ -e t/db.ktr.000003 ]; do sleep 0.05; done'""")
    infos = [ktrail.row("info", path) for path in sorted((ktrail.dir / "t").iterdir())]
    assert all(info["complete"] for info in infos)
    for before, info in zip(infos, infos[1:]):
        assert before["start"] < before["end"] == info["start"]
        assert (info["start"] - infos[0]["start"]) % (300 * MS) == 0


@ON
def test_a_restart_goes_on_numbering_and_keeps_to_the_limit(kernel, ktrail):
    kernel.sh("""mkdir t; for n in 1 2 3 4; do
        ktrail record -e wait --rotate 1M --keep 2 -o t/db.ktr -- sh -c "exit $n" || :
    done""")
    assert numbers(ktrail.dir / "t") == [3, 4]
    result = ktrail("report", "t", "-e", "process.exit", "--format", "json")
    assert [row["fields"]["code"] for row in result.rows()] == [3, 4]
    assert "restarted" in result.stderr
    explained = {row["pid"] for row in ktrail.rows("why", "t")}
    assert explained >= {row["pid"] for row in result.rows()}


NOISY = "$KTRAIL_RELEASE record -e file.read,syscall.entry --buffer 128M"


@ON
def test_the_parts_stay_within_a_budget(kernel, ktrail):
    (kernel.dir / "numbered").write_bytes(bytes(50_000))
    kernel.sh(f"""mkdir t
        {NOISY} --rotate 1h --keep 512K -o t/db.ktr -- noisy_reads numbered 0 50000""")
    sizes = [path.stat().st_size for path in (ktrail.dir / "t").iterdir()]
    assert 256 << 10 < sum(sizes) <= 512 << 10 and numbers(ktrail.dir / "t")[0] > 1
    assert ktrail.row("info", "t")["complete"]


@ON
@pytest.mark.parametrize("rotate, name", [("", "t.ktr"), ("--rotate 1h", "t.ktr.000001")])
def test_a_second_writer_is_refused(kernel, ktrail, rotate, name):
    said = kernel.sh(f"""
        ktrail record -e process -o other.ktr -- true
        mkfifo go
        ktrail record -e process {rotate} -o t.ktr -- sh -c 'read line <go' &
        until [ -s {name} ]; do sleep 0.05; done
        ktrail record {rotate} -o t.ktr -- touch ran || echo "record $?"
        ktrail export --to ktr -o {name} other.ktr || echo "export $?"
        ktrail info --format csv t.ktr >/dev/null || echo "info $?"
        echo >go; wait $!""")
    assert said.lines == ["record 125", "export 1"] + ["info 3"] * (not rotate)
    assert said.stderr.count("another ktrail is recording") == 2
    assert "read line" in ktrail.row("info", name)["command"] and not (ktrail.dir / "ran").exists()


@ON
def test_a_full_disk_costs_a_counted_gap_and_no_more(kernel, ktrail):
    (kernel.dir / "numbered").write_bytes(bytes(30_000))
    kernel.sh(f"""
        mkdir small; mount -t tmpfs -o size=8M none small
        await() {{ until grep -q "$1" said; do sleep 0.05; done; }}
        mkfifo go
        {NOISY} --rotate 256K -o small/db.ktr 2>said -- sh -c '
            read line <go; noisy_reads numbered 0 20000
            read line <go; noisy_reads numbered 20000 10000' &
        until [ -s small/db.ktr.000001 ]; do sleep 0.05; done
        cat /dev/zero >small/filler || :
        echo >go; await "events are dropped"
        rm small/filler; await "room again"
        echo >go; wait $!
        cp -r small t""")
    assert all(ktrail.row("info", path)["complete"] for path in (ktrail.dir / "t").iterdir())
    gaps = ktrail.rows("report", "t", "-e", "trace.lost")
    assert {gap["fields"]["source"] for gap in gaps} == {"disk"}
    lost = sum(gap["fields"]["count"] for gap in gaps)
    reads = ktrail.row("sql", "-i", "t", """select count(*) n, sum(offset >= 20000) later
                                            from file_read where path like '%/numbered'""")
    # Each read makes three events, and the rest of the workload has fewer than 1,000.
    assert reads["later"] == 10_000 and -3 <= lost - 3 * (30_000 - reads["n"]) < 1000
    assert f"{lost:,} lost" in (ktrail.dir / "said").read_text()


@ON
def test_old_parts_give_way_on_a_small_disk(kernel, ktrail):
    (kernel.dir / "numbered").write_bytes(bytes(50_000))
    kernel.sh(f"""
        mkdir small; mount -t tmpfs -o size=768K none small
        {NOISY} --rotate 128K --keep 1000 -o small/db.ktr -- noisy_reads numbered 0 50000
        cp -r small t""")
    info = ktrail.row("info", "t")
    assert info["complete"] and info["wrapped"] and not info["gaps"]
    assert ktrail.row("sql", "-i", "t", "select max(offset) n from file_read") == {"n": 49_999}


@pytest.mark.parametrize("arguments, said", [
    ("--rotate soon", "a size like 64M, or a time like 1h"), ("--rotate 1h --keep 1K", "at least"),
    ("--rotate 1h --keep many", "a number of parts, or a size"), ("--keep 1G", "needs --rotate"),
    ("--rotate 1us", "at least")])
def test_wrong_usage(ktrail, arguments, said):
    assert said in ktrail("record", *arguments.split(), "--", "true", status=2).stderr
