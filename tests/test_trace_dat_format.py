"""Every form of trace.dat, written here and checked against trace-cmd; then damaged ones."""

import itertools

import pytest
from ring_pages import (BPRINT, FORMATS, FUNCTION, PRINT, SAMPLE, STACK, SYS_ENTER, SYS_EXIT,
                        Format, Machine, entry, page, pages, word)
from trace_dat import TraceDat, assert_same_as_trace_cmd

M = Machine()
MACHINES = [Machine(order, long) for order in "<>" for long in (4, 8)]
FORMS = [(6, "none"), (7, "none"), (7, "zlib"), (7, "zstd")]
SYMBOLS = {0xc0001000: "alpha", 0xc0002000: "beta", 0xc0003000: "gamma",
           0xc0004000: "trace_event_raw_event_sample", 0xc0005000: "end"}


def sample(number, machine=M, tid=7, text=b"text\0", flags=0):
    return SAMPLE.record(machine, tid, number, 1 << 40 | abs(number), -3, b"name", text,
                         flags=flags)


def counting(count, start=1000, step=10):
    return pages(M, [(start + i * step, sample(i)) for i in range(count)])


def write(ktrail, *cpus, form=(7, "none"), **parts):
    parts = {"symbols": SYMBOLS, "comms": {7: "seven"}, **parts}
    return TraceDat({"": list(cpus)}, **parts).write(ktrail.dir / "trace.dat", *form)


def numbers(rows):
    return [row["fields"].get("number", row["event"]) for row in rows]


@pytest.mark.parametrize("machine, form", itertools.product(MACHINES, FORMS), ids=str)
def test_every_form(ktrail, machine, form):
    """Long gaps need time extends, and long texts the long kind of header."""
    def cpu(number):
        return pages(machine, [(10 ** 9 + i * i * 10 ** 6 + number,
                                sample(i - 5, machine, text=b"x" * i + b"\0")) for i in range(200)])

    path = write(ktrail, cpu(0), [], cpu(2), form=form, machine=machine)
    rows = ktrail.rows("report", path)
    assert numbers(rows) == [i - 5 for i in range(200) for _ in "01"]
    assert (rows[-1]["time"], rows[-1]["cpu"], rows[-1]["comm"]) == \
        (40601 * 10 ** 6 + 2, 2, "seven")
    assert rows[3]["fields"] == {"number": -4, "wide": 1 << 40 | 4, "small": -3, "name": "name",
                                 "text": "x"}
    if form[1] != "zlib":  # Debian's trace-cmd is built without it
        assert_same_as_trace_cmd(ktrail, path, machine)


@pytest.mark.parametrize("machine", MACHINES, ids=str)
def test_padding_absolute_stamps_and_gaps(ktrail, machine):
    def record(number, delta):
        return entry(machine, delta, sample(number, machine))

    discarded = word(machine, 29, 5) + machine.pack("I", 12) + bytes(8)
    absolute = word(machine, 31, 9) + machine.pack("I", 1)
    later = 1 << 28
    path = write(ktrail, [page(machine, 100, record(0, 1) + discarded + record(1, 1) + absolute +
                               record(2, 0)),
                          page(machine, later, record(3, 0), dropped=42),
                          page(machine, later + 5, record(4, 0), dropped=0)], machine=machine)
    rows = ktrail.rows("report", path)
    assert numbers(rows) == [0, 1, 2, "trace.lost", 3, "trace.lost", 4]
    assert [row["time"] for row in rows[:3]] == [101, 107, (1 << 27) + 9]
    assert rows[3]["fields"] == {"source": "ftrace", "since": (1 << 27) + 9, "count": 42}
    assert rows[5]["fields"]["count"] is None
    assert_same_as_trace_cmd(ktrail, path, machine)


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_instances_are_merged_or_picked(ktrail, form):
    buffers = {"": [counting(3), []], "one": [[], counting(2, 1001)],
               "two": [counting(1, 1002), []]}
    path = TraceDat(buffers).write(ktrail.dir / "trace.dat", *form)
    assert [row["time"] for row in ktrail.rows("report", path)] == \
        [1000, 1001, 1002, 1010, 1011, 1020]
    assert [row["cpu"] for row in ktrail.rows("report", "--instance", "one", path)] == [1, 1]
    assert len(ktrail.rows("report", "--instance", "top", path)) == 3
    assert ktrail.row("info", path)["facts"]["instances"] == "top, one, two"
    assert "top, one, two" in ktrail("report", "--instance", "three", path, status=2).stderr


@pytest.mark.parametrize("version", [6, 7])
def test_odd_options_are_skipped(ktrail, version):
    options = [(999, b"new"), (12, b"short"), (14, b"x"), (8, b""), (3, b"\1"), (1, b"no number"),
               (19, b"\xff" * 8), (4, b"[")]
    path = write(ktrail, counting(3), form=(version, "none"), options=options)
    assert [row["time"] for row in ktrail.rows("report", path)] == [1000, 1010, 1020]


