"""The rows of results, their verdicts, and the table as text and as Markdown."""

import dataclasses

HEADINGS = ["measure", "ktrail", "peer", "ratio", "target", "met", "note"]
PREFIXES = {"s": [(1, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns")],
            "B": [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB"), (1, "B")]}


def _number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _amount(value, unit):
    scales = PREFIXES.get(unit, [(1, unit)])
    size, name = next((scale for scale in scales if abs(value) >= scale[0]), scales[-1])
    return f"{_number(value / size)} {name}".strip()


@dataclasses.dataclass
class Row:
    """A cost of ktrail's, so less is better, beside a peer's (name, cost)."""

    measure: str
    value: float
    unit: str
    peer: tuple = None
    times_faster: float = None
    ratio_at_most: float = None
    at_most: float = None
    note: str = ""

    def __post_init__(self):
        if [self.times_faster, self.ratio_at_most, self.at_most].count(None) != 2:
            raise ValueError(f"the row '{self.measure}' needs exactly one target")

    @property
    def met(self):
        if self.times_faster is not None:
            return self.value * self.times_faster <= self.peer[1]
        if self.ratio_at_most is not None:
            return self.value <= self.ratio_at_most * self.peer[1]
        return self.value <= self.at_most

    def _ratio(self):
        if not self.peer or not self.peer[1]:
            return ""
        if self.times_faster is not None:
            return f"{_number(self.peer[1] / self.value)}x faster"
        return _number(self.value / self.peer[1])

    def _target(self):
        if self.times_faster is not None:
            return f">= {self.times_faster:g}x"
        if self.ratio_at_most is not None:
            return f"<= {self.ratio_at_most:g}"
        return f"<= {_amount(self.at_most, self.unit)}"

    def cells(self):
        peer = f"{_amount(self.peer[1], self.unit)} {self.peer[0]}" if self.peer else ""
        return [self.measure, _amount(self.value, self.unit), peer, self._ratio(), self._target(),
                "yes" if self.met else "NO", self.note]


def verdict(failed, rows):
    """For sys.exit(): None, or the benchmarks that could not run and the rows that missed."""
    lines = [f"could not run: {name}" for name in failed]
    lines += [f"missed: {row.measure}" for row in rows if not row.met]
    return "\n".join(lines) or None


def as_text(rows):
    lines = [HEADINGS, *(row.cells() for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)


def as_markdown(rows):
    lines = [HEADINGS, ["---"] * len(HEADINGS), *(row.cells() for row in rows)]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n"
                   for line in lines)
