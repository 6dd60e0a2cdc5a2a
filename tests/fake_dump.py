"""A tiny kernel's crash dump, with its own kallsyms and BTF, for tests to damage at will.

Its structs have the real names but layouts of their own, as a reader must not assume any.
"""

import struct

from ring_pages import SAMPLE, Machine, entry, page

BASE = 0xffffffff80000000
PAGE = 4096
MACHINE = Machine()
# A member is a pointer or a long, unless it has ':' and a size or a struct's name after it.
STRUCTS = {
    "list_head": "next prev",
    "array_buffer": "tr buffer",
    "tracer": "name",
    "trace_array": "name list:list_head array_buffer:array_buffer clock_id:4 current_trace",
    "trace_buffer": "flags:4 record_disabled:4 buffers subbuf_order:4",
    "ring_buffer_per_cpu": "nr_pages reader_page commit_page entries overrun last_overrun read",
    "buffer_page": "list:list_head read:4 page",
    "trace_event": "type:4",
    "trace_event_class": "system fields:list_head fields_array",
    "trace_event_call": "class list:list_head name event:trace_event print_fmt flags:4",
    "ftrace_event_field": "link:list_head name type offset:4 size:4 is_signed:4",
    "trace_event_fields": "type name size:4 align:4 is_signed:4",
    "saved_cmdlines_buffer": "map_cmdline_to_pid cmdline_num:4 saved_cmdlines",
    "mod_kallsyms": "symtab num_symtab:4 strtab typetab",
    "module": "list:list_head name:8 kallsyms",
}


def _describe():
    """Returns the BTF, each struct's size, and each member's offset and size."""
    names, types, ids, sizes, members = bytearray(1), b"", {}, {"4": 4, "8": 8}, {}

    def named(text):
        names.extend(text.encode() + b"\0")
        return len(names) - len(text) - 1

    for size in "48":
        types += struct.pack("<4I", named(f"u{size}"), 1 << 24, int(size), 8 * int(size))
        ids[size] = len(ids) + 1
    for name, text in STRUCTS.items():
        offset, body = 0, b""
        for member, _, kind in (each.partition(":") for each in text.split()):
            body += struct.pack("<3I", named(member), ids[kind or "8"], 8 * offset)
            members[name, member] = offset, sizes[kind or "8"]
            offset += sizes[kind or "8"]
        types += struct.pack("<3I", named(name), 4 << 24 | len(text.split()), offset) + body
        ids[name], sizes[name] = len(ids) + 1, offset
    header = struct.pack("<HBB5I", 0xeb9f, 1, 0, 24, 0, len(types), len(types), len(names))
    return header + types + names, sizes, members


BTF, SIZES, MEMBERS = _describe()


