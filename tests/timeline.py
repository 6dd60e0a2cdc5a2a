"""Reads a Perfetto file through `protoc --decode_raw`, and plays it as Perfetto would.

Loading checks what Perfetto demands: tracks and names are defined before their use, every slice
ends, and every arrow leads forwards.
"""

import codecs
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field

from ktr import varint

BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
FTRACE_KINDS = {4: "switch", 20: "waking", 24: "softirq_entry", 25: "softirq_exit", 36: "irq_entry",
                37: "irq_exit", 235: "newtask", 236: "rename"}


class Fixed(bytes):
    """A fixed32 or fixed64."""


class Message(list):
    """(field, value) pairs. protoc also shows a string as one if it happens to parse."""

    def all(self, number):
        return [value for key, value in self if key == number]

    def get(self, number, default=None):
        return next((value for key, value in self if key == number), default)

    def text(self, number):
        value = self.get(number)
        return None if value is None else as_bytes(value).decode()


def as_bytes(value):
    if not isinstance(value, Message):
        return value
    out = b""
    for key, inner in value:
        if isinstance(inner, int):
            out += varint(key << 3) + varint(inner)
        elif isinstance(inner, Fixed):
            out += varint(key << 3 | (5 if len(inner) == 4 else 1)) + inner
        else:
            out += varint(key << 3 | 2) + varint(len(as_bytes(inner))) + as_bytes(inner)
    return out


def scalar(text):
    if text.startswith('"'):
        return codecs.escape_decode(text[1:-1])[0]
    return Fixed(bytes.fromhex(text[2:])[::-1]) if text.startswith("0x") else int(text)


def decode(data):
    done = subprocess.run(["protoc", "--decode_raw"], input=data, capture_output=True, check=True)
    stack = [Message()]
    for line in map(str.strip, done.stdout.decode().splitlines()):
        if line == "}":
            stack.pop()
        elif line.endswith(" {") and ":" not in line:
            stack[-1].append((int(line[:-2]), inner := Message()))
            stack.append(inner)
        else:
            key, value = line.split(": ", 1)
            stack[-1].append((int(key), scalar(value)))
    return stack[0]


def signed(value):
    return value - 2**64 if value >= 2**63 else value


@dataclass
class Track:
    name: str
    parent: "Track" = None
    pid: int = None
    tid: int = None
    values: list = field(default_factory=list)


@dataclass
class Slice:
    name: str
    track: Track
    begin: int
    details: dict
    end: int = None
    parent: "Slice" = None


class Timeline:
    def __init__(self, data):
        self.tracks, self.slices, self.instants, self.arrows = {}, [], [], []
        self.ftrace, self.lossy_cpus, self.release = [], [], None
        self.names = {2: {}, 3: {}, 29: {}}
        events = []
        packets = decode(data)
        assert {key for key, _ in packets} == {1}
        for packet in packets.all(1):
            assert packet.get(10), "a packet needs a sequence"
            for table, entry in packet.get(12, []):
                self.names[table][entry.get(1)] = entry.text(2)
            if packet.get(45):
                self.release = packet.get(45).get(1).text(3)
            if packet.get(60):
                self.describe(packet.get(60))
            if packet.get(1):
                self.add_bundle(packet.get(1))
            if event := packet.get(11):
                name = event.get(10) and self.names[2][event.get(10)]
                item = Slice(name, self.tracks[event.get(11)], packet.get(8), self.details(event))
                events.append((item, event))
        self.ftrace.sort(key=lambda event: event["time"])
        self.play(sorted(events, key=lambda pair: pair[0].begin))

    def describe(self, descriptor):
        if process := descriptor.get(3):
            track = Track(process.text(6), pid=process.get(1))
        elif thread := descriptor.get(4):
            track = Track(thread.text(5), pid=thread.get(1), tid=thread.get(2))
        else:
            track = Track(descriptor.text(2), descriptor.get(5) and self.tracks[descriptor.get(5)])
        known = self.tracks.setdefault(descriptor.get(1), track)
        assert (known.pid, known.tid) == (track.pid, track.tid), "a track changed its task"
        known.name = track.name

    def add_bundle(self, bundle):
        assert bundle.get(1) < 1024
        if bundle.get(3):
            self.lossy_cpus.append(bundle.get(1))
        for event in bundle.all(2):
            (kind, payload), = [pair for pair in event if pair[0] not in (1, 2, 5)]
            self.ftrace.append({"cpu": bundle.get(1), "time": event.get(1), "tid": event.get(2),
                                "kind": FTRACE_KINDS[kind], "fields": payload})

    def details(self, event):
        details = {}
        for (_, name), (kind, value) in event.all(4):
            details[self.names[3][name]] = (
                self.names[29][value] if kind == 17 else as_bytes(value).decode() if kind == 6 else
                signed(value) if kind == 4 else value)
        return details

    def play(self, events):
        stacks, starts = defaultdict(list), {}
        for item, event in events:
            stack, kind = stacks[event.get(11)], event.get(9)
            if kind == COUNTER:
                item.track.values.append((item.begin, event.get(30)))
            elif kind == END:
                stack.pop().end = item.begin
            else:
                item.parent = stack[-1] if stack else None
                (self.slices if kind == BEGIN else self.instants).append(item)
                stack += [item] if kind == BEGIN else []
            assert not starts.keys() & event.all(47), "an arrow starts twice"
            starts.update({arrow: item for arrow in event.all(47)})
            self.arrows += [(starts.pop(arrow), item) for arrow in event.all(48) if arrow in starts]
        assert not any(stacks.values()), "a slice never ends"
        assert not starts, "an arrow never ends"

    def on(self, track_name):
        return [item for item in self.slices if item.track.name == track_name]

    def counter(self, name, parent):
        track, = [track for track in self.tracks.values()
                  if track.name == name and track.parent.name == parent]
        return track.values

    def kernel_events(self, kind):
        return [event for event in self.ftrace if event["kind"] == kind]
