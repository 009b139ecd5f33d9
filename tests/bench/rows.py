"""A line of the results: samples, and how they stand to a target."""
import dataclasses
import statistics


class Skipped(Exception):
    """A case cannot run on this machine."""


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclasses.dataclass
class Row:
    label: str
    samples: list = dataclasses.field(default_factory=list)
    unit: str = ""
    ratio: float | None = None
    target: str = ""
    met: bool | None = None
    note: str = ""

    @property
    def median(self):
        return statistics.median(self.samples)

    def over(self, floor, label):
        return Row(label, [sample - floor.median for sample in self.samples], self.unit)

    def at_most(self, limit, of=statistics.median):
        return dataclasses.replace(self, target=f"at most {limit:g} {self.unit}".strip(),
                                   met=of(self.samples) <= limit)

    def under(self, limit):
        return dataclasses.replace(self, target=f"under {limit:g} {self.unit}", met=self.median < limit)

    def at_most_times(self, factor, reference, name):
        return dataclasses.replace(self, ratio=self.median / reference, met=self.median <= factor * reference,
                                   target=f"at most {factor:g} x {name}")

    def at_least_times(self, factor, reference, name):
        return dataclasses.replace(self, ratio=self.median / reference, met=self.median >= factor * reference,
                                   target=f"at least {factor:g} x {name}")

    def __str__(self):
        if not self.samples:
            return f"  {self.label:48}{self.note}".rstrip()
        spread = f"({number(min(self.samples))} to {number(max(self.samples))})" if self.samples[1:] else ""
        ratio = "" if self.ratio is None else f"{self.ratio:.2f} x"
        verdict = {None: "", True: "met", False: "MISSED"}[self.met]
        return (f"  {self.label:48}{number(self.median):>7} {self.unit:6}{spread:19}{ratio:>8}  {verdict:7}"
                f"{self.target}{self.note}").rstrip()
