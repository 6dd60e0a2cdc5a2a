"""--user-stack: the frames of programs whose calls are known, and gdb's frames for the same."""

import itertools
import json
import re

import pytest
from captured import events, note
from harness import ROOT, run

SAMPLES = ROOT / "tests/samples/stacks"
RECORD = "ktrail record -e process --user-stack syscall.entry"
PLAIN = ["fsync", "inlined", "inner", "outer", "main"]
on_dev = pytest.mark.kernels("dev")


def build(folder, name, *flags, source=SAMPLES / "calls.c", compiler="gcc"):
    run([compiler, "-O1", "-o", folder / name, source, *flags])
    return folder / name


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def from_the_call_on(stack):
    """From glibc 2.41, helpers without a public name make a cancellable call."""
    return list(itertools.dropwhile(re.compile(r"libc\.so\.6\+|\w*syscall_cancel").match, stack))


def labels(kernel, call="fsync", trace="trace.ktr", trim=from_the_call_on):
    rows = events(kernel, trace, "-e", "syscall.entry", "--where", f"syscall == {call}")
    return [trim(row["user_stack"]) for row in rows]


def split(label):
    """(function, line or 0)"""
    found = re.fullmatch(r"(.*) \(.*:(\d+)\)", label)
    return (found[1], int(found[2])) if found else (label, 0)


def functions(stack, last="main"):
    """Up to `last`. The stack must be whole."""
    names = [split(label)[0] for label in from_the_call_on(stack)]
    assert "[cut]" not in names
    return names[:names.index(last) + 1]


def gdb_frames(*command):
    shown = run(["gdb", "-nx", "-batch", "-x", SAMPLES / "frames.gdb", "--args", *command]).stdout
    return json.loads(shown.split("FRAMES ")[1].splitlines()[0])


@on_dev
@pytest.mark.parametrize("flags, place", [
    ("-fomit-frame-pointer", "plain"), ("-fno-omit-frame-pointer", "plain"),
    ("-fno-asynchronous-unwind-tables -no-pie", "plain"), ("-O2", "signal"), ("-O2", "thread")])
def test_frames_and_lines_are_those_of_gdb(kernel, flags, place):
    program = build(kernel.dir, "calls", "-g", *flags.split())
    kernel.sh(f"{RECORD} -- ./calls {place}")
    stack, = labels(kernel, trim=list)
    ours, theirs = list(map(split, stack)), gdb_frames(program, place)
    assert len(ours) == len(theirs), (ours, theirs)
    for (name, line), (gdb_name, gdb_line, _) in zip(ours, theirs):
        # gdb knows the C library's functions by their inner names, such as __GI_fsync.
        assert gdb_name is None or name in gdb_name
        assert line == gdb_line or not gdb_line or name.startswith("<signal")
    assert [split(label)[0] for label in from_the_call_on(stack)[1:3]] == ["inlined", "inner"]


@on_dev
def test_python_has_the_frames_of_gdb(kernel):
    code = "import os\ntry: sorted([1], key=lambda _: os.fsync(99))\nexcept OSError: pass"
    script = written(kernel.dir, "a.py", code)
    kernel.sh(f"{RECORD} -- /usr/bin/python3 -S a.py")
    stack, = labels(kernel, trim=list)
    theirs = gdb_frames("/usr/bin/python3", "-S", script)
    assert len(stack) == len(theirs) > 15
    for label, (name, _, address) in zip(stack, theirs):
        if name:
            assert split(label)[0] in name
        else:
            assert int(label.split("+")[1], 16) % 4096 == address % 4096


@pytest.mark.core
@pytest.mark.not_on("arm64", "5.10")
def test_stacks_of_every_kind_on_each_kernel(kernel):
    build(kernel.dir, "calls", "-g")
    for name in "first", "second":
        source = written(kernel.dir, f"{name}.c", f"int fsync(int); int {name}() {{ "
                         "return fsync(-1) + 1; }")
        build(kernel.dir, f"{name}.so", "-shared", "-fPIC", source=source)
    kernel.sh(f"""
        {RECORD} -- sh -c 'for place in plain child thread clock deep; do ./calls $place; done
            ./calls plugins ./first.so first ./second.so second'
    """)
    plain, child, thread, deep, first, second = labels(kernel)
    assert functions(plain) == functions(child) == PLAIN
    assert split(plain[-1])[0] == "_start"
    assert functions(thread, "thread_main") == ["fsync", "inlined", "inner", "thread_main"]
    assert deep[-1] == "[cut]" and {split(label)[0] for label in deep[3:-1]} == {"recurse"}
    assert len(deep) > 50
    assert functions(first) == ["fsync", "first", "plug_in", "main"]
    assert functions(second) == ["fsync", "second", "plug_in", "main"]
    clock, = labels(kernel, "clock_gettime")
    assert "clock_gettime" in clock[0] or clock[0].startswith("[vdso]+")
    assert functions(clock)[-3:] == ["clock_gettime", "ask_the_clock", "main"]


