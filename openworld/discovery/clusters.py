"""From the scan's balls to groups worth an alert: one for each new class, however many balls it fills."""

import numpy as np

from openworld.discovery.grouping import Grouping
from openworld.discovery.levels import FAR
from openworld.discovery.neighbours import NEIGHBOURS, distance_table
from openworld.discovery.scan import LOCAL, Ball, Scan, threshold
from openworld.discovery.state import MIN_GROUP

CENTRES = 128  # in one round. Another follows only while they find something, which bounds the cost of a calm stream
TENTATIVE = 0.7  # share of an alert's evidence from which a group is shown, without an alert
TAKEN = 0.3  # with more of its inner items in reported groups, a ball only adds to the commonest of them
GAP = 10  # standard deviations of the distances within a core, beyond which a hit belongs to something else
CORE = NEIGHBOURS + 1  # items that a new group starts with, whatever their neighbours say
COHERENCE = 0.8  # share of a core's links to its nearest neighbours that stay in its ball; a mixture has fewer
MIN_STRANGE = 2  # items; a crowd that a known class accepts without exception is that class
COPY_WEIGHT = 0.25  # one message that is sent again and again is weaker evidence than as many different ones


def find_new_classes(grouping: Grouping, first_look: bool) -> list[int]:
    """Places this step's items, and returns the groups that have now passed the scan test."""
    points, reported_before = grouping.points, set(grouping.reported)
    bar = threshold(points.state.seen, first_look)
    grouping.place_new_items()
    scan = Scan(points)
    waiting = np.random.default_rng(0).permutation(points.new[points.is_strange[points.new]])
    while len(waiting := waiting[~grouping.is_reported(waiting) | grouping.fringe[waiting]]):
        centres, waiting, reported = waiting[:CENTRES], waiting[CENTRES:], len(grouping.reported)
        for ball in scan.around(centres, TENTATIVE * bar):
            _consider(grouping, scan, ball, bar)
        if len(grouping.reported) == reported:
            break
    grouping.review()
    return sorted(grouping.reported - reported_before)


def _consider(grouping: Grouping, scan: Scan, ball: Ball, bar: float) -> None:
    """Makes a group of the ball, if its evidence holds without copies and without the items already reported."""
    points = grouping.points
    inner = ball.points[points.is_item[ball.points]][:LOCAL]
    taken = grouping.is_reported(inner)
    if taken.mean() > TAKEN:
        if ball.evidence >= bar:
            grouping.assign_in_reach(inner[~taken], _commonest(grouping.groups[inner[taken]]))
        return
    vectors = points.vectors[ball.points]
    is_copy = np.tril(distance_table(vectors, vectors) <= points.state.reference.copy_distance, -1).any(axis=1)
    weights = np.where(is_copy, COPY_WEIGHT, 1) * ~grouping.is_reported(ball.points)
    for own in scan.weigh(ball.points[None], weights[None], TENTATIVE * bar):
        core, before_gap = _core(own.hits, points.vectors)
        far = np.median(points.p_values[core]) <= FAR
        hits = before_gap if far else own.hits  # nearer the examples, a gap is mostly chance
        held = grouping.groups[core]
        group = _commonest(held) if 2 * (held > 0).sum() >= len(core) else 0
        if not _looks_like_a_class(grouping, core, hits, group):
            return
        touched = grouping.groups[ball.points[grouping.is_reported(ball.points)]][:1].tolist()
        if touched and grouping.continues(hits, touched[0]):  # in few dimensions one blob falls into chance clumps
            grouping.assign(hits, touched[0], sure=True)
            grouping.grow(touched[0])
        elif own.evidence >= bar:
            _announce(grouping, group or grouping.new_group(), core, hits)
        elif not held.any():
            grouping.assign(core, grouping.new_group(), sure=True)


def _looks_like_a_class(grouping: Grouping, core: np.ndarray, hits: np.ndarray, group: int) -> bool:
    points = grouping.points
    if len(core) < MIN_GROUP or points.is_strange[hits].sum() < MIN_STRANGE:
        return False
    near = points.neighbours(core)
    together = np.isin(points.originals[near], points.originals[hits]) | (
        (grouping.groups[near] == group) & (group > 0)
    )
    return bool(together.mean() >= COHERENCE)


def _announce(grouping: Grouping, group: int, core: np.ndarray, hits: np.ndarray) -> None:
    grouping.groups[grouping.members(group)] = 0  # what it gathered on thinner evidence must earn its place again
    grouping.assign(hits, group)
    grouping.assign(core, group, sure=True)
    grouping.reported.add(group)
    grouping.grow(group)


def _core(hits: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The few hits that are nearest each other, and all that no gap parts from them: a ball may reach another class."""
    if len(hits) <= CORE:
        return hits, hits
    table, core = distance_table(vectors[hits], vectors[hits]), np.arange(CORE)
    for _ in range(3):
        to_core = table[:, core].sum(axis=1) / CORE
        to_core[core] *= CORE / (CORE - 1)  # a point's distance to itself does not count
        core = np.argsort(to_core, kind="stable")[:CORE]
    to_core = table[:, core].mean(axis=1)
    usual = to_core[core] * CORE / (CORE - 1)
    return hits[core], hits[to_core <= usual.mean() + GAP * usual.std()]


def _commonest(groups: np.ndarray) -> int:
    return int(np.bincount(groups[groups > 0]).argmax())
