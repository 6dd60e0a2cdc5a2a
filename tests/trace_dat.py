"""Writes trace.dat files, and reads what trace-cmd says is in one."""

import re
import struct
import subprocess
import zlib
from dataclasses import dataclass, field

from harness import run
from ring_pages import FORMATS, PAGE_SIZE, Machine

BUFFER, UNAME, CPU_COUNT, MODULES = 3, 5, 8, 25
CODECS = {
    "zlib": zlib.compress,
    "zstd": lambda data: subprocess.run(["zstd", "-c"], input=data, capture_output=True,
                                        check=True).stdout,
}


@dataclass
class TraceDat:
    """`buffers` maps an instance's name, "" for the top one, to a list of pages for each CPU."""
    buffers: dict
    machine: Machine = Machine()
    formats: list = field(default_factory=lambda: FORMATS)
    symbols: dict = field(default_factory=dict)
    strings: dict = field(default_factory=dict)
    comms: dict = field(default_factory=dict)
    options: list = field(default_factory=list)
    modules: bytes = b""
    uname: str = "Linux box 6.1.0 x86_64"

    def write(self, path, version=7, compression="none"):
        data = bytearray(b"\x17\x08\x44tracing%d\0" % version)
        data += self.machine.pack("BBI", self.machine.order == ">", self.machine.long, PAGE_SIZE)
        path.write_bytes(self._version_6(data) if version == 6 else
                         self._version_7(data, compression))
        return path

    def _sized(self, code, data):
        return self.machine.pack(code, len(data)) + data

    def _formats(self, system):
        texts = [self._sized("Q", each.text(self.machine))
                 for each in self.formats if each.system == system]
        return self.machine.pack("I", len(texts)) + b"".join(texts)

    def _parts(self):
        size = self.machine.long
        header = ("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                  f"\tfield: local_t commit;\toffset:8;\tsize:{size};\tsigned:1;\n"
                  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
                  f"\tfield: char data;\toffset:{8 + size};\tsize:{4088 - size};\tsigned:1;\n")
        systems = sorted({each.system for each in self.formats} - {"ftrace"})

        def lines(code, pattern, table):
            return self._sized(code, "".join(pattern % item for item in table.items()).encode())

        return [b"header_page\0" + self._sized("Q", header.encode()) +
                b"header_event\0" + self._sized("Q", b"# compressed entry header\n"),
                self._formats("ftrace"),
                self.machine.pack("I", len(systems)) +
                b"".join(name.encode() + b"\0" + self._formats(name) for name in systems),
                lines("I", "%x T %s\n", self.symbols), lines("I", '0x%x : "%s"\n', self.strings),
                lines("Q", "%d %s\n", self.comms)]

    def _options(self, *more):
        options = [(UNAME, self.uname.encode() + b"\0"), *self.options, *more]
        return b"".join(self.machine.pack("H", id) + self._sized("I", body) for id, body in options)

    def _cpu_count(self):
        return max(map(len, self.buffers.values()))

    def _version_6(self, data):
        pack = self.machine.pack
        data += b"".join(self._parts()) + pack("I", self._cpu_count()) + b"options  \0"
        data += self._options()
        places = {}
        for name in filter(None, self.buffers):
            places[name] = len(data) + 6
            data += pack("H", BUFFER) + self._sized("I", bytes(8) + name.encode() + b"\0")
        data += bytes(2)
        for name, cpus in self.buffers.items():
            if name:
                data[places[name]:places[name] + 8] = pack("Q", len(data))
            data += b"flyrecord\0"
            table = len(data)
            data += bytes(16 * self._cpu_count())
            data += bytes(-len(data) % PAGE_SIZE)
            for cpu, pages in enumerate(cpus):
                struct.pack_into(self.machine.order + "QQ", data, table + 16 * cpu, len(data),
                                 len(pages) * PAGE_SIZE)
                data += b"".join(pages)
        return data

    def _version_7(self, data, compression):
        pack, codec = self.machine.pack, CODECS.get(compression)

        def block(content):
            packed = codec(content)
            return pack("II", len(packed), len(content)) + packed

        def section(id, body, compressed=bool(codec)):
            start = len(data)
            data.extend(pack("HHIQ", id, compressed, 0, len(body)) + body)
            return start

        data += compression.encode() + b"\0" + b"1\0" + bytes(8)
        first = len(data) - 8
        options = [(id, pack("Q", section(id, block(part) if codec else part)))
                   for id, part in enumerate(self._parts(), 16)]
        if self.modules:
            options.append((MODULES, pack("Q", section(MODULES, self.modules, False))))
        options.append((CPU_COUNT, pack("I", self._cpu_count())))
        for name, cpus in self.buffers.items():
            body, table = bytearray(), []
            for cpu, pages in enumerate(cpus):
                body += bytes(-(len(data) + 16 + len(body)) % PAGE_SIZE)
                chunks = [b"".join(pages[i:i + 2]) for i in range(0, len(pages), 2)]
                content = b"".join(map(block, chunks) if codec else chunks)
                if pages:
                    table.append(pack("IQQ", cpu, len(data) + 16 + len(body), len(content)))
                    body += (pack("I", len(chunks)) if codec else b"") + content
            options.append((BUFFER, pack("Q", section(BUFFER, body)) + name.encode() +
                            b"\0local\0" + pack("II", PAGE_SIZE, len(table)) + b"".join(table)))
        data[first:first + 8] = pack("Q", section(0, self._options(*options, (0, bytes(8))), False))
        section(15, b"section\0", False)
        return data


