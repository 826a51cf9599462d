"""What people's labels say of the verdicts on arrival, for the recogniser to recalibrate by."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from sqlalchemy import Connection

from openworld.discovery import checks
from openworld.discovery.levels import ODD
from openworld.engine.discover.view import DiscoveryView
from openworld.engine.snapshot import Snapshot
from openworld.recognition import Feedback
from openworld.store import outcomes
from openworld.store.log import Change
from openworld.store.outcomes import Answer, Scored

EVENTS, ANSWERS = 300, 2000  # the latest, which recalibrate
STREAM = 1000  # latest items, among which the threshold is set; enough for a rate of 1%


class Graded(NamedTuple):
    """Answered items, in the order of their labels."""

    positions: np.ndarray
    events: np.ndarray
    right: np.ndarray  # whether the closest class on arrival was, or has been merged into, the one given
    fair: np.ndarray

    @classmethod
    def of(cls, answers: Sequence[Answer], stream: Sequence[Scored], heirs: Mapping[str, str]) -> Self:
        positions = np.array([answer.item.position for answer in answers], np.int64)
        events = np.array([answer.event_id for answer in answers], np.int64)
        right = np.array([heirs.get(item.closest) == class_id for _, class_id, item in answers], bool)
        usual, p_values = np.sort([item.p_value for item in stream]), [answer.item.p_value for answer in answers]
        ranks = (usual.searchsorted(p_values) + usual.searchsorted(p_values, "right") + 1) / (2 * len(usual) + 2)
        classes = np.array([answer.class_id for answer in answers])
        return cls(positions, events, right, checks.fair(positions, events, classes, ranks))


def answers_after(db: Connection, changes: Sequence[Change], earlier: Sequence[Answer]) -> list[Answer]:
    """The earlier ones as these changes leave them, and then the new ones."""
    touched = {change.position for change in changes}
    given = {at: new for at, _, new in changes[-ANSWERS:] if new and new.source == "answered"}
    new = [
        Answer(given[item.position].event_id, given[item.position].class_id, item) for item in outcomes.at(db, [*given])
    ]
    return [*(answer for answer in earlier if answer.item.position not in touched), *new]


def recalibrated(db: Connection, view: DiscoveryView, snapshot: Snapshot, changes: Sequence[Change]) -> Snapshot:
    """`snapshot` has learned the changes, which are yet to be stored."""
    earlier = outcomes.answers(db, ANSWERS, after_event=view.last_event - EVENTS)
    answers = [answer for answer in answers_after(db, changes, earlier) if answer.item.margin is not None]
    stream = [item for item in outcomes.latest(db, view.position, STREAM) if item.margin is not None]
    graded = Graded.of(answers, stream, view.snapshot.heirs)

    # A group that is named is one answer. An item that looked usual and is no fair sample was picked for being wrong.
    _, batches, sizes = np.unique(graded.events, return_inverse=True, return_counts=True)
    was_odd = np.array([answer.item.p_value <= ODD for answer in answers], bool)
    weights = np.where(graded.fair, 1, was_odd / sizes[batches])

    foreign = {*_of_new_classes(view), *graded.positions[~graded.right].tolist()}
    stream = [item for item in stream if item.position not in foreign]
    vouched = _vouched(answers, was_odd / sizes[batches], stream)
    counts = np.array([vouched if item.p_value <= ODD else 1.0 for item in stream])
    answered, recognizer = _scores([each.item for each in answers]), snapshot.recognizer.copy()
    recognizer.recalibrate(Feedback(*answered, graded.right, weights, *_scores(stream), counts))
    return replace(snapshot, recognizer=recognizer)


def _vouched(answers: Sequence[Answer], votes: np.ndarray, stream: Sequence[Scored]) -> float:
    """How far odd items may move the threshold: by the majority of the answers about them that named a known class.

    Two votes against are counted beforehand, so that it takes a few answers to let a flood of strangers in.
    """
    scored = sorted([*stream, *(answer.item for answer in answers)], reverse=True)
    known_from = {item.closest: item.position for item in scored}
    known = np.array([known_from.get(class_id, np.inf) <= item.position for _, class_id, item in answers], bool)
    return max(0.0, float(2 * votes[known].sum() / (votes.sum() + 2) - 1))


def _of_new_classes(view: DiscoveryView) -> list[int]:
    """Positions of the items in groups that were announced as a new class."""
    state = view.state
    announced = [group for group, record in state.records.items() if record.announced and not record.moved]
    return [*state.pool.positions[np.isin(state.pool.groups, announced)].tolist()]


def _scores(scored: Sequence[Scored]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([item.novelty for item in scored], float), np.array([item.margin for item in scored], float)
