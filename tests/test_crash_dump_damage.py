"""Made-up crash dumps: the order of a ring's pages, missing pages, loops and absurd sizes."""

import struct

import pytest
from fake_dump import FakeKernel
from harness import ROOT

RING = [[1, 2], [3], [4], [5], [6, 7]]
RECORD_BYTES = 48


@pytest.fixture
def dead():
    kernel = FakeKernel()
    kernel.add_instance("ktracer", RING)
    return kernel


def report(ktrail, kernel, *options, status=0):
    return ktrail("report", "--format", "json", *options, kernel.write(ktrail.dir / "vmcore"),
                  status=status, timeout=30)


def numbers(done):
    return [row["fields"].get("number", "gap") for row in done.rows()]


def test_intact_dump(ktrail, dead):
    done = report(ktrail, dead)
    assert numbers(done) == [1, 2, 3, 4, 5, 6, 7] and not done.stderr
    row = done.rows()[0]
    assert (row["time"], row["comm"], row["event"]) == (1001, "seven", "demo:sample")
    assert row["fields"] == {"number": 1, "wide": 0, "small": 0, "name": "a", "text": "b"}


@pytest.mark.parametrize("layout, expected", [
    (dict(ring=[[3], [4], [1], [2]], head=2, commit=1), [1, 2, 3, 4]),
    (dict(ring=[[1], [2], [99], [99]], commit=1), [1, 2]),
    (dict(ring=[[4], [5]], reader=[1, 2, 3], consumed=RECORD_BYTES), [2, 3, 4, 5]),
    (dict(ring=[[99], [99]], reader=[1, 2], commit=None), [1, 2]),
    (dict(ring=[[8], [9]], reader=[1], overrun=6), [1, "gap", 8, 9]),
], ids=["wrapped", "stale pages", "partly read", "writing on the reader page", "lapped reader"])
def test_order_of_pages(ktrail, layout, expected):
    kernel = FakeKernel()
    kernel.add_instance(None, **layout)
    assert numbers(report(ktrail, kernel)) == expected


@pytest.mark.parametrize("page_size, bits, notes", [
    (4096, 39, {}), (4096, 48, {}), (4096, 52, {}), (16384, 47, {}), (16384, 48, {}),
    (65536, 42, {}), (65536, 48, {}),
    (4096, 48, {"NUMBER(VA_BITS)": 52, "NUMBER(TCR_EL1_T1SZ)": 16}),
    (65536, 52, {"NUMBER(TCR_EL1_T1SZ)": 16}),
])
def test_arm64_page_sizes(ktrail, dead, page_size, bits, notes):
    """The last two are built for 52 bits, and run on a processor with 48."""
    dead.notes.update(notes)
    dump = dead.write(ktrail.dir / "vmcore", arm=(page_size, bits))
    assert numbers(ktrail("report", "--format", "json", dump)) == [1, 2, 3, 4, 5, 6, 7]
    assert ktrail.row("info", dump)["machine"] == "aarch64"


def test_choice_of_instance(ktrail):
    kernel = FakeKernel()
    kernel.add_instance(None, [[]])
    kernel.add_instance("one", [[1]])
    done = report(ktrail, kernel)
    assert numbers(done) == [1] and not done.stderr
    kernel.add_instance("two", [[2, 3]])
    done = report(ktrail, kernel)
    assert numbers(done) == [2, 3] and "one (1 records)" in done.stderr
    kernel.add_instance("ktracer", [[4]])
    assert numbers(report(ktrail, kernel)) == [4]
    assert numbers(report(ktrail, kernel, "--instance", "one")) == [1]
    assert "holds no trace records" in report(ktrail, kernel, "--instance", "top", status=1).stderr
    assert "two (2 records)" in report(ktrail, kernel, "--instance", "three", status=2).stderr


@pytest.mark.parametrize("part", ["pages", "descriptors"])
def test_missing_page_costs_only_its_records(ktrail, dead, part):
    dead.missing.add(getattr(dead, part)[2])
    done = report(ktrail, dead, status=3)
    assert numbers(done) == [1, 2, 3, "gap", 5, 6, 7]
    assert "lacks pages of the trace buffer" in done.stderr


