"""record --ring and --rotate, on a workload whose every call can be told from the others."""

import pytest

CALLS = 100_000
ON = pytest.mark.kernels("dev")


def numbered_reads(ktrail, *files):
    """The first and last byte read from the file `numbered`, which must be one unbroken run."""
    (ktrail.dir / "run.lua").write_text("""
        local first, last
        ktrail.on("file.read", function(e)
          if e.count ~= 1 or e.ret ~= 1 then return end
          assert(e.comm == "noisy_reads" and e.path:match("/numbered$"), tostring(e))
          assert(not last or e.offset == last + 1, tostring(e))
          assert(e.time >= ktrail.info().start, tostring(e))
          first, last = first or e.offset, e.offset
        end)
        ktrail.on("end", function() print(first, last) end)""")
    info = ktrail.row("info", *files)
    assert info["complete"] and info["lost"] == 0
    return tuple(map(int, ktrail("script", "run.lua", *files).stdout.split()))


def reads(first, count):
    return f"noisy_reads numbered {first} {count}"


@pytest.fixture
def numbered(kernel):
    (kernel.dir / "numbered").write_bytes(bytes(CALLS))


# The buffer holds all that the workload does, so that a busy machine loses nothing.
RECORD = "$KTRAIL_RELEASE record -e file.read,syscall.entry --buffer 128M"


@ON
def test_ring_keeps_the_end_with_names_and_paths(kernel, ktrail, numbered):
    said = kernel.sh(f"{RECORD} --ring 1M -- {reads(0, CALLS)}").stderr
    first, last = numbered_reads(ktrail, "trace.ktr")
    info = ktrail.row("info")
    assert 0 < first < last == CALLS - 1
    assert not info["counts"].get("process.exec")
    assert (ktrail.dir / "trace.ktr").stat().st_size <= 2**20 + 2**14
    assert f"the last {info['events']:,} kept" in said


@ON
def test_ring_says_from_when_every_cpu_is_covered(kernel, ktrail, numbered):
    """One process is busy and one slow: a buffer for each CPU would keep all of the slow one."""
    kernel.sh(f"""
        {RECORD} -e signal.send --ring 1M -- bash -c '
            (while [ ! -e done ]; do date +%s%N >>sent; kill -WINCH $BASHPID; sleep 0.005; done) &
            {reads(0, CALLS)}; : >done; wait'
    """)
    info = ktrail.row("info")
    sent = [int(line) for line in (kernel.dir / "sent").read_text().split()]
    kept = ktrail.rows("report", "--where", "signal == SIGWINCH")
    # Each signal follows its time stamp, so one may straddle the start.
    assert len(kept) - sum(time >= info["wall_start"] for time in sent) in (0, 1)
    assert sent[0] < info["wall_start"] and all(row["time"] >= info["start"] for row in kept)


@pytest.mark.kernels("dev", "6.1")
def test_sigusr1_writes_the_ring_and_recording_goes_on(kernel, ktrail, numbered):
    def snapshot(number):
        return f"sleep 0.1; kill -USR1 $PPID; until [ -e trace.ktr.{number} ]; do sleep 0.02; done"

    kernel.sh(f"""ktrail record -e file.read --ring 1M -- sh -c '
        {reads(0, 100)}; {snapshot(1)}; {reads(100, 100)}; {snapshot(2)}; {reads(200, 100)}'""")
    for name, last in ("trace.ktr.1", 99), ("trace.ktr.2", 199), ("trace.ktr", 299):
        assert numbered_reads(ktrail, name) == (0, last)


@ON
def test_ring_memory_is_flat(kernel, ktrail):
    peaks = [int(kernel.sh(f"""
        $KTRAIL_RELEASE record -e syscall --buffer 2M --ring 1M -- \\
            sh -c 'noisy_reads /dev/zero 0 {calls}; sleep 0.1; grep VmHWM /proc/$PPID/status'
    """).stdout.split()[1]) for calls in (60_000, 600_000)]
    assert peaks[1] < peaks[0] + 3072


@ON
def test_rotate_keeps_the_newest_files_and_each_stands_alone(kernel, ktrail, numbered):
    kernel.sh(f"mkdir parts; {RECORD} --rotate 256K --keep 3 -o parts/t.ktr -- {reads(0, CALLS)}")
    parts = sorted((ktrail.dir / "parts").iterdir())
    numbers = [int(part.suffix[1:]) for part in parts]
    assert numbers[0] > 1 and numbers == list(range(numbers[0], numbers[0] + 3))
    assert all(part.stat().st_size < 2**20 for part in parts)
    (first, end), (middle, _) = (numbered_reads(ktrail, part) for part in parts[:2])
    assert 0 < first and middle == end + 1
    assert numbered_reads(ktrail, "parts") == (first, CALLS - 1)
    assert numbered_reads(ktrail, *parts[::-1]) == (first, CALLS - 1)


@pytest.mark.parametrize("arguments, said", [
    ("--ring 1M --rotate 1M", "together"), ("--keep 2", "--rotate"), ("--ring 1K", "1.00MiB"),
    ("--ring 1M -o -", "a file"), ("--ring 100000G", "memory")])
def test_wrong_usage(ktrail, arguments, said):
    assert said in ktrail("record", *arguments.split(), "--", "true", status=2).stderr
