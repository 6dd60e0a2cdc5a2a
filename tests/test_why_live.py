"""`why` on stalls with planted causes, in real kernels. tests/programs/stalls.c has the victims."""

import json

import pytest

from explained import chain, time_of, why

MS = 10**6
STALL = 400 * MS
pytestmark = pytest.mark.slow("7.3")
KERNELS = pytest.mark.kernels("dev", "6.1", "6.12", "7.3")


def in_guests(test):
    return pytest.mark.slow("6.1", "7.3")(pytest.mark.kernels("6.1", "6.12", "7.3")(test))


AMONG_TASKS = {
    "mutex": ["futex", "sleep"], "pipe": ["pipe", "sleep"], "unix": ["socket", "sleep"],
    "tcp": ["socket", "sleep"], "tcp-poll": ["poll", "sleep"], "disturbed": ["poll", "sleep"],
    "flock": ["file_lock", "sleep"], "child": ["child", "sleep"], "stop": ["stopped", "sleep"],
    "ring-pipe": ["poll", "sleep"], "retried": ["poll", "sleep"], "condition": ["futex", "sleep"],
    "joins": ["futex", "sleep"], "jobs": ["child", "sleep"],
}


class Planted:
    """A recording, and what its script printed: a name and a value on each line."""

    def __init__(self, kernel, file, printed):
        self.ktrail, self.file = kernel.ktrail, file
        self.facts = dict(line.split(" ", 1) for line in printed.lines)

    def rows(self, command, *arguments):
        __tracebackhide__ = True
        return self.ktrail.rows(command, "-i", self.file, *arguments)

    def why(self, victim, *arguments):
        __tracebackhide__ = True
        rows = why(self.ktrail, self.file, "--comm", victim, *arguments)
        first = min(row["tid"] for row in rows)
        return [row for row in rows if row["tid"] == first]

    def stall(self, victim):
        return next(row for row in self.why(victim) if row["cause"] == "timer")