class FakeKernel:
    """With `spread`, each part of a buffer or a format has a page to itself, for `missing`."""

    def __init__(self, spread=True):
        self.memory, self.spread, self.missing = bytearray(8), spread, set()
        self.symbols = {"__start_BTF": self.put(BTF), "__stop_BTF": BASE + len(self.memory),
                        "nr_cpu_ids": self.put(struct.pack("<I", 1))}
        for name in ("ftrace_trace_arrays", "ftrace_events", "modules"):
            self.symbols[name] = self.empty_list(self.put(bytes(16)))
        self.comms = self.new("saved_cmdlines_buffer", cmdline_num=1,
                              map_cmdline_to_pid=self.put(struct.pack("<I", 7)),
                              saved_cmdlines=self.put(b"seven".ljust(16, b"\0")))
        self.symbols["savedcmd"] = self.put(struct.pack("<Q", self.comms))
        self.notes = {"OSRELEASE": "6.6.6", "PAGESIZE": PAGE, "NUMBER(phys_base)": 0}
        self._add_event(SAMPLE)

    def put(self, data, apart=False):
        alignment = PAGE if apart and self.spread else 1
        self.memory += bytes(-len(self.memory) % alignment)
        address = BASE + len(self.memory)
        self.memory += data + bytes(-len(data) % alignment)
        return address

    def poke(self, address, value, size=8):
        self.memory[address - BASE:address - BASE + size] = value.to_bytes(size, "little")

    def set(self, kind, address, **values):
        for member, value in values.items():
            offset, size = MEMBERS[kind, member]
            value = self.put(value.encode() + b"\0") if isinstance(value, str) else value
            self.poke(address + offset, value, size)

    def new(self, kind, apart=False, **values):
        address = self.put(bytes(SIZES[kind]), apart)
        self.set(kind, address, **values)
        return address

    def empty_list(self, head):
        self.set("list_head", head, next=head, prev=head)
        return head

    def link(self, head, entry):
        """Adds at the front, as the kernel does."""
        first, = struct.unpack_from("<Q", self.memory, head - BASE)
        self.set("list_head", entry, next=first, prev=head)
        self.set("list_head", first, prev=entry)
        self.set("list_head", head, next=entry)

    def _add_event(self, event):
        fields = [(kind + "[8]" * ("[" in name), name.split("[")[0], code, offset, size)
                  for kind, name, code, offset, size in list(event.layout(MACHINE))[4:]]
        self.event_class = self.new("trace_event_class", system=event.system)
        head = self.empty_list(self.event_class + MEMBERS["trace_event_class", "fields"][0])
        table = self.put(bytes(SIZES["trace_event_fields"] * (len(fields) + 1)))
        self.set("trace_event_class", self.event_class, fields_array=table)
        for i, (kind, name, code, offset, size) in enumerate(fields):
            same = {"type": kind, "name": name, "size": size, "is_signed": code in "ih"}
            self.set("trace_event_fields", table + i * SIZES["trace_event_fields"],
                     align=MACHINE.size(code[-1]), **same)
            self.field = self.new("ftrace_event_field", apart=True, offset=offset, **same)
            self.link(head, self.field)
        self.call = self.new("trace_event_call", name=event.name, event=event.id,
                             **{"class": self.event_class})
        self.link(self.symbols["ftrace_events"], self.call + MEMBERS["trace_event_call", "list"][0])

    def add_module(self, function, address):
        tables = self.new("mod_kallsyms", num_symtab=2, strtab=function, typetab="?t",
                          symtab=self.put(bytes(24) + struct.pack("<QQQ", 0, address, 0)))
        self.link(self.symbols["modules"],
                  self.new("module", name=int.from_bytes(b"mod", "little"), kallsyms=tables))
        return tables

    def _buffer_page(self, numbers):
        entries = b"".join(entry(MACHINE, 1, SAMPLE.record(MACHINE, 7, n, 0, 0, b"a", b"b\0"))
                           for n in numbers)
        data = self.put(page(MACHINE, 1000 * sum(numbers[:1]), entries, size=0), apart=True)
        return self.new("buffer_page", apart=True, page=data), data

    def add_instance(self, name, ring, head=0, commit=-1, reader=(), consumed=0, overrun=0):
        """`ring` has each page's record numbers. Sets .descriptors and .pages to their places."""
        self.descriptors, self.pages = zip(*map(self._buffer_page, ring))
        for i, descriptor in enumerate(self.descriptors):
            following = (i + 1) % len(ring)
            self.set("list_head", descriptor, prev=self.descriptors[i - 1],
                     next=self.descriptors[following] | (following == head))
        reader_page, _ = self._buffer_page(reader)
        self.set("buffer_page", reader_page, read=consumed)
        cpu = self.new("ring_buffer_per_cpu", nr_pages=len(ring), reader_page=reader_page,
                       commit_page=reader_page if commit is None else self.descriptors[commit],
                       entries=sum(map(len, [*ring, reader])) + overrun, overrun=overrun)
        self.buffer = self.new("trace_buffer", buffers=self.put(struct.pack("<Q", cpu)))
        self.instance = self.new("trace_array", name=name or 0, array_buffer=self.buffer << 64,
                                 current_trace=self.new("tracer", name="nop"))
        self.link(self.symbols["ftrace_trace_arrays"], self.instance + 8)

    def _add_kallsyms(self):
        """Each token is the letter with its own number."""
        symbols = sorted(self.symbols.items(), key=lambda item: item[1])
        parts = {
            "num_syms": struct.pack("<I", len(symbols)),
            "names": b"".join(bytes([len(name) + 1]) + b"D" + name.encode() for name, _ in symbols),
            "token_table": b"".join(bytes([i, 0]) for i in range(256)),
            "token_index": struct.pack("<256H", *range(0, 512, 2)),
            "offsets": b"".join(struct.pack("<I", address - BASE) for _, address in symbols),
            "relative_base": struct.pack("<Q", BASE),
        }
        for name, data in parts.items():
            self.notes.setdefault(f"SYMBOL(kallsyms_{name})", f"{self.put(data):x}")

    def _vmcoreinfo(self):
        return "".join(f"{key}={value}\n" for key, value in self.notes.items()).encode()

    def flat(self):
        """What the fuzz target takes."""
        self._add_kallsyms()
        return self._vmcoreinfo() + b"\0" + self.memory

    def _add_page_tables(self):
        table = 0x81  # present, and a large page at physical address 0
        for index in (0, 510, 511):
            address = self.put(bytes(8 * index) + struct.pack("<Q", table), apart=True)
            table = address - BASE | 1
        self.notes["SYMBOL(init_top_pgt)"] = f"{address:x}"

    def _add_arm_page_tables(self, page_size, bits):
        """Maps page by page, in as many levels as the address has bits for."""
        def table(entries):
            self.memory += bytes(-len(self.memory) % page_size)
            return self.put(entries.ljust(page_size, b"\0")) - BASE

        shift = page_size.bit_length() - 1
        below = table(b"".join(struct.pack("<Q", at | 3)
                               for at in range(0, len(self.memory), page_size)))
        for low in range(2 * shift - 3, bits, shift - 3):
            index = (BASE % (1 << bits) >> low) % (page_size // 8)
            below = table(bytes(8 * index) + struct.pack("<Q", below | 3))
        del self.notes["NUMBER(phys_base)"]
        self.notes = {"NUMBER(VA_BITS)": bits, **self.notes, "PAGESIZE": page_size,
                      "SYMBOL(swapper_pg_dir)": f"{BASE + below:x}",
                      "NUMBER(kimage_voffset)": f"{BASE:#x}"}

    def write(self, path, note_name=b"VMCOREINFO", arm=None):
        """`arm` is the page size and the bits of an address, for arm64 instead of x86-64."""
        self._add_kallsyms()
        if arm:
            self._add_arm_page_tables(*arm)
        else:
            self._add_page_tables()
        text = self._vmcoreinfo()
        note = struct.pack("<3I12s", 11, len(text), 0, note_name) + text + bytes(-len(text) % 4)
        kept = [at for at in range(0, len(self.memory), PAGE)
                if not any(0 <= address - BASE - at < PAGE for address in self.missing)]
        start = 64 + 56 * (len(kept) + 1)
        header = struct.pack("<4sBBB9xHHIQQQIHHH6x", b"\x7fELF", 2, 1, 1, 4, 183 if arm else 62, 1,
                             0, 64, 0, 0, 64, 56, len(kept) + 1)
        segments = [(4, 0, start, 0, 0, len(note), len(note), 0)]
        segments += [(1, 7, start + len(note) + at, BASE + at, at, PAGE, PAGE, 0) for at in kept]
        path.write_bytes(header + b"".join(struct.pack("<II6Q", *each) for each in segments) +
                         note + self.memory)
        return path
