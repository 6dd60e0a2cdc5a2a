"""Writes .ktr files from Python, by docs/file-format.md alone, for traces with known answers.

    trace = Trace()
    trace.add(1000, "syscall.entry", tid=7, comm="cat", syscall="read", arg0=3)
    trace.call(2000, 500, "read", ret=-2, tid=7)
    trace.write(ktrail.dir / "trace.ktr")

Keywords other than cpu, task, pid, tid, comm, cgroup, container and inner are fields; `fields={}`
takes any name. A device is a (major, minor) pair, and None is absent. A stack is a list of names or
Frames, and may end in CUT. `argv` is a list of texts. `kinds` overrides a field's kind.

It writes the oldest format version that can hold the trace, unless `version` says which.
"""

import struct
from collections import namedtuple

import xxhash

MARKER = b"\x89KTR\r\n\x1a\n"
(INT, UINT, HEX, BOOL, STRING, SYMBOL, STACK, TEXT, BYTES, DEVICE, TIME, DURATION, SIZE, RESULT,
 SIGNAL, LIST) = range(16)
NO_CPU = 0xffff
TIME_MIN, TIME_MAX = -2**63, 2**63 - 1
CUT = "[cut]"
Frame = namedtuple("Frame", "name module build_id file line address", defaults=["", "", "", 0, 0])


def varint(value):
    value &= 2**64 - 1
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7f | 0x80)
        value >>= 7
    return bytes(out + bytes([value]))


def signed(value):
    return varint(value << 1 ^ value >> 63)


def raw(text):
    return text if isinstance(text, bytes) else text.encode()


def sized(data):
    return varint(len(data)) + data


def stream(parts):
    return varint(0) + sized(b"".join(parts))


def chunk(kind, body):
    seed = int.from_bytes(kind, "little")
    checksum = xxhash.xxh3_64_intdigest(body, seed)
    return MARKER + kind + struct.pack("<IQ", len(body), checksum) + body


def chunks(data):
    """The (offset, kind, body) of each chunk of an intact file."""
    offset = 0
    while offset < len(data):
        size, = struct.unpack_from("<I", data, offset + 12)
        yield offset, data[offset + 8:offset + 12], data[offset + 24:offset + 24 + size]
        offset += 24 + size


def kind_of(value):
    return {bool: BOOL, int: INT, tuple: DEVICE, list: STACK}.get(type(value), STRING)


def number(table, key):
    return table.setdefault(key, len(table))


class Dictionary:
    """What one chunk's events refer to by number."""

    def __init__(self, version):
        self.version, self.names, self.frames, self.stacks = version, {}, {}, {}

    def name(self, text):
        return number(self.names, raw(text))

    def stack(self, frames):
        if self.version == 1:
            return self.name("\n".join(frames))
        cut = frames[-1:] == [CUT]
        numbers = [number(self.frames, frame if isinstance(frame, Frame) else Frame(frame))
                   for frame in frames[:len(frames) - cut]]
        return number(self.stacks, b"".join(map(varint, [len(numbers) << 1 | cut, *numbers])))

    def task_info(self, task, pid, tid, comm, cgroup="", container="", inner=(0, 0)):
        out = varint(task) + signed(pid) + signed(tid - pid) + varint(self.name(comm))
        if self.version == 1:
            return out
        return (out + varint(self.name(cgroup)) + varint(self.name(container)) +
                signed(inner[0]) + signed(inner[1] - inner[0]))

    def streams(self):
        frames, last = [], 0
        for *names, line, address in self.frames:
            step = (address - last + 2**63) % 2**64 - 2**63
            frames += [*(varint(self.name(name)) for name in names), varint(line), signed(step)]
            last = address
        names = stream(map(sized, self.names))
        return names if self.version == 1 else names + stream(frames) + stream(self.stacks)


def column(kind, values, dictionary):
    if kind == LIST:
        return stream(sized(b"".join(raw(item) + b"\0" for item in value)) for value in values)
    if kind in (TEXT, BYTES):
        return stream(sized(raw(value)) for value in values)
    if kind not in (STRING, SYMBOL, STACK):
        return stream([b"\0\0"] + [varint(value[0] << 20 | value[1] if kind == DEVICE else value)
                                   for value in values])
    seen, last, parts = {}, 0, []
    for value in values:
        entry = dictionary.stack(value) if kind == STACK else dictionary.name(value)
        if entry in seen:
            parts.append(varint(len(seen) - seen[entry]))
        else:
            number(seen, entry)
            parts.append(varint(0) + signed(entry - last))
            last = entry
    return stream(parts)