LINE = re.compile(r"(?:\S+: )? *(.+)-(\d+) +\[(\d+)\](?:-0x\w+| \S{5})? +"
                  r"(\d+)\.(\d{9}): (\w+): *(.*)")


def trace_cmd_report(path, *options):
    """Each record as a dict, with what follows the event's name as `text`."""
    records = []
    for line in run(["trace-cmd", "report", "-t", *options, "-i", path]).lines:
        if match := LINE.fullmatch(line):
            comm, tid, cpu, seconds, ns, name, text = match.groups()
            records.append({"time": int(seconds + ns), "cpu": int(cpu), "tid": int(tid),
                            "comm": comm, "name": name, "text": text})
    return records


def _raw_value(ours, theirs, machine):
    """Whether a value is the one that `trace-cmd report -R` prints."""
    if isinstance(ours, int):
        numbers = {int(theirs, base) % (1 << 64) for base in (10, 16)
                   if re.fullmatch(r"-?\d+" if base == 10 else r"(0x)?[0-9a-f]+", theirs)}
        return ours % (1 << 64) in numbers or ours % (1 << 32) in numbers
    # trace-cmd 3.3 has an address in parentheses, after its symbol if there is one.
    if found := re.fullmatch(r"(\S*) \((0x\w+)\)", theirs):
        theirs = found[1] or found[2]
    if theirs.startswith("ARRAY["):
        data = bytes.fromhex(theirs[6:-1].replace(",", ""))
        return data == b"".join(machine.pack("L", int(each, 16)) for each in ours.split(","))
    if device := re.fullmatch(r"(\d+),(\d+)", ours):
        return _raw_value(int(device[1]) << 20 | int(device[2]), theirs, machine)
    return ours == theirs or (ours.startswith("0x") and _raw_value(int(ours, 16), theirs, machine))


def assert_same_as_trace_cmd(ktrail, path, machine=Machine()):
    """Compares time, CPU, task and every field. Returns ktrail's rows."""
    ours = [row for row in ktrail.rows("report", "--raw", path) if row["event"] != "trace.lost"]
    raw, text = trace_cmd_report(path, "-R"), trace_cmd_report(path, "-N")
    assert len(ours) == len(raw) > 0
    for row, record, shown in zip(ours, raw, text):
        fields = row["fields"]
        assert [row[key] for key in ("time", "cpu", "tid")] == \
            [record[key] for key in ("time", "cpu", "tid")]
        assert row["event"].split(":")[1] == record["name"]
        if record["tid"] and record["comm"] != "<...>":
            assert row["comm"] == record["comm"], record
        if record["name"] in ("print", "bprint"):
            assert f"{fields['ip']}: {fields['buf']}".split("\n")[0] == shown["text"]
            continue
        pattern = " ".join(f"{name}=(.*)" for name in fields)
        values = re.fullmatch(pattern, record["text"])
        assert values, (row, record)
        for name, theirs in zip(fields, values.groups()):
            assert _raw_value(fields[name], theirs, machine), (name, row, record)
    return ours
