"""The geometry of the report's line plots. The template draws them, and draws bars by itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import ClassVar

import numpy as np

from openworld.evaluation.figures import Evaluation

Point = tuple[float, float]

MOST_TICKS = 6
_SHARE_STEPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_COUNT_STEPS = (1, 2, 5, 10, 20, 50, 100)


@dataclass(frozen=True)
class Axis:
    """From 0 to a round number."""

    title: str
    ticks: list[tuple[float, str]]

    @classmethod
    def of(cls, title: str, largest: float, *, shares: bool = True) -> Axis:
        steps = _SHARE_STEPS if shares else _COUNT_STEPS
        step = next((step for step in steps if largest <= step * MOST_TICKS), steps[-1])
        values = [at * step for at in range(max(1, ceil(round(largest / step, 6))) + 1)]
        return cls(title, [(value, f"{value:.0%}" if shares else f"{value}") for value in values])

    def fraction(self, value: float) -> float:
        return value / self.ticks[-1][0]


@dataclass(frozen=True)
class Line:
    name: str
    tone: str  # a class in the style sheet
    points: Sequence[Point]
    marked: Sequence[Point] = ()


@dataclass(frozen=True)
class Plot:
    """In the units of the SVG's view box, which are pixels at full size."""

    WIDTH: ClassVar = 440
    HEIGHT: ClassVar = 290
    LEFT: ClassVar = 44
    RIGHT: ClassVar = WIDTH - 18
    TOP: ClassVar = 32
    BOTTOM: ClassVar = HEIGHT - 46

    across: Axis
    up: Axis
    lines: list[Line]
    rule: tuple[float, str] | None = None  # an upright line at this x, with its caption

    def x(self, value: float) -> float:
        return round(self.LEFT + self.across.fraction(value) * (self.RIGHT - self.LEFT), 1)

    def y(self, value: float) -> float:
        return round(self.BOTTOM - self.up.fraction(value) * (self.BOTTOM - self.TOP), 1)

    def path(self, line: Line) -> str:
        return " ".join(f"{self.x(x)},{self.y(y)}" for x, y in line.points)

    def clear_height(self, x: float) -> float:
        """The middle of the widest gap between the lines at this x, where a caption has room."""
        series = (np.transpose(line.points) for line in self.lines)
        crossings = [self.y(float(np.interp(x, across, up))) for across, up in series]
        above, below = max(pairwise(sorted([self.TOP, *crossings, self.BOTTOM])), key=lambda gap: gap[1] - gap[0])
        return round((above + below) / 2, 1)

    @property
    def legend(self) -> list[tuple[str, str]]:
        return [(line.tone, line.name) for line in self.lines]


def roc_plot(evaluation: Evaluation) -> Plot:
    open_set = evaluation.open_set
    lines = [
        Line("Guessing", "guide", [(0, 0), (1, 1)]),
        Line("This world", "known", evaluation.roc, [(open_set.f_new, 1 - (open_set.m_new or 0))]),
    ]
    return Plot(Axis.of("Known items called unknown", 1), Axis.of("New items called unknown", 1), lines)


def trade_off_plot(evaluation: Evaluation) -> Plot:
    rate, settings = evaluation.setup.false_alarm_rate, evaluation.trade_off
    series = {
        ("New items called known", "new"): [(s.false_alarm_rate, s.m_new) for s in settings if s.m_new is not None],
        ("Known items called unknown", "unknown"): [(s.false_alarm_rate, s.f_new) for s in settings],
    }
    lines = [Line(*key, points, [p for p in points if p[0] == rate]) for key, points in series.items() if points]
    highest = max(share for line in lines for _, share in line.points)
    across = Axis.of("The false alarm rate that you set", settings[-1].false_alarm_rate)
    return Plot(across, Axis.of("Share of items", highest), lines, (rate, "this run"))


def learning_plot(evaluation: Evaluation) -> Plot:
    steps = evaluation.learning
    old = [(step.answers_per_class, step.old_accuracy) for step in steps]
    new = [(step.answers_per_class, step.new_accuracy) for step in steps]
    named = steps[1].answers_per_class
    return Plot(
        Axis.of("Answers per new class", steps[-1].answers_per_class, shares=False),
        Axis.of("Items given the right class", 1),
        [Line("Old classes", "known", old, old), Line("New classes", "new", new, new)],
        (named, "alerts named") if named else None,
    )