@pytest.mark.parametrize("option, time", [((1, b"0x5\0"), 6000), ((7, b"-300\0"), 700),
                                          ((14, M.pack("IIQ", 3, 1, 0)), 1500)])
def test_options_that_move_the_clock(ktrail, option, time):
    path = write(ktrail, counting(1), options=[option])
    assert assert_same_as_trace_cmd(ktrail, path)[0]["time"] == time


@pytest.mark.parametrize("machine", MACHINES, ids=str)
def test_print_and_bprint(ktrail, machine):
    pack = machine.pack
    messages = [
        ("%d %u %x %ld %lld%%\\n", pack("iIIlq", -1, 4, 255, -6, -1 << 40),
         "-1 4 ff -6 -1099511627776%"),
        ("%s=%d,%s", b"ab\0\0" + pack("i", 5) + b"c\0", "ab=5,c"),
        ("[%5d|%-5d|%05d|%#x|%.2s|%4s]", pack("iiiI", 1, 2, -3, 16) + b"abc\0d\0",
         "[    1|2    |-0003|0x10|ab|   d]"),
        ("%c%hd %*d", b"x\0" + pack("hii", -2, 3, 7), "x-2   7"),
        ("%ps %pS %pI4", pack("LL", 0xc0002000, 0xc0003010) + b"10.0.0.1\0",
         "beta gamma+0x10 10.0.0.1"),
        ("%d and %d", pack("i", 1), "1 and %d"),
    ]
    records = [BPRINT.record(machine, 7, 0xc0001000, 0x100 + i, b"", tail=packed)
               for i, (_, packed, _) in enumerate(messages)]
    records.append(PRINT.record(machine, 7, 0xc0001000, b"", tail=b"marker\n\0"))
    path = write(ktrail, pages(machine, enumerate(records)), machine=machine,
                 strings={0x100 + i: message[0] for i, message in enumerate(messages)})
    assert [row["fields"]["buf"] for row in ktrail.rows("report", path)] == \
        [message[2] for message in messages] + ["marker"]


def test_kinds_of_field(ktrail):
    kinds = Format(800, "demo", "kinds", [
        ("__rel_loc char[]", "relative", "I"), ("dev_t", "dev", "I"), ("void *", "work", "L"),
        ("void *", "function", "L"), ("const char *", "label", "L"), ("u8", "mac[3]", "3s"),
        ("int", "pair[2]", "2i"), ("unsigned int", "mask", "I")],
        '"%p %*s %ps %x", REC->work, 3, f(1, ","), (void *)REC->function, REC->mask')
    record = kinds.record(M, 7, b"near\0", 8 << 20 | 1, 0xabc, 0xc0002004, 0x100, b"\1\2\xff",
                          [-1, 2], 255)
    path = write(ktrail, pages(M, [(1, record)]), formats=[kinds], strings={0x100: "constant"})
    assert ktrail.row("report", path)["fields"] == {
        "relative": "near", "dev": "8,1", "work": "0xabc", "function": "beta", "label": "constant",
        "mac": "0x0102ff", "pair": "-1,2", "mask": "0xff"}


def test_stack_goes_to_its_own_event(ktrail):
    def stack(*frames, flags=0):
        return STACK.record(M, 7, len(frames), list(frames[:2]), flags=flags,
                            tail=b"".join(M.pack("L", frame) for frame in frames[2:]))

    in_interrupt = 0x08
    records = [stack(0xc0001000, 0xc0001000), sample(1), sample(2, flags=in_interrupt),
               stack(0xc0003000, 0xc0003000, flags=in_interrupt),
               stack(0xc0004000, 0xc0001000, 0xc0002000, 0xc0003000),
               FUNCTION.record(M, 7, 0xc0001000, 0)]
    path = write(ktrail, pages(M, enumerate(records)))
    rows = ktrail.rows("report", path)
    assert numbers(rows) == ["ftrace:kernel_stack", 1, 2, "func.entry"]
    assert [row["fields"].get("stack") for row in rows[1:]] == \
        [["alpha", "beta", "gamma"], ["gamma", "gamma"], None]
    assert numbers(ktrail.rows("report", "-e", "func", path)) == ["func.entry"]


def test_stacks_stay_attached_across_batches(ktrail):
    pair = [sample(1), STACK.record(M, 7, 2, [0xc0001000, 0xc0002000])]
    path = write(ktrail, pages(M, enumerate([sample(0)] + pair * 9000)))
    assert ["stack" in row["fields"] for row in ktrail.rows("report", path)] == \
        [False] + [True] * 9000


@pytest.mark.parametrize("name, long, call", [("x86_64", 8, "write"), ("i686", 4, "exit"),
                                              ("aarch64", 8, "io_destroy"), ("armv7l", 4, "exit"),
                                              ("s390x", 8, "1")])
