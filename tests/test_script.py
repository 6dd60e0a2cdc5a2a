"""ktrail script and its Lua API, on traces with known content."""

import signal
import subprocess
import textwrap

import pytest

import ktr
from harness import run

SECOND = 10**9
START = 7 * SECOND


@pytest.fixture
def lua(ktrail):
    """Runs code on a trace of five seconds."""
    trace = ktr.Trace(start=START, end=START + 5 * SECOND)
    trace.add(START + 10, "syscall.entry", tid=11, pid=10, comm="cat", syscall="openat",
              arg0=2**64 - 100)
    trace.add(START + 510, "syscall.return", tid=11, pid=10, cpu=1, syscall="openat", ret=-2)
    trace.add(START + SECOND, "block.queue", tid=20, comm="dd", device=(8, 300), sector=64,
              bytes=4096)
    trace.add(START + 2 * SECOND + 1, "block.unplug", tid=None, cpu=None, timer=False)
    trace.add(START + 3 * SECOND + 1, "sched:sched_waking", tid=20, fields={"pid": 5},
              stack=["wake", "idle"])
    trace.write(ktrail.dir / "trace.ktr", per_chunk=2)

    def run_code(code, *arguments, **options):
        __tracebackhide__ = True
        (ktrail.dir / "s.lua").write_bytes(code if isinstance(code, bytes)
                                           else textwrap.dedent(code).encode())
        return ktrail("script", "s.lua", *arguments, **options)

    return run_code


def test_keys_and_fields_are_read_by_name(lua):
    assert lua("""
        ktrail.on("syscall", function(e)
          print(e.event, e.time, e.cpu, e.task, e.pid, e.tid, e.comm,
                e.syscall, e.arg0, e.arg1, e.ret)
        end)
        ktrail.on("block.queue", function(e) print(e.device, e.sector, math.type(e.bytes)) end)
        ktrail.on("block.unplug", function(e) print(e.cpu, e.pid, e.comm, e.timer) end)
        ktrail.on("sched:*", function(e) print(e.pid, e.field_pid, table.concat(e.stack, "<")) end)
    """).lines == [
        "syscall.entry\t7000000010\t0\t11\t10\t11\tcat\topenat\t-100\tnil\tnil",
        "syscall.return\t7000000510\t1\t11\t10\t11\tcat\topenat\tnil\tnil\t-2",
        "8,300\t64\tinteger", "nil\tnil\tnil\tfalse", "20\t5\twake<idle"]


@pytest.mark.parametrize("pattern", ["block", "syscall.return", "*.entry,block.un*", "sched:*",
                                     "block, block.queue", "syscalls"])
def test_patterns_are_those_of_e(lua, ktrail, pattern):
    printed = lua(f"ktrail.on('{pattern}', print)").lines
    assert printed and printed == ktrail("report", "-e", pattern).lines


def test_handlers_run_in_order(lua):
    assert lua("""
        ktrail.on("end", function() print("end") end)
        ktrail.on_result("syscalls", function(c)
          print(c.syscall, c.time, c.duration, ktrail.now())
        end)
        ktrail.on("syscall.return", function(e) print("first", e.entry_time) end)
        ktrail.on("syscall.return", function(e) print("second") end)
        ktrail.on("begin", function() print("begin", ktrail.info().start, ktrail.info().live) end)
    """).lines == ["begin\t7000000000\tfalse", "first\t7000000010", "second",
                   "openat\t7000000010\t500\t7000000510", "end"]


def test_function_calls_are_paired(lua, ktrail):
    trace = ktr.Trace(kinds={"function": ktr.SYMBOL})
    trace.add(10, "func.entry", function="vfs_read").add(70, "func.return", function="vfs_read")
    trace.write(ktrail.dir / "calls.ktr")
    assert lua("ktrail.on_result('calls', function(c) print(c['function'], c.duration) end)",
               "calls.ktr").lines == ["vfs_read\t60"]


TICKS = """
    ktrail.every("1s", function(time) io.write((time - ktrail.info().start) // 1000000000, " ") end)
    ktrail.on("block", function(e) io.write(e.event, " ") end)
"""


def test_timers_follow_trace_time_to_its_end(lua):
    assert lua(TICKS).stdout == "1 block.queue 2 block.unplug 3 4 5 "
    assert lua(TICKS, "--since", "2s", "--until", "4s").stdout == "block.unplug 3 4 "


def test_timers_interleave_and_may_be_set_later(lua):
    assert lua("""
        ktrail.every(2000000000, function() io.write("a") end)
        ktrail.on("block.unplug", function() ktrail.every("0.9s", function() io.write("b") end) end)
    """).stdout == "abbab"


