"""Writes traces of a disk whose every I/O takes a chosen time."""

import ktr

MS, SECOND = 10**6, 10**9
DISK, MAPPER = (8, 0), (253, 0)


class Disk(ktr.Trace):
    """Block events as a live capture has them."""

    def __init__(self, **options):
        super().__init__(facts={"device.8,0": "sda", "device.253,0": "dm-0"}, **options)
        self.numbers = iter(range(1, 2**32))

    def queue(self, time, sector, device=DISK, parent=None, owner="db"):
        io = next(self.numbers)
        place = dict(device=device, sector=sector, bytes=4096, op="write", rw="W", comm="kworker")
        if parent:
            self.add(time, "block.remap", io=io, from_device=MAPPER, from_sector=sector - 2048,
                     **place)
        self.add(time, "block.queue", io=io, parent=parent, **place)
        self.add(time, "block.extent", device=device, io=io, bytes=4096, op="write", kind="data",
                 owner_task=42, owner_pid=42, owner_tid=42, owner_comm=owner, inode=12,
                 path="/db/log")
        return io, place

    def io(self, time, sector, q2d=MS, d2c=MS, error=0, **options):
        """It stops short of a stage that is None."""
        io, place = self.queue(time, sector, **options)
        request = next(self.numbers)
        self.add(time + 1, "block.getrq", io=io, request=request, **place)
        if q2d is not None:
            self.add(time + q2d, "block.issue", request=request, **place)
        if q2d is not None and d2c is not None:
            self.add(time + q2d + d2c, "block.complete", request=request, error=error, last=True,
                     **place)
        return self

    def stacked(self, time, sector, above=MS, d2c=MS, error=0):
        io, place = self.queue(time, sector, MAPPER)
        self.io(time + above, sector + 2048, d2c=d2c, error=error, parent=io)
        if d2c is not None:
            self.add(time + above + MS + d2c + 5, "block.complete", io=io, error=error, last=True,
                     **place)
        return self

    def busy(self, seconds):
        for number in range(20 * seconds):
            self.io(number * 50 * MS + 7, 10**6 + 8 * number)
        return self