def test_call_names_follow_the_machine(ktrail, name, long, call):
    machine = Machine(long=long)
    records = [SYS_ENTER.record(machine, 7, 1, [9] * 6), SYS_EXIT.record(machine, 7, 1, -2)]
    path = write(ktrail, pages(machine, enumerate(records)), machine=machine,
                 uname=f"Linux box 6.1 {name}")
    entered, returned = (row["fields"] for row in ktrail.rows("report", path))
    assert (entered["syscall"], entered["arg0"]) == (call, "0x9")
    assert (returned["syscall"], returned["ret"]) == (call, -2)


def test_call_recorded_by_both_kinds_of_tracepoint_counts_once(ktrail):
    number = ("int", "__syscall_nr", "i")
    own = [Format(801, "syscalls", "sys_enter_close", [number, ("int", "fd", "L")]),
           Format(802, "syscalls", "sys_exit_close", [number, ("long", "ret", "l")])]
    call = [own[0].record(M, 7, 57, 3), SYS_ENTER.record(M, 7, 57, [3] * 6),
            own[1].record(M, 7, 57, 0), SYS_EXIT.record(M, 7, 57, 0)]
    path = write(ktrail, pages(M, enumerate(call * 3)), formats=FORMATS + own,
                 uname="Linux box 6.1 riscv64")
    assert [(row["syscall"], row["calls"]) for row in ktrail.rows("summary", path)
            if row["section"] == "syscalls"] == [("close", 3)]


def test_reused_tid_is_another_task(ktrail):
    fork = Format(803, "sched", "sched_process_fork",
                  [("pid_t", "child_pid", "i"), ("char", "child_comm[16]", "16s")])
    records = [sample(0), fork.record(M, 1, 7, b"again"), sample(1)]
    first, forked, second = ktrail.rows(
        "report", write(ktrail, pages(M, enumerate(records)), formats=[SAMPLE, fork]))
    assert (first["comm"], second["comm"]) == ("seven", "again")
    assert first["task"] != second["task"] == forked["fields"]["child_task"]


def test_many_cpus_are_merged_in_order(ktrail):
    record = sample(0)
    path = write(ktrail, *([page(M, 5000 - cpu, entry(M, 0, record) + entry(M, 1024, record) * 2)]
                           for cpu in range(1024)))
    assert [row["time"] for row in ktrail.rows("report", path)] == list(range(3977, 3977 + 3072))


def damaged_rows(ktrail, path, message):
    done = ktrail("report", "--format", "json", path, status=3)
    assert message in done.stderr
    return done.rows()


def test_record_without_a_format_is_kept(ktrail):
    [row] = damaged_rows(ktrail, write(ktrail, counting(1), formats=[]), "format of event 700")
    assert (row["event"], row["tid"], row["fields"]["id"]) == ("ftrace:unknown", 7, 700)


def test_damaged_page_loses_only_its_own_rest(ktrail):
    runaway = entry(M, 0, sample(0)) + word(M, 0, 0) + M.pack("I", 9000)
    path = write(ktrail, [page(M, 1, runaway), page(M, 2, entry(M, 0, sample(1)))])
    assert numbers(damaged_rows(ktrail, path, "at byte 4096")) == [0, "trace.lost", 1]


def test_damaged_chunk_loses_only_itself(ktrail):
    path = write(ktrail, [page(M, i, entry(M, 0, sample(i))) for i in range(6)], form=(7, "zlib"))
    data = bytearray(path.read_bytes())
    second = 4096 + 12 + int.from_bytes(data[4100:4104], "little")
    data[second + 20] ^= 0xff
    path.write_bytes(data)
    assert numbers(damaged_rows(ktrail, path, f"byte {second}")) == [0, 1, "trace.lost", 4, 5]


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_file_cut_anywhere_gives_no_false_event(ktrail, form):
    path = write(ktrail, counting(300, 1000), counting(300, 1005), form=form)
    data = path.read_bytes()
    whole = ktrail.rows("report", path)
    most = 0
    for size in range(10, len(data), len(data) // 23):
        path.write_bytes(data[:size])
        done = ktrail("report", "--format", "json", path, status=(1, 3))
        rows = [row for row in done.rows() if row["event"] != "trace.lost"]
        assert "trace.dat" in done.stderr and all(row in whole for row in rows)
        assert len(rows) >= most
        most = len(rows)
    assert most >= 300


def test_refusals_name_the_cause(ktrail):
    data = write(ktrail, counting(1), form=(6, "none")).read_bytes()
    packed = write(ktrail, counting(1), form=(7, "zlib")).read_bytes()
    for content, cause in [(data.replace(b"tracing6", b"tracing9"), "version 9"),
                           (data.replace(b"flyrecord", b"latency  "), "latency tracer"),
                           (data[:14] + M.pack("I", 1 << 31) + data[18:], "2147483648 bytes"),
                           (packed.replace(b"zlib", b"lzma"), "compression 'lzma'")]:
        (ktrail.dir / "bad").write_bytes(content)
        assert cause in ktrail("report", "bad", status=1).stderr
    assert "not one recording" in ktrail("report", "trace.dat", "bad", status=1).stderr
