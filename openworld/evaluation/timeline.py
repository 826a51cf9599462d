"""Replays the items in their own order: the world is taught the first, and a person answers now and then."""

from itertools import pairwise
from math import ceil

import numpy as np

from openworld.evaluation.figures import Period
from openworld.evaluation.metrics import SURE, Outcomes
from openworld.evaluation.replay import Person, outcomes_of, taught_world
from openworld.evaluation.sample import Advance, Sample
from openworld.evaluation.scenario import Scenario

TAUGHT_SHARE = 5  # one item in this many, from the start
ITEMS_PER_ANSWER = 30
MOST_BATCHES = 120  # each ends in a label, which is the slow step
STRETCHES = 20  # points in a plot
STRETCH_ITEMS = 50  # at least, or their shares are mostly noise


def replay_in_order(sample: Sample, advance: Advance) -> list[Period]:
    """Each item's verdict comes before anyone may label it."""
    taught, stream = np.split(sample.order, [len(sample.order) // TAUGHT_SHARE])
    size = ITEMS_PER_ANSWER * ceil(len(stream) / ITEMS_PER_ANSWER / MOST_BATCHES)
    parts, answers, alerts = [], np.zeros(len(stream), int), np.zeros(len(stream), int)
    with taught_world(sample, Scenario([], taught, stream, stream[:0]), sample.choices.model) as world:
        person = Person(world, sample.labels[stream])
        for start in range(0, len(stream), size):
            advance(start / len(stream), start)
            rows = stream[start : start + size]
            classes, truth = world.classes(), sample.labels[rows]
            receipt = world.ingest(sample.take(rows), ids=range(start, start + len(rows)))
            parts.append(outcomes_of(receipt, truth, np.array([name not in classes for name in truth])))
            last, before = start + len(rows) - 1, person.answers
            alerts[last] = len(person.read_alerts())
            person.answer(size // ITEMS_PER_ANSWER)
            answers[last] = person.answers - before
    outcomes = Outcomes.pooled(parts)
    right, unknown, is_sure = outcomes.right, outcomes.unknown, outcomes.confidence >= SURE
    edges = np.linspace(0, len(stream), min(STRETCHES, max(1, len(stream) // STRETCH_ITEMS)) + 1).astype(int).tolist()
    return [
        Period(
            end=len(taught) + stop,
            time=sample.times[stream[stop - 1]],
            items=stop - start,
            new_items=int(outcomes.is_new[start:stop].sum()),
            wrong_class=float((~right & ~unknown)[start:stop].mean()),
            unknown=float(unknown[start:stop].mean()),
            sure=float(is_sure[start:stop].mean()),
            sure_and_wrong=float((is_sure & ~outcomes.closest_right)[start:stop].mean()),
            answers=int(answers[start:stop].sum()),
            alerts=int(alerts[start:stop].sum()),
        )
        for start, stop in pairwise(edges)
    ]
