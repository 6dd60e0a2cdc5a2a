"""What tests import: paths, and the classes behind the fixtures."""

from vm import ROOT

from .command import BUILD, PROGRAMS, RELEASE, Ktrail
from .process import Result, run

__all__ = ["BUILD", "PROGRAMS", "RELEASE", "ROOT", "Ktrail", "Result", "run"]
