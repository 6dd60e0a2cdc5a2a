"""Writes ftrace records, pages and formats, for a kernel of any word size and byte order."""

import struct
from dataclasses import dataclass

PAGE_SIZE = 4096
COMMON = [("unsigned short", "common_type", "H"), ("unsigned char", "common_flags", "B"),
          ("unsigned char", "common_preempt_count", "B"), ("int", "common_pid", "i")]


@dataclass(frozen=True)
class Machine:
    order: str = "<"
    long: int = 8

    def code(self, code):
        """struct's letters, with l and L as wide as this kernel's long."""
        return code.replace("l", "q").replace("L", "Q") if self.long == 8 else code

    def pack(self, code, *values):
        return struct.pack(self.order + self.code(code), *values)

    def size(self, code):
        return struct.calcsize("<" + self.code(code))


@dataclass
class Format:
    """A field is (C type, name, struct code). A __data_loc or __rel_loc one takes bytes."""
    id: int
    system: str
    name: str
    fields: list
    print: str = '""'

    def layout(self, machine):
        offset = 0
        for kind, name, code in COMMON + self.fields:
            offset += -offset % machine.size(code[-1])
            yield kind, name, code, offset, machine.size(code)
            offset += machine.size(code)

    def text(self, machine):
        lines = [f"\tfield:{kind} {name};\toffset:{offset};\tsize:{size};"
                 f"\tsigned:{int(code[-1] in 'bhilq')};\n"
                 for kind, name, code, offset, size in self.layout(machine)]
        return (f"name: {self.name}\nID: {self.id}\nformat:\n{''.join(lines[:4])}\n"
                f"{''.join(lines[4:])}\nprint fmt: {self.print}\n").encode()

    def record(self, machine, tid, *values, flags=0, tail=b""):
        layout = list(self.layout(machine))
        data = bytearray(sum(layout[-1][3:])) + tail
        for (kind, _, code, offset, size), value in zip(layout, (self.id, flags, 0, tid, *values)):
            if "_loc" in kind:
                start = len(data) - (offset + size if "__rel_loc" in kind else 0)
                data += value
                value = len(value) << 16 | start
            data[offset:offset + size] = machine.pack(
                code, *(value if isinstance(value, list) else [value]))
        return bytes(data)


def word(machine, kind, delta):
    return machine.pack("I", kind << 27 | delta if machine.order == ">" else delta << 5 | kind)


def entry(machine, delta, record):
    """A record with its header, and before it a time extend if `delta` needs one."""
    record += bytes(-len(record) % 4)
    extend = b""
    if delta >> 27:
        extend, delta = word(machine, 30, delta % (1 << 27)) + machine.pack("I", delta >> 27), 0
    if len(record) <= 112:
        return extend + word(machine, len(record) // 4, delta) + record
    return extend + word(machine, 0, delta) + machine.pack("I", len(record) + 4) + record


def page(machine, stamp, entries, dropped=None, size=PAGE_SIZE):
    """`dropped` is how many records were lost before it; 0 if the page does not say."""
    flags = 0 if dropped is None else 3 << 30 if dropped else 1 << 31
    count = machine.pack("L", dropped) if dropped else b""
    return (machine.pack("QL", stamp, len(entries) | flags) + entries + count).ljust(size, b"\0")


def pages(machine, records, size=PAGE_SIZE):
    """As many pages as the (time, record) pairs need."""
    done, entries, stamp, last = [], b"", None, None
    for time, record in records:
        if entries and len(entries) + len(record) + 36 > size:
            done.append(page(machine, stamp, entries, size=size))
            entries = b""
        if not entries:
            stamp = last = time
        entries += entry(machine, time - last, record)
        last = time
    return done + [page(machine, stamp, entries, size=size)] * bool(entries)


FUNCTION = Format(1, "ftrace", "function",
                  [("unsigned long", "ip", "L"), ("unsigned long", "parent_ip", "L")],
                  '" %ps <-- %ps", (void *)REC->ip, (void *)REC->parent_ip')
STACK = Format(4, "ftrace", "kernel_stack",
               [("int", "size", "i"), ("unsigned long", "caller[2]", "2L")])
PRINT = Format(5, "ftrace", "print", [("unsigned long", "ip", "L"), ("char", "buf[]", "0s")],
               '"%ps: %s", (void *)REC->ip, REC->buf')
BPRINT = Format(6, "ftrace", "bprint",
                [("unsigned long", "ip", "L"), ("const char *", "fmt", "L"),
                 ("u32", "buf[]", "0s")],
                '"%ps: %s", (void *)REC->ip, REC->fmt')
SAMPLE = Format(700, "demo", "sample",
                [("int", "number", "i"), ("u64", "wide", "Q"), ("short", "small", "h"),
                 ("char", "name[8]", "8s"), ("__data_loc char[]", "text", "I")],
                '"%d", REC->number')
SYS_ENTER = Format(701, "raw_syscalls", "sys_enter",
                   [("long", "id", "l"), ("unsigned long", "args[6]", "6L")])
SYS_EXIT = Format(702, "raw_syscalls", "sys_exit", [("long", "id", "l"), ("long", "ret", "l")])
FORMATS = [FUNCTION, STACK, PRINT, BPRINT, SAMPLE, SYS_ENTER, SYS_EXIT]
