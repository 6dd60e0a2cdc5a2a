"""ktrail now, on tests/programs/stuck.c, whose threads are named for what they wait for."""

import json
import re

import pytest

pytestmark = pytest.mark.slow("6.1")

# Waits until every thread is in its last wait: the barrier is a futex too, so it takes two looks.
SETTLE = """
    settle() {
        until [ "$(cat /proc/$1/task/*/syscall)" = "${seen-}" ] && ! grep -q running <<<"$seen"; do
            seen=$(cat /proc/$1/task/*/syscall)
            sleep 0.3
        done
        unset seen
    }
    switches() { grep -h ctxt_switches /proc/$1/task/*/status; }
"""


def rows_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def stuck(module_kernel):
    module_kernel.sh(SETTLE + """
        out=$PWD
        cd $(mktemp -d)
        trap 'rm -r $PWD' EXIT
        pwd -P >$out/folder
        mkfifo ready
        stuck >ready &
        head -1 ready >$out/facts
        settle $!
        switches $! >$out/before
        ktrail now -p $! --format json >$out/now.json
        ktrail now -p $! --descendants --format json >$out/family.json
        ktrail now -p $! >$out/now.txt
        switches $! >$out/after""")
    return module_kernel.dir


@pytest.fixture(scope="module")
def threads(stuck):
    return {row["comm"]: row for row in rows_in(stuck / "family.json")}


@pytest.mark.parametrize("waiter, holder", [
    ("ab", "ba"), ("ba", "ab"), ("behind", "ab"), ("timed-ab", "timed-ba"), ("pi", "holder"),
    ("robust", "holder"), ("reader", "holder"), ("stuck", "has-flock"), ("posix", "has-posix"),
    ("ofd", "has-ofd")])
def test_the_holder_of_each_kind_of_lock(threads, waiter, holder):
    row = threads[waiter]
    assert (row["holder_tid"], row["holder_comm"]) == (threads[holder]["tid"], holder)
    assert row["wait"] == ("file_lock" if holder.startswith("has-") else "futex")


def test_no_holder_is_made_up(threads):
    for name in "own-futex", "joiner", "fifo", "pipe", "tcp", "holder":
        assert threads[name]["holder_tid"] is None, name
    assert threads["orphaned"]["holder_comm"] is None
    assert threads["joiner"]["object"] == f"thread {threads['holder']['tid']}"


def test_only_a_cycle_without_a_time_out_is_a_deadlock(stuck, threads):
    assert {name for name, row in threads.items() if row["deadlock"]} == {"ab", "ba"}
    text = (stuck / "now.txt").read_text()
    assert text.count("deadlock:") == 1 and "has exited, or held it when" in text


def test_calls_and_objects(stuck, threads):
    folder = (stuck / "folder").read_text().strip()
    port, mutex = (stuck / "facts").read_text().split()
    found = {name: (row["syscall"], row["wait"], row["object"]) for name, row in threads.items()}
    assert found["stuck"] == ("flock", "file_lock", f"{folder}/whole")
    assert found["fifo"] == ("openat", "pipe", f"{folder}/fifo")
    assert found["ab"] == ("futex", "futex", mutex)
    assert found["tcp"] == ("recvfrom", "socket", f"127.0.0.1:{port}")
    assert found["pipe"][:2] == ("read", "pipe") and found["pipe"][2].startswith("pipe:[")
    assert found["unix"][1] == "poll"
    assert threads["fifo"]["args"] == f'AT_FDCWD<{folder}>, "fifo", O_RDONLY'
    assert any("pipe_read" in frame for frame in threads["pipe"]["stack"])
    assert {row["state"] for row in threads.values()} == {"blocked"}


def test_user_stacks_name_the_code_that_waits(threads):
    for name, functions in ("ab", ["pthread_mutex_lock", "play"]), ("stuck", ["flock", "main"]):
        stack = "\n".join(threads[name]["user_stack"])
        assert re.search(".*".join(functions), stack, re.S), stack


@pytest.mark.kernels("6.12")
def test_a_cgroup_and_all_below_it(kernel):
    kernel.sh("""
        root=$(mktemp -d)
        mount -t cgroup2 none $root
        mkdir -p $root/now.service/inner
        sleep 100 & first=$!
        sleep 100 & second=$!
        sleep 100 & outside=$!
        trap 'kill $first $second $outside; wait
              rmdir $root/now.service{/inner,}; umount $root' EXIT
        echo $first >$root/now.service/cgroup.procs
        echo $second >$root/now.service/inner/cgroup.procs
        echo $first $second >pids
        ktrail now --cgroup now --format json >now.json""")
    first, second = map(int, (kernel.dir / "pids").read_text().split())
    assert {row["pid"]: (row["cgroup"], row["container"])
            for row in rows_in(kernel.dir / "now.json")} == {
        first: ("/now.service", "now.service"), second: ("/now.service/inner", "now.service")}


def test_it_shows_one_process_and_wakes_nobody(stuck):
    assert len({row["pid"] for row in rows_in(stuck / "now.json")}) == 1
    assert (stuck / "before").read_text() == (stuck / "after").read_text()


@pytest.mark.slow("6.12")
def test_a_shell_that_waits_for_a_child_that_wants_its_lock(kernel):
    """The process that took the lock has gone, and left it with the descriptor."""
    kernel.sh(SETTLE + """
        lock=$(mktemp)
        trap 'rm $lock' EXIT
        bash -c "exec 9>$lock; flock 9; flock $lock true 9>&-; true" &
        shell=$!
        until grep -q -- "-> FLOCK.*:$(stat -c %i $lock) " /proc/locks; do sleep 0.1; done
        settle $shell
        ktrail now -p $shell --descendants --format json >cycle.json
        kill -STOP $shell
        until grep -q '^State:.T' /proc/$shell/status; do sleep 0.1; done
        settle $shell
        ktrail now -p $shell --format json >stopped.json""")
    shell, child = rows_in(kernel.dir / "cycle.json")
    assert (shell["wait"], child["holder_tid"]) == ("child", shell["pid"])
    assert shell["deadlock"] and child["deadlock"]
    stopped, = rows_in(kernel.dir / "stopped.json")
    assert (stopped["state"], stopped["wait"], stopped["syscall"]) == ("stopped", "stopped", None)


def test_wrong_usage(ktrail):
    assert "-p PID" in ktrail("now", status=2).stderr
    assert "not a process id" in ktrail("now", "-p", "nginx", status=2).stderr
    assert "no process 4194305" in ktrail("now", "-p", "4194305", status=1).stderr
