"""Captures by blktrace, against their workloads, /proc/diskstats, blkparse and btt."""

import pytest
from blktrace_files import SAMPLES, blkparse, blkparse_folder, btt
from public_samples import public_sample

NAMES = ["merge", "split", "flush", "stack", "requeue", "mixed"]


def counts(ktrail, name):
    """(count, bytes) by device, action and op."""
    sums = {}
    for row in ktrail.rows("io", "count", SAMPLES / name):
        key = row["device"], row["action"], row["op"]
        count, size = sums.get(key, (0, 0))
        sums[key] = count + row["count"], size + row["bytes"]
    return sums


def ios(ktrail, name):
    return [row["fields"] for row in ktrail.rows("report", "-e", "ios", SAMPLES / name)]


def stages(ktrail, source):
    return {row["stage"]: row for row in ktrail.rows("io", "latency", source)}


@pytest.mark.parametrize("name", NAMES)
def test_nothing_stays_unmatched(ktrail, name):
    assert ktrail("io", "latency", SAMPLES / name).stderr == ""
    assert all(row["q2c"] > 0 and row["error"] == 0 for row in ios(ktrail, name))


def test_merge(ktrail):
    sums = counts(ktrail, "merge")
    assert sums["254,0", "queue", "write"] == (1024, 4_194_304)
    assert sums["254,0", "backmerge", "write"][0] == 1019
    assert sums["254,0", "complete", "write"] == (5, 4_194_304)
    assert sums["254,0", "issue", "flush"] == (1, 0)
    assert not any(op == "read" for _, _, op in sums)