@on_dev
def test_every_call_of_a_short_program_has_a_whole_stack(kernel):
    kernel.sh(f"{RECORD} -- sh -c 'ls / | sort | uniq'")
    rows = events(kernel, "trace.ktr", "-e", "syscall.entry")
    assert len(rows) > 100
    assert [row for row in rows if row.get("user_stack", ["[cut]"])[-1] == "[cut]"] == []


@on_dev
def test_a_stripped_function_is_an_offset_until_its_debug_file_is_there(kernel):
    build(kernel.dir, "calls", "-g")
    build(kernel.dir, "other", "-g", "-O0")
    kernel.sh(f"""
        nm -S calls | awk '$4 == "inner" {{ print $1, $2 }}' >inner
        objcopy --only-keep-debug calls right.debug; objcopy --only-keep-debug other calls.debug
        objcopy --strip-debug calls symbols; xz symbols
        objcopy --strip-all --add-gnu-debuglink=calls.debug calls
        objcopy --add-section .gnu_debugdata=symbols.xz calls mini
        {RECORD} -o wrong.ktr -- sh -c './calls plain; ./mini plain'
        mv right.debug calls.debug
        {RECORD} -o right.ktr -- ./calls plain
    """)
    stripped, mini = labels(kernel, trace="wrong.ktr")
    start, size = (int(number, 16) for number in note(kernel, "inner").split())
    assert [label.split("+")[0] for label in stripped[1:4]] == ["calls"] * 3
    assert start < int(stripped[1].split("+")[1], 16) < start + size
    assert functions(mini) == ["fsync", "inner", "outer", "main"]
    assert functions(labels(kernel, trace="right.ktr")[0]) == PLAIN


@on_dev
def test_a_running_program_keeps_its_names_when_its_file_is_replaced(kernel):
    build(kernel.dir, "calls", "-g")
    build(kernel.dir, "next", "-g", "-Dinner=renamed")
    kernel.sh("""
        . $ROOT/tests/recording.sh
        mkfifo gate; ./calls later <gate & old=$!; exec 5>gate
        wait_until grep -q '^0 0x0 ' /proc/$old/syscall
        mv next calls
        start_recording trace.ktr --user-stack syscall.entry -p $old
        echo >&5; wait $!
        ktrail record -o next.ktr --user-stack syscall.entry -- ./calls plain
        rm calls
    """)
    assert functions(labels(kernel)[0]) == PLAIN
    assert functions(labels(kernel, trace="next.ktr")[0])[2] == "renamed"


@on_dev
def test_a_program_that_is_overwritten_at_once_never_gets_the_next_ones_names(kernel):
    build(kernel.dir, "one", "-static")
    build(kernel.dir, "two", "-static", "-Dinner=other")
    kernel.sh(f"""{RECORD} -- sh -c 'for i in 1 2 3; do
        cat one >x; chmod +x x; ./x plain; cat two >x; ./x plain; done'""")
    names = [stack[1] for stack in labels(kernel)]
    assert "other" not in names[0::2] and "inner" not in names[1::2]
    assert names[-1] == "other"


@on_dev
def test_names_are_demangled(kernel):
    source = written(kernel.dir, "a.cpp", """
        #include <unistd.h>
        namespace store { template <typename T> struct Log {
            __attribute__((noinline)) int flush(T fd) { return fsync(fd) + 1; } }; }
        extern "C" int rust(int) asm("_ZN4core3ptr13drop_in_place17h0123456789abcdefE");
        __attribute__((noinline)) int rust(int fd) { return store::Log<long>().flush(fd) + 1; }
        int main(int count, char **) { return rust(-count) > 9; }""")
    build(kernel.dir, "program", source=source, compiler="g++")
    kernel.sh(f"{RECORD} -- ./program")
    assert functions(labels(kernel)[0])[1:] == ["store::Log<long>::flush",
                                                "core::ptr::drop_in_place", "main"]


@on_dev
def test_a_jit_is_named_by_its_perf_map(kernel):
    build(kernel.dir, "calls", "-fno-omit-frame-pointer")
    kernel.sh(f"{RECORD} -- ./calls jit >map; rm $(cat map)")
    assert functions(labels(kernel)[0]) == ["fsync", "inner", "JS:made up", "run_made_code", "main"]


