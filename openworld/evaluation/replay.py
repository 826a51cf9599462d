"""Plays a scenario on a real world in a temporary folder, with a person who knows every item's true class."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from math import ceil
from statistics import mode
from tempfile import TemporaryDirectory

import numpy as np

from openworld.errors import BadRowError, OpenWorldError
from openworld.evaluation.metrics import Detection, Outcomes, Raised, score_alerts
from openworld.evaluation.sample import Sample
from openworld.evaluation.scenario import FEW_ITEMS, NEW_IN_STREAM, Scenario, folds
from openworld.recognition import Verdicts
from openworld.records import Alert
from openworld.world import World

BATCHES = 2 * NEW_IN_STREAM  # a batch then holds about one item of each new class, which times an alert to the item
QUESTIONS_AT_A_TIME = 5
QUESTIONS_PER_CLASS = 10


class Person:
    """Labels only what a world shows, and never errs. An item's id is its place in `truth`."""

    def __init__(self, world: World, truth: np.ndarray) -> None:
        self._world, self._truth = world, truth
        self._labelled: set[str] = set()
        self._last_alert: int | None = None
        self.answers = 0

    def read_alerts(self, *, naming: bool = True) -> list[Alert]:
        """Those since last time. The group of each new class gets its name."""
        alerts = self._world.alerts(after=self._last_alert)
        for alert in alerts:
            self._last_alert = alert.id
            if alert.kind == "new_class" and naming:
                self.name_group(alert.evidence.representative_ids)
        return alerts

    def name_group(self, item_ids: Sequence[str]) -> int | None:
        """Looks at these items, names the commonest class among them, and unticks the rest. Returns the event."""
        shown = [item_id for item_id in item_ids if item_id not in self._labelled]
        self.answers += len(shown)
        if not shown:
            return None
        name = mode(map(self._class_of, shown))
        return self._label([item_id for item_id in shown if self._class_of(item_id) == name])

    def answer(self, count: int) -> None:
        """That many questions, or as many as the world has."""
        goal = self.answers + count
        while self.answers < goal:
            questions = self._world.questions(min(QUESTIONS_AT_A_TIME, goal - self.answers))
            if not questions:
                return
            self._label([question.item_id for question in questions])
            self.answers += len(questions)

    def _class_of(self, item_id: str) -> str:
        return str(self._truth[int(item_id)])

    def _label(self, item_ids: list[str]) -> int:
        self._labelled.update(item_ids)
        return self._world.label(item_ids, list(map(self._class_of, item_ids)), "a simulated person")


@dataclass(frozen=True)
class Round:
    """What one scenario showed."""

    untaught: Outcomes
    detection: Detection
    drift_alerts: int
    answers: list[int]  # given so far, at each of the tests
    tests: list[Outcomes]


def play(sample: Sample, scenario: Scenario) -> Round:
    with taught_world(sample, scenario, sample.choices.model) as world:
        person = Person(world, sample.labels[scenario.stream])
        untaught = examine_untaught(sample, scenario, sample.choices.model, world)
        answers, tests = [0], [examine(world, sample, scenario, scenario.test)]
        detection = watch(world, sample, scenario, person)
        drift_alerts = sum(alert.kind == "drift" for alert in world.alerts())
        for questions in [0, *[len(scenario.new)] * QUESTIONS_PER_CLASS] if scenario.new else []:
            person.answer(questions)
            tests.append(
                tests[-1] if person.answers == answers[-1] else examine(world, sample, scenario, scenario.test)
            )
            answers.append(person.answers)
    return Round(untaught, detection, drift_alerts, answers, tests)


@contextmanager
def taught_world(sample: Sample, scenario: Scenario, model: str) -> Iterator[World]:
    choices, embedded = sample.choices, sample.items is None
    with (
        TemporaryDirectory(prefix="openworld-evaluate-") as folder,
        World.create(
            folder,
            kind="vector" if embedded else choices.kind,
            encoder=None if embedded else choices.encoder,
            model=model,
            columns=choices.columns,
            false_alarm_rate=choices.false_alarm_rate,
        ) as world,
    ):
        ids = [f"example-{row}" for row in scenario.taught]
        try:
            world.teach(sample.take(scenario.taught), sample.labels[scenario.taught], ids)
        except BadRowError as error:
            raise OpenWorldError(f"{sample.places[scenario.taught[error.position]]}: {error.reason}") from None
        yield world


def examine(world: World, sample: Sample, scenario: Scenario, rows: np.ndarray) -> Outcomes:
    truth = sample.labels[rows]
    return outcomes_of(world.preview(sample.take(rows)), truth, scenario.is_new(truth))


def outcomes_of(verdicts: Verdicts, truth: np.ndarray, is_new: np.ndarray) -> Outcomes:
    """An item that does not fit this world's encoder gets no class, so it counts as unknown."""
    labels, closest = np.array(verdicts.labels, object), np.array(verdicts.closest, object)
    return Outcomes(
        truth, is_new, labels, closest, np.nan_to_num(verdicts.p_values), np.nan_to_num(verdicts.confidence)
    )


def examine_untaught(sample: Sample, scenario: Scenario, model: str, world: World | None = None) -> Outcomes:
    """Verdicts before any answer. `world` is the scenario's, if it has been taught already.

    Half of a small file makes a much worse world than all of it, and one threshold is luck: so that is cross-validated.
    """
    if len(sample.labels) < FEW_ITEMS and len(scenario.stream):
        return Outcomes.pooled([examine_untaught(sample, fold, model) for fold in folds(sample.labels, scenario)])
    streamed = scenario.stream[scenario.is_new(sample.labels[scenario.stream])]  # a rare class needs all its items
    with nullcontext(world) if world else taught_world(sample, scenario, model) as taught:
        return examine(taught, sample, scenario, np.concatenate([scenario.test, streamed]))


def watch(world: World, sample: Sample, scenario: Scenario, person: Person | None = None) -> Detection:
    """Ingests the stream batch by batch. A person names each alert's group before the next batch comes."""
    raised, reader = [], person or Person(world, sample.labels[scenario.stream])
    for batch in batches(len(scenario.stream)):
        world.ingest(sample.take(scenario.stream[batch]), ids=batch)
        alerts = reader.read_alerts(naming=person is not None)
        raised += [Raised(batch.stop, [*map(int, alert.item_ids)]) for alert in alerts if alert.kind == "new_class"]
    return score_alerts(raised, sample.labels[scenario.stream], scenario.new)


def batches(length: int) -> list[range]:
    size = ceil(length / BATCHES)
    return [range(start, min(start + size, length)) for start in range(0, length, size)]
