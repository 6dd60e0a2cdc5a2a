"""ktracedump's report and both programs' options, on a saved trace with known answers."""

import pytest
from ktr import HEX, SYMBOL, TEXT, UINT, Trace
from tracing import dump_rows

DEFAULT_COLUMNS = "H ZSeq Cpu PID SpnD Function ElUSec PSR SymArg0".split()
JIFFIES = 0xffffffff82a079c0


@pytest.fixture
def dump(ktrail):
    kinds = {"function": SYMBOL, "caller": SYMBOL, "args": TEXT, "flags": UINT, "preempt": UINT,
             **dict.fromkeys(("arg0", "arg1", "stack_pointer", "caller_offset", "global0"), HEX)}
    trace = Trace(kinds=kinds, cpus=2, facts={"buffer_kb": "256", "overwrite": "no"})
    common = {"caller": "ksys_read", "caller_offset": 0x6b, "flags": 0, "preempt": 0}
    for time, cpu, fields in (
            (1_000_000_000, 1, {"function": "vfs_read", "tid": 11, "pid": 10, "comm": "a b\x1b"}),
            (1_000_000_500, 0, {"function": "on_tick", "tid": 0, "flags": 0x0d, "preempt": 2}),
            (1_000_021_719, 1, {"function": "do_open", "tid": 9, "stack_pointer": 0xffffc900,
                                "arg0": 0x7ffc0000, "arg1": JIFFIES, "global0": 7,
                                "args": 'name="/a b=c" clock=jiffies'}),
            (1_000_030_000, 1, {"function": "x64_sys_call", "tid": 100, "arg0": 8, "arg1": 110})):
        trace.add(time, "func.entry", cpu, **{**common, **fields})
    trace.call(1_000_040_000, 5, "read")
    trace.write(ktrail.dir / "saved.ktr")
    return lambda *options, **more: ktrail.link("ktracedump")("-m", "saved.ktr", *options, **more)


def column(report, name):
    return [row[name] for row in dump_rows(report.stdout)]


def test_default_report_has_a_section_for_each_cpu(dump):
    report = dump()
    tagged = [line.split() for line in report.lines if line[1:2] in (" ", "")]
    assert "".join(words[0] for words in tagged) == "QC" + "F" * 9 + "#HTCHTTT"
    assert [words[2] for words in tagged if words[0] == "F"] == DEFAULT_COLUMNS
    assert {"Q 4 traces gathered", "C Spu 1; 3 traces",
            "Buffers: linear, 2048 traces per CPU"} <= set(report.lines)
    assert [list(row.values()) for row in dump_rows(report.stdout)] == [
        "T 0 0 0 2 on_tick 0.000 R_H__ -".split(),
        "T 0 1 10 0 vfs_read 0.000 ____I -".split(),
        "T 1 1 9 0 do_open 21.719 ____I 0x7ffc0000".split(),
        "T 2 1 100 0 x64_sys_call 8.281 ____I getppid".split()]


def test_all_columns_stay_one_word_each(dump):
    rows = dump_rows(dump("-A").stdout)
    assert list(rows[0]) == [line.split()[2] for line in dump("-H").lines] and len(rows[0]) == 40
    assert rows[1]["Comm"] == r"a\x20b\x1b" and rows[1]["Nargs"] == "-"
    expected = {"SeqNum": "2", "AbsSec": "1.000021719", "ElTime": "21719", "COff": "0x6b",
                "Nargs": "2", "arg1": hex(JIFFIES), "SymArg1": "jiffies", "global0": "0x7",
                "Args": r'name="/a\x20b=c",clock=jiffies'}
    assert {key: rows[2][key] for key in expected} == expected


def test_columns_are_shown_and_hidden_from_left_to_right(dump):
    titles = list(dump_rows(dump("-J", "tid", "-JStkPtr,8", "-g", "-j", "PSR,global3").stdout)[0])
    assert titles == ("H ZSeq Cpu PID TID SpnD Caller Function ElUSec StkPtr SymArg0 "
                      "global0 global1 global2").split()
    assert "arg7" in dump_rows(dump("-a").stdout)[0]
    assert not any(line[:2] in ("T ", "H ") for line in dump("-N").lines)


@pytest.mark.parametrize("filters, functions", [
    (["CPU::[0]"], ["on_tick"]),
    (["StkPtr::^0xff"], ["do_open"]),
    (["TID:v:1", "Function:i:^DO"], ["do_open"]),
    (["PID:x:10"], ["vfs_read"]),
    (["Function:w:read"], []),
])
def test_filters(dump, filters, functions):
    assert column(dump(*(f"-f{text}" for text in filters)), "Function") == functions


def test_sorting_is_by_value_and_keeps_elapsed_times(dump):
    assert column(dump("-S", "PID"), "PID") == ["0", "9", "10", "100"]
    assert column(dump("-S", "-ElUSec"), "ElUSec") == ["21.719", "8.281", "0.000", "0.000"]
    assert column(dump("-S", "Function"), "Function")[:2] == ["do_open", "on_tick"]


@pytest.mark.parametrize("program, options, reason", [
    ("ktracedump", "-J Calller", "did you mean Caller"),
    ("ktracedump", "-f PID:1", "COLUMN:FLAGS:REGEXP"),
    ("ktracedump", "-f PID::(", "PID::("),
    ("ktracedump", "-D -m", "not both"),
    ("ktracedump", "vmcore", "needs -m"),
    ("ktracedump", "-X", "unknown option -X"),
    ("ktracer", "-t -A 0", "number of records"),
    ("ktracer", "-t -p me", "process id"),
    ("ktracer", "-t -g soon", "-g"),
    ("ktracer", "-t -a", "needs a value"),
    ("ktracer", "-t --persistent", "needs --boot"),
    ("ktracer", "-t --lineer", "unknown option --lineer"),
])
def test_wrong_usage_is_refused_before_anything_acts(ktrail, program, options, reason):
    done = ktrail.link(program)(*options.split(), status=2)
    assert reason in done.stderr and not done.stdout


def test_a_folder_without_a_dump_is_told(ktrail):
    (ktrail.dir / "dmesg.txt").write_text("no dump\n")
    assert "has no crash dump" in ktrail.link("ktracedump")("-m", status=1).stderr


def test_usage_has_every_option_of_the_manual(ktrail):
    usage = ktrail.link("ktracer")("-?").stdout
    assert all(f"\n  -{letter} " in usage for letter in "RLbBhwgaelmrSzIUAfZt?Dp")
    assert ktrail.link("ktracer")("--help").stdout == usage