def test_filters_narrow_what_handlers_get(lua):
    code = "ktrail.on('*', function(e) print(e.event) end)"
    assert lua(code, "--comm", "cat", "--where", "ret < 0").lines == ["syscall.return"]


def test_types_are_found_in_a_pipe(lua, ktrail):
    data = (ktrail.dir / "trace.ktr").read_bytes()
    assert lua("ktrail.on('sched:*', function(e) print(e.field_pid) end)", "-",
               input=data).lines == ["5"]


def test_arguments(lua):
    assert lua("print(#arg, arg[0], ktrail.args.top, ktrail.args[1], ...)",
               "--arg", "a b", "--arg", "top=5=6").lines == ["2\ts.lua\t5=6\ta b\ta b\ttop=5=6"]


@pytest.mark.parametrize("leave", ["ktrail.exit(7)", "os.exit(7)", "pcall(ktrail.exit, 7)",
                                   "coroutine.resume(coroutine.create(ktrail.exit), 7)"])
def test_exit_leaves_at_once_and_runs_end(lua, leave):
    assert lua(f"""
        ktrail.on("*", function(e) print(e.event) {leave} print("after") end)
        ktrail.every("1s", print)
        ktrail.on("end", function() print("end") end)
    """, status=7).lines == ["syscall.entry", "end"]


@pytest.mark.parametrize("use", ["kept.time", "tostring(kept)", "ktrail.copy(kept)", "pairs(kept)"])
@pytest.mark.parametrize("later", ["block.queue", "syscall.return", "end"])
def test_a_kept_event_raises_an_error(lua, use, later):
    assert "handler has returned" in lua(f"""
        ktrail.on("syscall.entry", function(e) kept = e end)
        ktrail.on("{later}", function() print({use}) end)
    """, status=1).stderr


def test_a_copy_stays_valid(lua):
    assert lua("""
        ktrail.on("sched:*", function(e)
          kept, keys = ktrail.copy(e), {}
          for key in pairs(e) do keys[#keys + 1] = key end
        end)
        ktrail.on("end", function()
          collectgarbage()
          table.sort(keys)
          print(kept.comm, kept.field_pid, kept.stack[2], table.concat(keys, " "))
        end)
    """).lines == ["dd\t5\tidle\tcomm cpu event field_pid pid stack task tid time"]


def test_names_made_at_run_time_are_never_confused(lua):
    lua("""
        ktrail.on("block.queue", function(e)
          for i = 1, 200 do
            assert(e[("sec"):rep(1) .. "tor"] == 64 and e[("BYTES"):lower()] == 4096)
            assert(not pcall(function() return e["no" .. i] end))
            collectgarbage()
          end
        end)
    """)


def test_an_error_shows_file_line_and_traceback(lua):
    result = lua("""\
        local function inner(e) return e.sectr end
        ktrail.on("block", function(e)
          print("before")
          print(inner(e))
        end)
        ktrail.on("end", function() print("end") end)
    """, status=1)
    said = result.stderr.splitlines()
    assert said[0] == "ktrail: s.lua:1: block.queue has no field 'sectr' (did you mean sector?)"
    assert "s.lua:1: in upvalue 'inner'" in said[-2] and "s.lua:4:" in said[-1]
    assert result.lines == ["before"]


@pytest.mark.parametrize("code, status, said", [
    ("ktrail.on('block.compleet', print)", 2, "s.lua:1: no event matches 'block.compleet' (did you "
                                              "mean block.complete"),
    ("ktrail.on('begn', print)", 2, "begin"), ("ktrail.on_result('io', print)", 2, "ios"),
    ("ktrail.on(',', print)", 1, "empty"), ("ktrail.on('block')", 1, "function expected"),
    ("ktrail.on('begin', function() ktrail.on('block', print) end)", 1, "while the script loads"),
    ("ktrail.every(5, print)", 1, '"5s"'), ("ktrail.every('soon', print)", 1, "soon"),
    ("\n\nif then", 1, "s.lua:3:"), ("error({})", 1, "table"), ("ktrail.exit(300)", 1, "0 to 255"),
    ("local function f() return 1 + f() end f()", 1, "stack overflow"),
    ("ktrail.on('block', function(e) e.sector = 1 end)", 1, "cannot be changed"),
    ("ktrail.ring(0)", 1, "a ring holds"), ("ktrail.histogram():add(-1)", 1, "from 0 up"),
    ("ktrail.histogram().add(io.stdout, 1)", 1, "ktrail.histogram expected"),
    ("ktrail.table({'a b'}, {})", 1, "'a b'"), ("ktrail.table({'a'}, {{{}}})", 1, "hold a table"),
    ("ktrail.emit('block.queue')", 1, "built-in"),
    ("ktrail.emit('a', {x = 0.5})", 1, "whole number"),
    ("ktrail.emit('a', {1})", 1, "a field's name"),
    ("ktrail.emit('a', {x = 1}) ktrail.emit('a', {x = 'y'})", 1, "another type"),
    ("print(1)".encode("utf-16"), 1, "UTF-16"), (b"\x1bLuaT\0", 1, "not Lua source"),
], ids=lambda value: str(value)[:30])
def test_mistakes_are_named(lua, code, status, said):
    assert said in lua(code, status=status).stderr


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("first", [b"-- comment", b"#!/usr/bin/ktrail script"])
def test_crlf_and_byte_order_mark(lua, start, first):
    result = lua(start + first + b"\r\nprint([[a\r\nb]])\r\nerror('here')\r\n", status=1)
    assert result.data == b"a\nb\n" and "s.lua:4: here" in result.stderr