class Trace:
    def __init__(self, start=0, end=None, wall_start=1_700_000_000 * 10**9, host="testhost", cpus=4,
                 facts=None, kinds=None, id=b"0123456789abcdef", machine="x86_64",
                 version=None, filtered="", clock_steps=(), first_sequence=0):
        self.start, self.end, self.wall_start, self.id = start, end, wall_start, id
        self.host, self.cpus, self.machine = host, cpus, machine
        self.first_sequence = first_sequence
        self.facts, self.kinds = facts or {}, {"argv": LIST, **(kinds or {})}
        self.events, self.types, self.comms, self.places = [], {}, {}, {}
        self.filtered, self.clock_steps, self.chosen_version = filtered, clock_steps, version
        self.needs_version_2 = bool(filtered or clock_steps)

    @property
    def version(self):
        return self.chosen_version or 1 + self.needs_version_2

    def add(self, time, event, cpu=0, tid=100, pid=None, task=None, comm=None, fields=None,
            cgroup=None, container="", inner=(0, 0), **more):
        """A task keeps its last name and cgroup. With tid=None the event has no task."""
        if event in ("process.snapshot", "process.exec"):
            more["cgroup"] = (fields or {}).get("cgroup", cgroup)
        values = {key: value for key, value in {**(fields or {}), **more}.items()
                  if value is not None}
        known = self.types.setdefault(event, {})
        for key, value in values.items():
            known.setdefault(key, self.kinds.get(key, kind_of(value)))
            if known[key] == LIST or known[key] == STACK and Frame in map(type, value):
                self.needs_version_2 = True
        if tid is None:
            task_info = (0, -1, -1, b"")
        else:
            task = task or tid or 2**32 + cpu
            self.comms[task] = self.comms.get(task, "test") if comm is None else comm
            task_info = (task, tid if pid is None else pid, tid, raw(self.comms[task]))
            if cgroup is not None:
                self.places[task] = (cgroup, container, inner)
                self.needs_version_2 = True
            task_info += self.places.get(task, ())
        self.events.append((time, event, NO_CPU if cpu is None else cpu, task_info, values))
        return self

    def call(self, time, duration, syscall, ret=0, **who):
        self.add(time, "syscall.entry", syscall=syscall, **who)
        return self.add(time + duration, "syscall.return", syscall=syscall, ret=ret, **who)

    def lost(self, time, count=None, source="bpf", cpu=0, since=None):
        return self.add(time, "trace.lost", cpu, None, source=source, count=count, since=since)

    def header(self):
        texts = ["monotonic", self.host, "6.1.0-test", self.machine, ""]
        texts += [self.filtered] * (self.version > 1)
        texts += [text for fact in self.facts.items() for text in fact] + [""]
        return (varint(self.version) + self.id + varint(self.first_sequence) + signed(self.start) +
                signed(self.wall_start) + varint(self.cpus) +
                b"".join(raw(text) + b"\0" for text in texts) +
                b"".join(signed(time) + signed(wall) for time, wall in self.clock_steps))

    def describe(self, event, count):
        fields = self.types[event]
        return (raw(event) + b"\0" + varint(count) + varint(len(fields)) +
                b"".join(raw(name) + b"\0" + varint(kind) + b"\0" for name, kind in fields.items()))

    def span(self, sequence, events, watermark):
        losses = [values for _, event, _, _, values in events if event == "trace.lost"]
        counts = [sequence, len(events), sum(loss.get("count", 0) for loss in losses), len(losses),
                  sum("count" not in loss for loss in losses)]
        times = [event[0] for event in events]
        out = b"".join([*map(varint, counts), signed(min(times, default=TIME_MAX)),
                        signed(max(times, default=TIME_MIN)), signed(watermark)])
        # Either way, the lookback is unknown.
        return out + signed(TIME_MIN) if self.version == 1 else b"\x80\0\2" + out + b"\0"

    def rows(self, event, rows, names):
        fields = list(self.types[event].items())
        masks = [sum(1 << i for i, (name, _) in enumerate(fields) if name in row) for row in rows]
        every, some = masks[0], 0
        for mask in masks:
            every, some = every & mask, some | mask
        out = varint(every) + varint(some)
        if every != some:
            out += stream(varint(mask & ~every) for mask in masks)
        return out + b"".join(column(kind, [row[name] for row in rows if name in row], names)
                              for i, (name, kind) in enumerate(fields) if some >> i & 1)

    def body(self, events):
        names, task_infos, keys, types, rows = Dictionary(self.version), {}, {}, {}, {}
        numbers = [number(keys, (number(types, event), cpu, number(task_infos, task_info)))
                   for _, event, cpu, task_info, _ in events]
        for _, event, _, _, values in events:
            rows.setdefault(event, []).append(values)
        steps = [(now[0] - before[0]) % 2**64 for before, now in zip(events[:1] + events, events)]
        people = stream(names.task_info(*task_info) for task_info in task_infos)
        columns = b"".join(self.rows(event, rows[event], names) for event in types)
        return b"".join([
            signed(events[0][0]), stream(self.describe(event, len(rows[event])) for event in types),
            names.streams(), people, stream(b"".join(map(varint, key)) for key in keys),
            stream(map(varint, numbers)), stream(varint(step >> 8) for step in steps),
            stream([bytes(step & 255 for step in steps)]), columns])

    def to_bytes(self, per_chunk=4096, sort=True):
        events = sorted(self.events, key=lambda event: event[0]) if sort else self.events
        parts = [events[i:i + per_chunk] for i in range(0, len(events), per_chunk)] or [[]]
        out = bytearray(chunk(b"HEAD", self.header()))
        out += chunk(b"TYPE", b"".join(self.describe(event, 0) for event in self.types))
        index = sized(self.header()) + varint(len(parts)) * 2
        for sequence, part in enumerate(parts):
            watermark = part[-1][0] if part else self.start
            if sequence == len(parts) - 1 and self.end is not None:
                watermark = self.end
            span = self.span(self.first_sequence + sequence, part, watermark)
            index += varint(len(out)) + span
            out += chunk(b"EVTS", span + (self.body(part) if part else b""))
        index += b"".join(self.describe(name, sum(event[1] == name for event in events))
                          for name in self.types)
        return bytes(out + chunk(b"INDX", index) + chunk(b"TAIL", struct.pack("<Q", len(out))))

    def write(self, path, **options):
        path.write_bytes(self.to_bytes(**options))
        return path
