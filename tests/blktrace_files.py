"""Reads and writes blktrace records, and runs blkparse, independently of ktrail."""

import dataclasses
import re
import struct

from harness import ROOT, run

SAMPLES = ROOT / "tests/samples/blktrace"

CODES = {"Q": 1, "M": 2, "F": 3, "G": 4, "S": 5, "R": 6, "D": 7, "C": 8, "P": 9, "U": 10, "UT": 11,
         "I": 12, "X": 13, "B": 14, "A": 15}
(READ, WRITE, FLUSH, SYNC, QUEUE, REQUEUE, ISSUE, COMPLETE, FS, PC, NOTE, AHEAD, META, DISCARD,
 DRIVER_DATA, FUA) = (1 << bit for bit in range(16, 32))
CGROUP = 0x100
V1 = "IIQQIIIIIHH"
V2 = "IIQQIIQIIHH12x"


def device_number(device):
    return device[0] << 20 | device[1]


@dataclasses.dataclass
class Record:
    sequence: int = 0
    time: int = 0
    sector: int = 0
    bytes: int = 0
    action: int = 0
    pid: int = 0
    device: int = 8 << 20
    cpu: int = 0
    error: int = 0
    payload: bytes = b""

    @property
    def is_note(self):
        return bool(self.action & NOTE)

    def pack(self, order="<", version=1, cgroup=None):
        action, payload = self.action, self.payload
        if action == NOTE | 1:
            payload = struct.pack(order + "II", *struct.unpack("<II", payload))
        if cgroup is not None:
            action, payload = action | CGROUP, struct.pack(order + "Q", cgroup) + payload
        middle = (action, self.pid) if version == 1 else (self.pid, action)
        return struct.pack(order + (V1 if version == 1 else V2), 0x65617406 + version,
                           self.sequence, self.time, self.sector, self.bytes, *middle, self.device,
                           self.cpu, self.error & 0xffff, len(payload)) + payload


def action_of(letter, rw):
    flush, rw = rw.startswith("F"), rw.removeprefix("F")
    action = CODES[letter] | FLUSH * flush | {"W": WRITE, "D": WRITE | DISCARD}.get(rw[0], READ)
    action |= sum({"F": FUA, "A": AHEAD, "S": SYNC, "M": META}[flag] for flag in rw[1:])
    return action | {"R": REQUEUE | FS, "D": ISSUE | FS, "C": COMPLETE | FS, "I": QUEUE | FS,
                     "X": 0, "B": 0}.get(letter, QUEUE)


def process_note(pid, name, **more):
    return Record(action=NOTE, pid=pid, payload=name.ljust(16, b"\0"), **more)


def pack(records, **options):
    return b"".join(record.pack(**options) for record in records)


def unpack(data):
    """The records of a little-endian file of version 1."""
    records, offset = [], 0
    while offset < len(data):
        _, *values, size = struct.unpack_from("<" + V1, data, offset)
        records.append(Record(*values, data[offset + 48:offset + 48 + size]))
        offset += 48 + size
    return records


def from_lines(text, device=(8, 0)):
    """Records from lines of "LETTER RW SECTOR SECTORS [ERROR]", 1 us apart."""
    records = []
    for number, line in enumerate(text.strip().splitlines(), 1):
        letter, rw, sector, sectors, *rest = line.split()
        record = Record(number, number * 1000, int(sector), int(sectors) * 512,
                        action_of(letter, rw), 7, device_number(device))
        if letter == "X":
            record.payload = struct.pack(">Q", int(sector) + int(sectors))
        elif rest:
            record.error = int(rest[0])
        records.append(record)
    return records


def sample_files(name):
    return sorted((SAMPLES / name).iterdir())


def _as_recorded(lines):
    """blkparse 1.3 prints the completion of a split I/O's part as if it began with the first."""
    issued, any_split = {}, False
    for line in lines:
        any_split |= " X " in line
        if any_split and (found := re.match(r" *(\S+) .* ([DC]) +\w+ (\d+) \+ (\d+)", line)):
            device, action, start, length = found.groups()
            end = int(start) + int(length)
            if action == "D":
                issued[device, end] = int(start)
            elif (first := issued.pop((device, end), 0)) > int(start):
                line = line.replace(f"{start} + {length}", f"{first} + {end - first}")
        yield line


def blkparse(*args, **options):
    """Its event lines."""
    lines = [line for line in run(["blkparse", "-q", *args], **options).lines
             if line and not line.startswith(("Input file", "Trace started"))]
    return list(_as_recorded(lines)) if "1.3" in run(["blkparse", "-V"]).stdout else lines


def blkparse_folder(folder, *args):
    names = sorted({path.name.split(".")[0] for path in folder.glob("*.blktrace.*")})
    return blkparse(*args, *names, cwd=folder)


def btt(merged, cwd):
    """The (min, mean, max, count) of each stage over all devices, in nanoseconds."""
    stages = {}
    # btt takes major 254 for dm, and adds that to the names of some stages.
    for name, *times, count in re.findall(r"^(\w2\w)(?:dm)? +([\d.]+) +([\d.]+) +([\d.]+) +(\d+)$",
                                          run(["btt", "-i", merged], cwd=cwd).stdout, re.M):
        stages.setdefault(name.lower(), (*(round(float(time) * 1e9) for time in times), int(count)))
    return stages
