"""Makes up a seeded history of block I/O, and knows the truth about each I/O in it.

Each episode is a generator that yields between its events, so that episodes interleave. A history
is written with the kernel's identities as a .ktr, or without them as blktrace files.
"""

import collections
import dataclasses
import itertools
import random
import struct

import blktrace_files as blk
import ktr

DISK, OTHER_DISK, PARTITION, MAPPER = (8, 0), (259, 300), (8, 1), (253, 0)
PARTITION_START, MAPPER_START = 2048, 1 << 32
EVENTS = {"Q": "queue", "M": "backmerge", "F": "frontmerge", "G": "getrq", "R": "requeue",
          "D": "issue", "C": "complete", "I": "insert", "X": "split", "A": "remap"}
OPS = {"R": "read", "W": "write", "D": "discard"}


@dataclasses.dataclass
class Io:
    id: int
    device: tuple
    rw: str
    sector: int
    sectors: int
    tid: int
    parent: "Io" = None
    queued: int = None
    issued: int = None
    ended: int = None
    error: int = 0


@dataclasses.dataclass
class Request:
    id: int
    device: tuple
    rw: str
    sector: int
    sectors: int
    ios: list


def op_of(rw, sectors):
    if not sectors:
        return "flush" if rw.startswith("F") else "other"
    return OPS[rw.removeprefix("F")[0]]