def assert_rests_on(rows, at_least, **wanted):
    """Other tests keep the CPUs busy, so time on or waiting for one counts only if it is wanted."""
    __tracebackhide__ = True
    stalled = [row for row in rows
               if row["cause"] not in ("running", "cpu") or row["cause"] == wanted["cause"]]
    shown = [(row["duration"] // MS, row["cause"], chain(row), row["culprit_comm"], row["object"])
             for row in rows[:8]]
    assert time_of(rows, **wanted) >= max(0.85 * time_of(stalled), at_least), shown


@pytest.fixture(scope="module")
def among_tasks(module_kernel):
    """The bystander spins on the CPU on which the timer of `timeout` fires."""
    stalls = " ".join(AMONG_TASKS).replace("flock", "flock:/dev/shm/stalls.$$.lock")
    return Planted(module_kernel, "trace.ktr", module_kernel.sh(f"""
        ip link show lo | grep -q UP || ip link set lo up
        cp /bin/dash /dev/shm/bystander.$$
        trap 'rm -f /dev/shm/bystander.$$ /dev/shm/stalls.$$.lock' EXIT
        echo lock /dev/shm/stalls.$$.lock
        echo bystander bystander.$$ | cut -c -25
        ktrail record -e wait,signal -- sh -c "
            stalls {stalls} computing chain:20 no-answer
            taskset -c 1 /dev/shm/bystander.$$ -c 'while :; do :; done' &
            taskset -c 1 stalls timeout disturbed.crowd
            kill \\$!"
        """))


@KERNELS
@pytest.mark.parametrize("victim", [
    # A stall of the emulator between two tries looks like work, which keeps them apart.
    pytest.param(victim, marks=pytest.mark.slow("6.1", "6.12"))
    if victim in ("retried", "condition") else victim for victim in AMONG_TASKS])
def test_a_wait_is_followed_to_the_task_that_slept(among_tasks, victim):
    assert_rests_on(among_tasks.why(victim), 0.6 * STALL, cause="timer", root_comm="holder",
                    waits=AMONG_TASKS[victim])


@KERNELS
def test_a_chain_names_its_objects(among_tasks):
    def first_object(victim):
        return among_tasks.stall(victim)["chain"][0]["object"]

    assert first_object("flock") == among_tasks.facts["lock"]
    assert first_object("tcp") == among_tasks.facts["tcp"]
    assert first_object("tcp-poll") == among_tasks.facts["tcp-poll"]
    assert first_object("mutex").startswith("0x")


@KERNELS
def test_a_time_out_names_the_peer_that_did_not_answer(among_tasks):
    peer = among_tasks.facts["no-answer"]
    assert_rests_on(among_tasks.why("no-answer"), 0.99 * STALL, cause="timer", object=peer)
    assert f"for {peer} until its timer" in among_tasks.ktrail("why", "--comm", "no-answer").stdout


@KERNELS
def test_only_an_inferred_link_is_likely(among_tasks):
    assert not among_tasks.stall("pipe")["likely"]
    assert among_tasks.stall("disturbed")["likely"]


@KERNELS
def test_a_holder_that_computes(among_tasks):
    assert time_of(among_tasks.why("computing"), cause="running", root_comm="holder") > 150 * MS


@KERNELS
def test_a_long_chain(among_tasks):
    assert_rests_on(among_tasks.why("chain", "--slowest", 1), 0.6 * STALL, cause="timer",
                    root_comm="holder", chain_length=22)


@KERNELS
def test_a_timer_is_not_blamed_on_the_task_that_it_interrupts(among_tasks):
    ktrail, bystander = among_tasks.ktrail, among_tasks.facts["bystander"]
    rows = among_tasks.why("timeout")
    assert_rests_on(rows, 0.99 * STALL, cause="timer", root_comm="timeout")
    assert not time_of(rows, root_comm=bystander)
    wakeups = [row["fields"] for row in ktrail.rows("report", "-e", "sched.wakeup")]
    assert ("timer", None) in [(fields["context"], fields["waker_tid"]) for fields in wakeups
                               if fields["target_comm"] == "timeout"]
    alarms = ktrail.rows("report", "-e", "signal.send", "--where", "signal == 14")
    assert len(alarms) >= 6
    assert {(row["fields"]["context"], row["comm"]) for row in alarms} == {("timer", None)}


@KERNELS
def test_waits_are_a_table(among_tasks):
    row, = among_tasks.ktrail.rows("sql", """
        select wait, object, syscall, waker_comm, waker_context, stack from waits
        where comm = 'flock' and state = 'blocked' order by duration desc limit 1""")
    assert "lock" in row.pop("stack")
    assert list(row.values()) == ["file_lock", among_tasks.facts["lock"], "flock", "holder", "task"]


@pytest.fixture(scope="module")
def on_system(module_kernel):
    printed = module_kernel.sh('"$ROOT/tests/stalls.sh"', timeout=400)
    return Planted(module_kernel, "system.ktr", printed)


@in_guests
@pytest.mark.parametrize("victim, at_least_ms, wanted", [
    ("fault", 200, dict(cause="disk", culprit_comm=None)),
    ("read.alone", 280, dict(cause="disk", culprit_comm=None)),
    ("read.flooded", 280, dict(cause="disk", culprit_comm="flooder", likely=True)),
    ("commit.flooded", 200, dict(cause="disk", culprit_comm="flooder")),
    ("commit.ext4", 200, dict(cause="disk")),
    ("commit.xfs", 60, dict(cause="disk")),
    ("ring-disk", 280, dict(cause="disk")),
    ("writeback", 200, dict(cause="disk")),
    ("cpu.crowded", 300, dict(cause="cpu")),
    ("cpu.limited", 400, dict(cause="cpu_limit", culprit_cgroup="/cpu.limited")),
    ("memory", 200, dict(cause="memory", culprit_cgroup="/memory.limited")),
    ("network", 400, dict(cause="network")),
])
def test_a_stall_rests_on_its_cause(on_system, victim, at_least_ms, wanted):
    assert_rests_on(on_system.why(victim), at_least_ms * MS, **wanted)


@in_guests
def test_limits_on_the_disk(on_system):
    """The disk itself takes 30 ms for each of the ten reads."""
    rows = on_system.why("read.limited")
    assert time_of(rows, cause="io_limit", culprit_cgroup="/io.limited") > 0.85 * (
        time_of(rows) - time_of(rows, cause="running") - time_of(rows, cause="cpu") - 400 * MS)
    assert time_of(rows, cause="disk") >= 300 * MS
    assert time_of(on_system.why("dirtying"), cause="dirty_limit") > 200 * MS


@in_guests
def test_culprits_and_their_files(on_system):
    folder = on_system.facts["folder"]
    flooded = max(on_system.why("read.flooded"), key=lambda row: row["duration"])
    assert (flooded["object"], flooded["device"]) == (folder + "/flood", on_system.facts["disk"])
    assert time_of(on_system.why("fault"), cause="disk", object=folder + "/mapped") >= 200 * MS
    crowded = on_system.why("cpu.crowded")
    assert time_of(crowded, culprit_comm="cruncher") >= 0.85 * time_of(crowded, cause="cpu")
    assert not time_of(on_system.why("read.alone"), cause="disk", culprit_comm="cruncher")
    assert time_of(on_system.why("network"), object=on_system.facts["network"]) >= 190 * MS


@in_guests
def test_a_layer_that_holds_the_io_is_named_and_not_the_disk_below(kernel):
    printed = kernel.sh("""
        . $ROOT/tests/disks.sh
        modprobe dm-delay; new_disk 8M; new_mapping delayed 0 16384 delay $disk 0 200
        basename $(ls -d /sys/block/${disk##*/}/holders/*)
        ktrail record -e wait --neighbours -- stalls read:/dev/mapper/delayed
    """)
    assert_rests_on(why(kernel.ktrail, "--comm", "read"), 1500 * MS, cause="disk",
                    device=printed.lines[0])


@in_guests
def test_a_frozen_cgroup_is_stopped_by_whoever_thaws_it(kernel):
    kernel.sh("""
        . $ROOT/tests/disks.sh
        new_cgroup paused
        ktrail record -e wait -- bash -ec "
            (echo 0 >$cgroup/cgroup.procs; echo -n victim >/proc/self/comm
             echo 1 >$cgroup/cgroup.freeze) &
            until grep -q 'frozen 1' $cgroup/cgroup.events; do :; done
            sleep 1; echo 0 >$cgroup/cgroup.freeze; wait"
    """)
    rows = why(kernel.ktrail, "--comm", "victim")
    assert time_of(rows, waits=["stopped", "child", "sleep"], root_comm="sleep") > 950 * MS


@in_guests
def test_chains_through_the_kernel(on_system):
    def time_through(victim, wait, root):
        return sum(row["duration"] for row in on_system.why(victim) if row["cause"] == "disk"
                   and row["chain"][0]["wait"] == wait and row["root_comm"].startswith(root))

    assert time_through("commit.ext4", "journal", "jbd2") >= 200 * MS
    assert time_through("commit.xfs", "journal", "") >= 60 * MS
    assert time_through("writeback", "work", "kworker") >= 100 * MS
    assert time_through("inode-lock", "kernel_lock", "holder") >= 30 * MS


@in_guests
def test_times_equal_the_kernels_own(on_system):
    """The kernel reads its clock as it begins a switch, which takes an emulator up to 250 us."""
    tid = on_system.why("cpu.crowded")[0]["tid"]
    running, runnable, turns = map(int, on_system.facts[f"schedstat{tid}"].split())
    times, = on_system.rows("summary", "--section", "time", "--tid", tid)
    for key, counted in ("running", running), ("runnable", runnable):
        assert times[key] == pytest.approx(counted, abs=0.02 * counted + turns * 250_000)
    in_group = on_system.rows("summary", "--section", "time", "--cgroup", "/cpu.limited")
    assert sum(row["throttled"] for row in in_group) == pytest.approx(
        int(on_system.facts["throttled_usec"]) * 1000, rel=0.1)


@in_guests
def test_neighbours_have_no_calls(on_system):
    assert on_system.rows("report", "-e", "waits", "--comm", "jbd2*")
    assert not on_system.rows("report", "-e", "syscall", "--comm", "kworker*")


@pytest.mark.kernels("dev")
def test_a_command_is_explained_without_a_file(kernel):
    text = kernel.sh("ktrail why --no-neighbours -- stalls pipe").stdout
    assert "the command took" in text and "which waited for holder (" in text
    assert not list(kernel.dir.glob("*.ktr"))


@pytest.mark.kernels("dev")
@pytest.mark.parametrize("shell", ["dash", "bash"])
@pytest.mark.parametrize("script", [
    "sleep 0.45 & ./slow 0.6; true",
    "sleep 0.45 & ./slow 0.6 & wait",
    "./slow 0.6 & sleep 0.2; sleep 0.2; wait",
    "while :; do :; done & ./slow 0.6; kill $!; wait",
    "until [ -e done ]; do sleep 0.15; done & ./slow 0.6; : >done; wait",
])
def test_a_job_beside_the_slow_one_is_not_blamed(kernel, shell, script):
    rows = [json.loads(line) for line in kernel.sh(f"""
        cp /bin/sleep slow
        ktrail why --no-neighbours --format json -- {shell} -c '{script}'
        """).lines]
    assert time_of(rows, cause="timer", root_comm="slow") >= 550 * MS


@pytest.mark.kernels("dev")
def test_a_hang_that_began_earlier_and_outlasts_the_trace(kernel):
    rows = [json.loads(line) for line in kernel.sh("""
        mkfifo fifo
        cat 0<>fifo &
        until grep -q '(cat) S' /proc/$!/stat; do sleep 0.01; done
        ktrail why -p $! --no-neighbours --duration 300ms --format json
        """).lines]
    fifo = str(kernel.dir / "fifo")
    assert time_of(rows, cause="blocked", waits=["pipe"], object=fifo) >= 300 * MS


@pytest.mark.kernels("dev")
def test_watch_explains_its_hit(kernel):
    hit = json.loads(kernel.sh("""
        ktrail watch --when 'syscalls.duration > 200ms and comm == "mutex"' --why --no-neighbours \\
            --count 0 --format json -- stalls mutex
        """).lines[-1])
    assert_rests_on(hit["why"], 0.6 * STALL, cause="timer", root_comm="holder", syscall="futex")


@pytest.mark.kernels("dev")
def test_postgresql_waits_for_a_table_through_its_check_for_deadlock(kernel, ktrail):
    """The holder sleeps once the victim waits. SIGALRM disturbs that wait after 100 ms."""
    facts = dict(line.split("|") for line in kernel.sh("""
        . "$ROOT/tests/recording.sh"
        bin=$(ls -d /usr/lib/postgresql/*/bin | tail -n 1)
        export PGHOST=$(mktemp -d /tmp/ktrail-pg.XXXXXX) PGUSER=postgres
        server() { (cd /; setpriv --reuid postgres --regid postgres --clear-groups $bin/"$@"); }
        chown postgres $PGHOST
        trap 'server pg_ctl -s -D $PGHOST -m immediate stop; rm -r $PGHOST' EXIT
        server initdb -N -A trust -D $PGHOST >/dev/null
        server pg_ctl -s -w -D $PGHOST -l $PGHOST/log start \
            -o "-c listen_addresses= -c deadlock_timeout=100 -k $PGHOST"
        psql -Atqc 'create table t(i int)'
        start_recording trace.ktr -e wait -p $(head -n 1 $PGHOST/postmaster.pid)
        recorder=$!
        psql -Atq -c "select 'holder', pg_backend_pid()" -c begin -c 'lock table t' \
            -c 'do $$ begin while not exists (select from pg_locks where not granted)
                loop perform pg_sleep(0.01); end loop; perform pg_sleep(1); end $$' -c commit &
        locked() { psql -Atqc 'select mode from pg_locks' | grep -q AccessExclusive; }
        wait_until locked
        psql -Atq -c "select 'victim', pg_backend_pid()" -c 'select * from t'
        wait $!
        kill -INT $recorder
        wait $recorder
        """).lines)
    rows = why(ktrail, "-p", facts["victim"])
    assert time_of(rows, cause="timer", root_pid=int(facts["holder"])) >= 950 * MS
    assert not time_of(rows, cause="timer", root_pid=int(facts["victim"]))


@pytest.mark.kernels("dev")
def test_live_intervals_have_the_time_of_a_sleep_that_goes_on(kernel):
    printed = kernel.sh("ktrail summary --section time --interval 200ms --format json -- sleep 1")
    rows = [json.loads(line) for line in printed.lines]
    assert [row["blocked"] for row in rows[1:4]] == [200 * MS] * 3
    assert sum(row["blocked"] for row in rows) == pytest.approx(1000 * MS, rel=0.1)