@on_dev
def test_a_stripped_go_program(kernel):
    written(kernel.dir, "a.go", """package main
        import "syscall"
        //go:noinline
        func flush() { syscall.Fsync(-1) }
        func main() { flush() }""")
    run(["go", "build", "-ldflags=-s -w", "-o", "program", "a.go"], cwd=kernel.dir,
        env={"GOCACHE": str(kernel.dir / "cache"), "GOPATH": str(kernel.dir), "CGO_ENABLED": "0"})
    kernel.sh(f"{RECORD} -- ./program")
    stack, = labels(kernel)
    assert list(map(split, stack))[-4:-2] == [("main.flush", 4), ("main.main", 5)]
    assert functions(stack, "runtime.goexit")[-6:-4] == ["syscall.Syscall", "syscall.Fsync"]


@on_dev
def test_stacks_reach_each_output_and_contents_do_not(kernel, ktrail):
    build(kernel.dir, "calls", "-g")
    kernel.sh("ktrail record --user-stack syscall,file.sync -- ./calls plain; rm calls")
    assert " < outer (" in ktrail("report", "-e", "syscall.entry").stdout
    row = ktrail.row("sql", "select user_stack from syscalls where syscall = 'fsync'")
    assert functions(row["user_stack"].split("\n")) == PLAIN
    written(kernel.dir, "a.lua", """ktrail.on("syscall.entry", function(e)
        if e.syscall == "fsync" then print(table.concat(e.user_stack, "\\n")) end end)""")
    assert functions(ktrail("script", "a.lua").lines) == PLAIN
    assert (kernel.dir / "trace.ktr").stat().st_size < 20_000


@on_dev
def test_only_the_chosen_events_get_one(kernel):
    kernel.sh("ktrail record --user-stack file.write -- dd if=/dev/zero of=/dev/null count=2")
    rows = events(kernel, "trace.ktr")
    assert {row["event"] for row in rows if "user_stack" in row} == {"file.write"}
    assert {split(from_the_call_on(row["user_stack"])[0])[0]
            for row in rows if "user_stack" in row} == {"write"}
    refusal = kernel.sh("ktrail record --user-stack fsync -- true", status=(2, 125)).stderr
    assert "--syscall NAME" in refusal


@on_dev
def test_a_long_wait_has_the_stack_that_waited(kernel, ktrail):
    build(kernel.dir, "calls", "-g", "-fno-omit-frame-pointer")
    kernel.sh("""
        . $ROOT/tests/recording.sh
        mkfifo gate; ./calls later <gate & program=$!; exec 5>gate
        wait_until grep -q '^0 0x0 ' /proc/$program/syscall
        start_recording trace.ktr --user-stack wait -p $program
        echo >&5; wait $!
    """)
    wait, = events(kernel, "trace.ktr", "-e", "waits", "--where", "syscall == read")
    assert functions(wait["user_stack"]) == ["read", "wait_for_input", "main"]
    assert "wait_for_input" in ktrail("why").stdout
    assert not any("user_stack" in row for row in events(kernel, "trace.ktr", "-e", "syscall"))


@on_dev
def test_a_wait_that_outlasts_the_trace_has_its_stack(kernel, ktrail):
    build(kernel.dir, "calls", "-g", "-fno-omit-frame-pointer")
    kernel.sh("""
        mkfifo gate
        ktrail record --user-stack wait --duration 500ms -- ./calls later 0<>gate
    """)
    wait, = events(kernel, "trace.ktr", "-e", "waits", "--where", "unfinished == true")
    assert functions(wait["user_stack"]) == ["read", "wait_for_input", "main"]
    assert "wait_for_input" in ktrail("why").stdout


@on_dev
def test_a_file_that_is_rewritten_before_it_is_read_gives_no_names(kernel):
    """A library is opened when it is mapped, and read only when a stack first goes through it."""
    source = written(kernel.dir, "first.c", "int fsync(int); int first() { return fsync(-1) + 1; }")
    build(kernel.dir, "first.so", "-shared", "-fPIC", source=source)
    written(kernel.dir, "a.py", """if True:
        import ctypes, os, time
        call = ctypes.CDLL("./first.so").first
        time.sleep(0.5)
        os.utime("first.so")
        call()""")
    kernel.sh("ktrail record --user-stack syscall --syscall fsync -- /usr/bin/python3 -S a.py")
    stack, = labels(kernel)
    assert stack[1].startswith("first.so+") and stack[2:] == ["[cut]"]