class History:
    """With `crowded`, I/Os in flight share sectors, so that positions are ambiguous."""

    def __init__(self, seed, episodes, crowded=False):
        self.random = random.Random(seed)
        self.crowded = crowded
        self.now = 1000
        self.numbers = itertools.count(1)
        self.regions = itertools.count(1)
        self.events, self.ios, self.d2c = [], [], []
        self.alone = set()
        running = []
        while episodes or running:
            if episodes and (not running or self.random.random() < 0.1):
                running.append(self.episode())
                episodes -= 1
            episode = self.random.choice(running)
            if next(episode, "ended") == "ended":
                running.remove(episode)

    def emit(self, letter, thing, tid=0, **fields):
        self.now += self.random.randint(1, 5000)
        self.events.append({"time": self.now, "letter": letter, "cpu": self.random.randrange(4),
                            "tid": tid, "device": thing.device, "rw": thing.rw,
                            "sector": thing.sector, "sectors": thing.sectors, **fields})
        return self.now

    def queue(self, device, rw, sector, sectors, tid, parent=None, number=None):
        io = Io(number or next(self.numbers), device, rw, sector, sectors, tid, parent)
        io.queued = self.emit("Q", io, tid, io=io.id, parent=parent and parent.id)
        self.ios.append(io)
        return io

    def getrq(self, io, sector=None, sectors=None):
        request = Request(next(self.numbers), io.device, io.rw, sector or io.sector,
                          sectors or io.sectors, [io])
        self.emit("G", request, io.tid, io=io.id, request=request.id)
        return request

    def issue(self, request, served=None):
        self.emit("D", request, 9, request=request.id)
        for io in served or request.ios:
            io.issued = io.issued or self.now
        return self.now

    def episode(self):
        kind = self.random.choice([self.merged, self.merged, self.split, self.flushed, self.stacked,
                                   self.discarded])
        region = self.random.randint(1, 3) if self.crowded else next(self.regions)
        # By position, one flush or scattered discard cannot be told from another.
        if kind in (self.flushed, self.discarded):
            if kind in self.alone:
                return
            self.alone.add(kind)
        yield from kind(self.random.choice([DISK, OTHER_DISK]),
                        self.random.choice(["R", "RA", "RM", "W", "WS"]), region * 4096,
                        self.random.randint(100, 104))
        self.alone.discard(kind)

    def serve(self, request):
        """From the scheduler to the last completion, which may come in parts and may fail."""
        if self.random.random() < 0.5:
            yield self.emit("I", request, 9, request=request.id)
        while self.random.random() < 0.2:
            if self.random.random() < 0.5:
                yield self.issue(request)
            yield self.emit("R", request, request=request.id, error=0)
        issued = self.issue(request)
        while request.sectors:
            yield
            whole = request.rw == "D" or self.random.random() < 0.8
            part = dataclasses.replace(
                request, sectors=request.sectors if whole else min(request.sectors, 8))
            error = -5 if self.random.random() < 0.05 else 0
            request.sector += part.sectors
            request.sectors -= part.sectors
            self.emit("C", part, request=request.id, error=error, last=not request.sectors)
            for io in request.ios:
                if request.rw == "D" or (io.sector < request.sector and
                                         part.sector < io.sector + io.sectors):
                    io.ended, io.error = self.now, io.error or error
            if request.sectors and self.random.random() < 0.3:
                yield self.emit("R", request, request=request.id, error=0)
                issued = self.issue(request)
        self.d2c.append((request.device, self.now - issued))

    def merged(self, device, rw, sector, tid):
        request = self.getrq(self.queue(device, rw, sector + 1024, 16, tid))
        for _ in range(self.random.randrange(5)):
            yield
            how, sectors = self.random.choice("MFG"), self.random.choice([8, 16, 64])
            start = request.sector + (-sectors if how == "F" else request.sectors)
            io = self.queue(device, rw, start, sectors, tid)
            yield
            if how == "G":
                other = self.getrq(io)
                yield
                self.emit("M", other, tid, request=request.id, absorbed=other.id)
            else:
                self.emit(how, io, tid, io=io.id, request=request.id)
            request.sector = min(request.sector, start)
            request.sectors += sectors
            request.ios.append(io)
        if self.random.random() > 0.03:
            yield from self.serve(request)

    def split(self, device, rw, sector, tid):
        count = self.random.randint(2, 4)
        io = self.queue(device, rw, sector, 128 * count, tid)
        pieces = []
        for start in range(sector, sector + io.sectors, 128):
            if len(pieces) < count - 1:
                yield self.emit("X", io, tid, io=io.id, sector=start, sectors=128,
                                split_sector=start + 128)
            pieces.append(self.serve(self.getrq(io, start, 128)))
            next(pieces[-1])
        for piece in self.random.sample(pieces, count):
            yield from piece

    def flush(self, device, served):
        request = Request(next(self.numbers), device, "FN", 0, 0, [])
        issued = self.issue(request, served)
        yield
        self.d2c.append((device, self.emit("C", request, request=request.id, error=0, last=True)
                         - issued))

    def flushed(self, device, _, sector, tid):
        """A write cache without FUA: a flush before, after, both, or with no data at all."""
        rw, sectors = self.random.choice([("FWS", 0), ("FWS", 8), ("WFS", 8), ("FWFS", 8)])
        io = self.queue(device, rw, sector if sectors else 0, sectors, tid)
        request = self.getrq(io)
        request.rw = "WS"
        if rw.startswith("F"):
            yield from self.flush(device, [io])
        if sectors:
            issued = self.issue(request)
            yield
            self.emit("C", request, request=request.id, error=0, last=False)
            self.d2c.append((device, self.now - issued))
        if "WF" in rw:
            yield from self.flush(device, [io])
        yield
        io.ended = self.emit("C", request, sectors=0, request=request.id, error=0, last=True)

    def discarded(self, device, _, sector, tid):
        """Ranges with gaps between them merge without an event."""
        request = self.getrq(self.queue(device, "D", sector, 64, tid))
        for number in range(1, self.random.randint(1, 3)):
            request.ios.append(self.queue(device, "D", sector + 256 * number, 64, tid))
            request.sectors += 64
        yield from self.serve(request)

    def stacked(self, _, rw, sector, tid):
        """dm over a partition. It may cut the I/O in two, and then completes only the second."""
        upper = self.queue(MAPPER, rw, sector, 64, tid)
        sectors, lower = self.random.choice([32, 64]), []
        for start in range(sector, sector + 64, sectors):
            yield
            number, target = next(self.numbers), MAPPER_START + start
            remap = {"io": number, "sectors": sectors}
            self.emit("A", upper, tid, device=DISK, sector=target, from_device=MAPPER,
                      from_sector=start, **remap)
            self.emit("A", upper, tid, device=DISK, sector=target + PARTITION_START,
                      from_device=PARTITION, from_sector=target, **remap)
            target += PARTITION_START
            lower.append(self.queue(DISK, rw, target, sectors, tid, upper, number))
            if start + sectors < sector + 64:
                self.emit("X", upper, tid, io=upper.id, sectors=32, split_sector=start + 32)
        for request in [self.getrq(io) for io in lower]:
            yield from self.serve(request)
        upper.error = min(io.error for io in lower)
        upper.ended = self.emit("C", upper, sector=start, sectors=sectors, io=upper.id,
                                error=upper.error, last=True)

    def write_ktr(self, path):
        trace = ktr.Trace(kinds={"bytes": ktr.SIZE, "error": ktr.RESULT})
        for event in self.events:
            fields = dict(event)
            time, letter, sectors = (fields.pop(key) for key in ("time", "letter", "sectors"))
            trace.add(time, "block." + EVENTS[letter], bytes=sectors * 512,
                      op=op_of(event["rw"], sectors), **fields)
        return trace.write(path, per_chunk=500)

    def records(self):
        sequences = collections.Counter()
        for event in self.events:
            sequences[event["device"], event["cpu"]] += 1
            device, payload = blk.device_number(event["device"]), b""
            if event["letter"] == "X":
                payload = struct.pack(">Q", event["split_sector"])
            elif event["letter"] == "A":
                payload = struct.pack(">IIQ", blk.device_number(event["from_device"]), device,
                                      event["from_sector"])
            yield blk.Record(sequences[event["device"], event["cpu"]], event["time"],
                             event["sector"], event["sectors"] * 512,
                             blk.action_of(event["letter"], event["rw"]), event["tid"], device,
                             event["cpu"], event.get("error", 0), payload)

    def write_blktrace(self, folder):
        folder.mkdir()
        records = list(self.records())
        for device, cpu in itertools.product({record.device for record in records}, range(4)):
            (folder / f"disk{device}.blktrace.{cpu}").write_bytes(blk.pack(
                record for record in records if (record.device, record.cpu) == (device, cpu)))
        return folder
