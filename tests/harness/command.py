"""Runs the built ktrail on the host."""

import os

from vm import ROOT

from .process import run

RELEASE = ROOT / "build"
BUILD = ROOT / os.environ.get("KTRAIL_BUILD", "build")
PROGRAMS = RELEASE / "programs"


def _with_format(arguments, name):
    split = arguments.index("--") if "--" in arguments else len(arguments)
    return (*arguments[:split], "--format", name, *arguments[split:])


class Ktrail:
    """The command at .path, run in the folder .dir. The options are those of process.run()."""

    def __init__(self, folder, path=BUILD / "ktrail"):
        self.dir = folder
        self.path = path

    def __call__(self, *arguments, **options):
        __tracebackhide__ = True
        return run([self.path, *arguments], **{"cwd": self.dir, **options})

    def rows(self, *arguments, **options):
        __tracebackhide__ = True
        return self(*_with_format(arguments, "json"), **options).rows()

    def row(self, *arguments, **options):
        rows = self.rows(*arguments, **options)
        assert len(rows) == 1
        return rows[0]

    def csv(self, *arguments, **options):
        __tracebackhide__ = True
        return self(*_with_format(arguments, "csv"), **options).csv()

    def link(self, name):
        """The same build as ktracer, ktracedump or lket-b2a."""
        return Ktrail(self.dir, self.path.with_name(name))

    @property
    def release(self):
        """The optimised build, for what sanitizers spoil: ulimit -v, memory, large inputs."""
        return Ktrail(self.dir, RELEASE / self.path.name)