def test_modules_come_from_beside_the_script_only(lua, ktrail):
    (ktrail.dir / "own").mkdir()
    (ktrail.dir / "own/s.lua").write_text("print((require 'beside'), (pcall(require, 'here')))")
    (ktrail.dir / "own/beside.lua").write_text("return 'found'")
    (ktrail.dir / "here.lua").write_text("return 'planted'")
    assert ktrail("script", "own/s.lua").lines == ["found\tfalse"]


@pytest.mark.parametrize("show", [
    "print(s)", "io.write(s)", "io.stdout:setvbuf('full') io.stdout:write(s)", "io.stderr:write(s)",
    "ktrail.printf('%s', s)", "local r = ktrail.ring(1) r:add(s) r:print()", "warn(s)",
    "ktrail.table({'s'}, {{s}})", "print(e)", "error(s)",
    "for i = 1, #s do io.write(s:sub(i, i)) end"])
def test_text_from_a_trace_stays_harmless(lua, ktrail, show):
    name = b"\x1b[2J\x07\r\xc2\x9b\xff" + "\u202e".encode()
    ktr.Trace().add(1, "file.open", path=name).write(ktrail.dir / "hostile.ktr")
    code = f"ktrail.on('file', function(e) local s = e.path assert(#s == {len(name)}) {show} end)"
    result = lua(code, "hostile.ktr", status=(0, 1))
    printed = result.stdout + result.stderr
    assert r"\x1b[2J\x07\x0d\xc2\x9b\xff\xe2\x80\xae" in printed
    assert printed.replace("\n", "").isprintable()


def test_ordinary_text_and_own_files_are_left_alone(lua, ktrail):
    assert lua(r"""
        print('日本 \\ "é"\t') io.write("a", 1, "\n") os.execute("echo b") print(ktrail.escape("c\n"))
        io.open("raw", "w"):write("\27\255")
        print(os.execute("exit 3"))
    """).stdout == '日本 \\ "é"\t\na1\nb\nc\\n\nnil\texit\t3\n'
    assert (ktrail.dir / "raw").read_bytes() == b"\x1b\xff"


TABLE = """ktrail.table({"name", "bytes:size", "share", "ok"},
                        {{name = "=1+1", bytes = 2048, share = 0.5, ok = true},
                         {"b", nil, 2, false}})"""


def test_tables_in_each_format(lua):
    assert [line.split() for line in lua(TABLE).lines] == [["NAME", "BYTES", "SHARE", "OK"],
                                                           ["=1+1", "2.00KiB", "0.5", "true"],
                                                           ["b", "-", "2", "false"]]
    assert lua(TABLE, "--format", "json").rows() == [
        {"name": "=1+1", "bytes": 2048, "share": 0.5, "ok": True},
        {"name": "b", "bytes": None, "share": 2, "ok": False}]
    assert lua(TABLE, "--format", "csv").csv()[0] == {
        "name": "'=1+1",
        "bytes": "2048",
        "share": "0.5",
        "ok": "true"
    }


def test_conversions(lua):
    assert lua("""print(ktrail.duration("1.5ms"), ktrail.size("2K"),
                        ktrail.format_duration(1250000), ktrail.format_size(1 << 24),
                        ktrail.format_time(8500000000), ktrail.format_duration(nil),
                        ktrail.error_name(-2), ktrail.error_name(2))
    """).lines == ["1500000\t2048\t1.25ms\t16.0MiB\t1.500000000\t-\tENOENT\tnil"]


def test_ring_keeps_the_last_strings(lua):
    assert lua("""
        local ring = ktrail.ring(3)
        for i = 1, 2 do ring:add(i) end
        print(#ring, table.concat(ring:items(), " "))
        for i = 3, 7 do ring:add(i) end
        ring:print()
        ring:clear() ring:add("x")
        print(#ring, table.unpack(ring:items()))
    """).lines == ["2\t1 2", "5", "6", "7", "1\tx"]