def test_split_ios_end_with_their_last_piece(ktrail):
    assert counts(ktrail, "split")["254,0", "complete", "read"] == (256, 16_777_216)
    queued, ended = {}, {}
    for words in map(str.split, blkparse_folder(SAMPLES / "split")):
        if words[5] in "QC":
            times = queued if words[5] == "Q" else ended
            times[int(words[7]) // 2048] = int(words[3].replace(".", ""))
    assert [(row["bytes"], row["q2c"]) for row in ios(ktrail, "split")] == \
        [(1 << 20, ended[number] - queued[number]) for number in range(16)]
    assert stages(ktrail, SAMPLES / "split")["d2c"]["count"] == 256


def test_flush(ktrail):
    sums = counts(ktrail, "flush")
    assert sums["254,0", "queue", "write"] == sums["254,0", "complete", "write"] == (50, 204_800)
    assert sums["254,0", "queue", "flush"] == (50, 0)
    assert sums["254,0", "issue", "flush"] == sums["254,0", "complete", "flush"] == (70, 0)
    assert not any(op == "read" for _, _, op in sums)
    # blkparse has its queue at 1.524122802, and the end of its sequence at 1.524925024.
    assert [row["q2c"] for row in ios(ktrail, "flush") if row["sector"] == 8032] == [802_222]


def test_stack(ktrail):
    sums = counts(ktrail, "stack")
    for device in ("253,0", "254,16"):
        assert sums[device, "complete", "write"] == (100, 1_638_400)
        assert sums[device, "complete", "read"] == (50, 3_276_800)
    rows = {row["id"]: row for row in ios(ktrail, "stack")}
    chains = [(rows[row["parent"]], row) for row in rows.values() if row["parent"]]
    assert len({upper["id"] for upper, _ in chains}) == 150 == len(rows) / 2
    for upper, lower in chains:
        assert (upper["device"], lower["device"]) == ("253,0", "254,16")
        assert lower["sector"] == upper["sector"] + 10_240
        assert upper["q2d"] is None and upper["d2c"] is None
        assert (upper["slow_time"], upper["slow_device"]) == \
            max((lower["q2c"], "254,16"), (upper["q2c"] - lower["q2c"], "253,0"))


def test_requeue(ktrail):
    sums = counts(ktrail, "requeue")
    assert sums["8,0", "complete", "read"] == (100, 409_600)
    assert (sums["8,0", "issue", "read"][0], sums["8,0", "requeue", "read"][0]) == (111, 77)
    requests = ktrail.rows("report", "-e", "requests", SAMPLES / "requeue")
    assert (len(requests), sum(row["fields"]["requeues"] for row in requests)) == (100, 77)


def test_mixed(ktrail):
    sums = counts(ktrail, "mixed")
    assert [sums["254,0", "complete", op] for op in ("read", "write", "discard")] == \
        [(862, 10_870_784), (638, 8_208_384), (100, 6_553_600)]
    top, = ktrail.rows("io", "top", SAMPLES / "mixed")
    assert (top["comm"], top["read_bytes"], top["write_bytes"]) == ("fio", 10_870_784, 8_208_384)


@pytest.mark.may_skip
def test_a_public_capture_under_the_wrong_cpus_name(ktrail):
    """It belongs to github.com/takeoverjp/blktrace_viewer, so it is not in this repository."""
    path = public_sample("blktrace_viewer/sample.blktrace.0")
    assert ktrail.row("info", path)["events"] == 6741
    q2c = stages(ktrail, path)["q2c"]
    assert (q2c["count"], q2c["mean"]) == (963, 56_609)


@pytest.mark.parametrize("name, compared", [
    ("mixed", "q2q q2g g2i i2d d2c q2c"), ("requeue", "q2q q2g d2c q2c"), ("merge", "q2m m2d")])
def test_stages_equal_btts_where_it_is_right(ktrail, name, compared):
    blkparse_folder(SAMPLES / name, "-O", "-d", ktrail.dir / "merged")
    theirs, ours = btt("merged", ktrail.dir), stages(ktrail, SAMPLES / name)
    for stage in compared.split():
        assert [ours[stage][key] for key in ("min", "mean", "max", "count")] == \
            pytest.approx(theirs[stage], abs=1), stage


def test_percentiles_are_within_one_percent(ktrail):
    times = sorted(row["q2c"] for row in ios(ktrail, "mixed"))
    q2c = stages(ktrail, SAMPLES / "mixed")["q2c"]
    for percent in (50, 90, 99):
        assert q2c[f"p{percent}"] == pytest.approx(times[len(times) * percent // 100 - 1], rel=0.01)
    assert sum(bucket["count"] for bucket in q2c["histogram"]) == len(times)
    for bucket in q2c["histogram"]:
        assert bucket["count"] == sum(bucket["from"] <= time < bucket["below"] for time in times)


@pytest.mark.parametrize("name", NAMES)
def test_lines_equal_blkparses(ktrail, name):
    assert ktrail("export", "--to", "blkparse", SAMPLES / name).lines == \
        blkparse_folder(SAMPLES / name)


@pytest.mark.parametrize("name", NAMES)
def test_blkparse_reads_the_same_from_an_export_by_way_of_ktr(ktrail, name):
    ktrail("export", "--to", "ktr", "-o", "trace.ktr", SAMPLES / name)
    exported = ktrail("export", "--to", "blktrace").data
    assert blkparse("-i", "-", input=exported) == blkparse_folder(SAMPLES / name)


def test_btt_reads_an_export(ktrail):
    blkparse_folder(SAMPLES / "mixed", "-O", "-d", ktrail.dir / "theirs")
    ktrail("export", "--to", "blktrace", "-o", "ours", SAMPLES / "mixed")
    assert btt("ours", ktrail.dir) == btt("theirs", ktrail.dir) != {}


def test_an_export_named_as_cpu_0s_file_loses_no_event_in_blkparse(ktrail):
    result = ktrail("export", "--to", "blktrace", "-o", "x.blktrace.0", SAMPLES / "mixed")
    assert "CPU 0" in result.stderr
    assert [line.split()[3:] for line in blkparse_folder(ktrail.dir)] == \
        [line.split()[3:] for line in blkparse_folder(SAMPLES / "mixed")]


@pytest.mark.parametrize("command, lack", [
    ("top", "who dirtied"), ("files", "no files or paths"), ("reads", "no read calls")])
def test_a_report_says_what_blktrace_lacks(ktrail, command, lack):
    assert lack in ktrail("io", command, SAMPLES / "merge").stderr


def test_completions_are_selected_by_the_task_that_queued(ktrail):
    rows = ktrail.rows("io", "count", "--pid", "294", SAMPLES / "mixed")
    assert [(row["op"], row["count"]) for row in rows if row["action"] in ("issue", "complete")] \
        == [("discard", 100)] * 2


def test_a_device_is_selected_by_its_files_name(ktrail):
    rows = ktrail.rows("io", "latency", "-d", "dm-0", SAMPLES / "stack")
    assert [(row["device"], row["stage"]) for row in rows] == \
        [("253,0", "q2q"), ("253,0", "q2a"), ("253,0", "q2c")]


def test_text_has_kib_and_a_histogram(ktrail):
    assert "254,0 queue write WS 1,024 4,096".split() in \
        [line.split() for line in ktrail("io", "count", SAMPLES / "merge").lines]
    text = ktrail("io", "latency", SAMPLES / "flush").stdout
    assert "254,0 (vda): 50 writes (200KiB), 70 flushes" in text and "#" * 24 in text