def test_missing_fields_are_rebuilt_or_shown_as_bytes(ktrail, dead):
    whole = report(ktrail, dead).rows()
    dead.missing.add(dead.field)
    assert report(ktrail, dead).rows() == whole
    dead.set("trace_event_class", dead.event_class, fields_array=0)
    done = report(ktrail, dead, status=3)
    assert "lacks the fields of demo:sample" in done.stderr
    assert [row["time"] for row in done.rows()] == [row["time"] for row in whole]
    assert done.rows()[0]["fields"]["data"].startswith("0x01000000")


def no_btf(dead):
    del dead.symbols["__start_BTF"]


def no_ftrace(dead):
    del dead.symbols["ftrace_trace_arrays"]


def no_records(dead):
    for page in dead.pages:
        dead.poke(page + 8, 0)


@pytest.mark.parametrize("damage, cause", [
    (no_btf, "has no BTF"),
    (no_ftrace, "CONFIG_FTRACE"),
    (no_records, "holds no trace records"),
    (lambda dead: dead.notes.update({"SYMBOL(kallsyms_names)": 0}), "symbols cannot be found"),
    (lambda dead: dead.poke(dead.symbols["__start_BTF"], 0), "BTF is damaged"),
    (lambda dead: dead.poke(dead.descriptors[1] + 8, dead.descriptors[3]), "run in a loop"),
    (lambda dead: dead.poke(dead.instance + 8, dead.instance + 8), "runs in a loop"),
    (lambda dead: dead.poke(dead.call + 8, dead.call + 8), "runs in a loop"),
    (lambda dead: dead.poke(dead.symbols["nr_cpu_ids"], 1 << 30, 4), "1073741824 CPUs"),
    (lambda dead: dead.symbols.update(__stop_BTF=dead.instance + (1 << 30)), "limit is 64 MiB"),
    (lambda dead: dead.set("trace_buffer", dead.buffer, subbuf_order=18),
     "pages of 1073741824 bytes"),
    (lambda dead: dead.notes.update({"SYMBOL(kallsyms_num_syms)": f"{dead.put(b'zzzz'):x}"}),
     "2054847098 symbols"),
    (lambda dead: dead.set("saved_cmdlines_buffer", dead.comms, cmdline_num=1 << 31), "task names"),
    (lambda dead: dead.set("mod_kallsyms", dead.add_module("f", 1), num_symtab=1 << 31),
     "modules claim"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_refusal_names_the_cause(ktrail, dead, damage, cause):
    damage(dead)
    assert cause in report(ktrail, dead, status=1).stderr


def test_dump_without_vmcoreinfo(ktrail, dead):
    path = dead.write(ktrail.dir / "vmcore", note_name=b"SOMETHING")
    assert "no VMCOREINFO" in ktrail("report", path, status=1).stderr


def test_headers_that_crash_libkdumpfile_give_one_line(ktrail, dead):
    with open(dead.write(ktrail.dir / "vmcore"), "r+b") as dump:
        dump.seek(40)  # e_shoff
        dump.write(struct.pack("<Q", 11 << 48))
    for path in ("vmcore", ROOT / "tests/samples/absurd-kdump-header"):
        done = ktrail("info", path, status=1)
        assert "header is damaged" in done.stderr and done.stderr.count("\n") == 1


def flatten(data):
    pieces = [struct.pack(">QQ", at, len(data[at:at + 5000])) + data[at:at + 5000]
              for at in reversed(range(0, len(data), 5000))]
    return b"makedumpfile".ljust(4096, b"\0") + b"".join(pieces) + b"\xff" * 16


def test_flattened_dump(ktrail, dead):
    whole = report(ktrail, dead).stdout
    flat = flatten((ktrail.dir / "vmcore").read_bytes())
    command = ["report", "--format", "json", "-"]
    assert ktrail(*command, input=flat).stdout == whole
    assert ktrail(*command, input=flat[:-3], status=3).stdout == whole
    assert "absurd" in ktrail(*command, input=flat[:4096] + b"\x7f" * 16, status=1).stderr


def test_crashs_folder_is_read_and_two_dumps_are_refused(ktrail, dead):
    (ktrail.dir / "dmesg.txt").write_text("[    0.000000] Linux version 6.6.6\n")
    dead.write(ktrail.dir / "vmcore")
    assert len(ktrail.rows("report", ktrail.dir)) == 7
    dead.write(ktrail.dir / "other")
    assert "two dumps" in ktrail("report", "vmcore", "other", status=1).stderr