def test_histogram(lua):
    empty, figures, p99, buckets, heading, *bars = lua("""
        local h = ktrail.histogram("duration")
        print(h:count(), h:min(), h:percentile(50), #h:buckets())
        for i = 0, 10000 do h:add(i) end
        h:add(nil)
        print(h:count(), h:sum(), h:min(), h:mean(), h:max())
        print(h:percentile(99))
        for _, b in ipairs(h:buckets()) do io.write(b.min, "-", b.max, ":", b.count, " ") end
        print() print(h)
    """).lines
    assert empty == "0\tnil\tnil\t0" and figures == "10001\t50005000\t0\t5000\t10000"
    assert int(p99) == pytest.approx(9900, rel=0.01)
    assert buckets.split() == ["0-0:1", *(f"{2**n}-{2**(n + 1) - 1}:{min(2**n, 10001 - 2**n)}"
                                          for n in range(14))]
    assert len(bars) == 15 and bars[-2].split() == ["4.10us", "4,096", "#" * 40]


def test_emitted_events_join_the_recording(lua, ktrail):
    lua("""
        ktrail.on("begin", function() ktrail.emit("app.start") end)
        ktrail.on_result("syscalls", function(c)
          ktrail.emit("app.slow", {name = c.syscall, ns = c.duration, failed = c.ret < 0})
        end)
        ktrail.every("4s", function() ktrail.emit("app.slow", {ns = -1.0, more = "\\0"}) end)
    """, "--save", "saved.ktr")
    assert ktrail.row("info", "saved.ktr")["complete"]
    saved = ktrail.rows("report", "saved.ktr")
    assert [row for row in saved if "app" not in row["event"]] == ktrail.rows("report")
    assert [(saved.index(row), row["time"] - START, row["comm"],
             {key: value for key, value in row["fields"].items() if value is not None})
            for row in saved if "app" in row["event"]] == [
        (0, 0, None, {}), (3, 510, "cat", {"failed": True, "name": "openat", "ns": 500}),
        (7, 4 * SECOND, None, {"ns": -1, "more": "\0"})]


def test_saving_loses_nothing(lua, ktrail):
    assert "without --save" in lua("ktrail.emit('a')").stderr
    assert "input" in lua("", "--save", "trace.ktr", status=2).stderr
    (ktrail.dir / "old.ktr").write_text("before")
    lua("ktrail.on('block', error)", "--save", "old.ktr", status=1)
    assert (ktrail.dir / "old.ktr").read_text() == "before"


def test_loss_reaches_the_script_and_the_user(lua, ktrail):
    ktr.Trace().lost(5, count=42).write(ktrail.dir / "lossy.ktr")
    result = lua("ktrail.on('trace.lost', function(e) print(e.count) end)", "lossy.ktr")
    assert result.lines == ["42"] and "42 events were lost" in result.stderr


@pytest.mark.parametrize("write", ["print('y')", "pcall(io.write, 'y\\n')"])
def test_a_closed_pipe_ends_an_endless_script(lua, ktrail, write):
    (ktrail.dir / "s.lua").write_text(f"while true do {write} end")
    result = run(["bash", "-o", "pipefail", "-c", f"{ktrail.path} script s.lua | head -1"],
                 cwd=ktrail.dir)
    assert (result.stdout, result.stderr) == ("y\n", "")


def test_ctrl_c_stops_a_script_that_loops(lua, ktrail):
    """All at once, since each is given a second."""
    loop = "print('looping') while true do end"
    scripts = [loop, f"ktrail.on('block', function() {loop} end)",
               f"ktrail.on('end', function() {loop} end)",
               f"while true do pcall(function() {loop} end) end",
               f"coroutine.wrap(function() while true do pcall(function() {loop} end) end end)()",
               "print('looping') while true do os.execute('sleep 0.1') end"]
    processes = []
    try:
        for number, code in enumerate(scripts):
            (ktrail.dir / f"{number}.lua").write_text(code)
            processes.append(
                subprocess.Popen([ktrail.path, "script", f"{number}.lua"], cwd=ktrail.dir,
                                 stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
            assert processes[-1].stdout.readline() == "looping\n"
            processes[-1].send_signal(signal.SIGINT)
        for number, process in enumerate(processes):
            said = process.communicate(timeout=60)[1]
            assert process.returncode == 1
            assert f"{number}.lua: interrupted" in said and f"{number}.lua:1:" in said
    finally:
        for process in processes:
            process.kill()
