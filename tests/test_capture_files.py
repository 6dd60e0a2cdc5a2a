"""The file.* events of tests/programs/file_calls.c."""

import os

import pytest
from captured import events, pick, where


@pytest.fixture(scope="module")
def trace(module_kernel):
    """The folder is a bind mount of part of one mount, on top of another."""
    module_kernel.sh("""
        mkdir outer hidden
        unshare --mount bash -ec '
            mount -t tmpfs tmpfs outer; mount -t tmpfs tmpfs hidden
            mkdir -p "outer/a folder" hidden/deep/er
            mount --bind hidden/deep/er "outer/a folder"
            echo 0123456789 >outer/early
            exec 9<outer/early; read -N 2 -u 9
            ktrail record -e file -- file_calls "outer/a folder"
            stat -c %i "outer/a folder/sub/moved" >inode'
    """)
    rows = events(module_kernel, "trace.ktr", "-e", "file")
    for row in rows:
        assert row["path"].startswith("/") and row["duration"] > 0
        row["path"] = row["path"].replace(f"{module_kernel.dir}/outer", "~")
    return rows[rows.index(where(rows, path="~/a folder/data")[0]):]


def test_each_way_to_read_and_write_has_its_offset_and_count(trace, module_kernel):
    rows = where(trace, path="~/a folder/data")
    assert pick(rows, "event", "offset", "count", "ret") == [
        ("file.open", None, None, rows[0]["fd"]),
        ("file.write", 0, 100, 100), ("file.write", 200, 50, 50), ("file.write", 100, 30, 30),
        ("file.write", 300, 30, 30), ("file.write", 130, 30, 30), ("file.write", 330, 30, 30),
        ("file.sync", None, None, 0), ("file.sync", None, None, 0),
        ("file.read", 160, 40, 40), ("file.read", 300, 1000, 60), ("file.read", 200, 30, 30),
        ("file.read", 5, 30, 30),
        ("file.open", None, None, rows[0]["fd"] + 1),
        ("file.write", 360, 7, 7), ("file.read", 367, 1, -9)]
    assert {row["inode"] for row in rows} == {int((module_kernel.dir / "inode").read_text())}
    assert int(rows[0]["flags"], 16) == os.O_RDWR | os.O_CREAT


def test_the_path_follows_a_rename_of_the_file_or_its_folder(trace):
    reads = [row for row in where(trace, event="file.read") if row["path"].endswith("moved")]
    assert pick(reads, "path", "ret") == [
        ("~/a folder/sub/moved", 1), ("~/a folder/renamed/moved", 2)]


def test_a_failed_open_has_an_absolute_path(trace):
    failed = [row for row in where(trace, event="file.open") if row["ret"] < 0]
    assert pick(failed, "path", "ret") == [
        ("~/a folder/missing", -2), ("~/a folder/sub/missing", -2), ("~/a folder/sub", -21),
        ("/missing/absolute", -2)]


def test_a_file_opened_before_the_trace_has_its_path_and_a_pipe_is_no_file(trace):
    assert pick(trace[-2:], "event", "path", "offset") == [
        ("file.open", "/missing/absolute", None), ("file.read", "~/early", 2)]
