"""From the scan's balls to groups worth an alert: one for each new class, however many balls it fills."""

import numpy as np

from openworld.discovery.grouping import Grouping
from openworld.discovery.levels import BEYOND, STRANGE
from openworld.discovery.neighbours import distance_table
from openworld.discovery.points import NEVER
from openworld.discovery.scan import BALL, Ball, Scan, threshold
from openworld.discovery.state import MIN_GROUP

CENTRE_P = 0.1  # only items at least this odd are tried as centres
# In one round. Another follows only while they find something, which bounds the cost of a fast, calm stream.
CENTRES, FIRST_LOOK_CENTRES = 112, 256
TENTATIVE = 0.7  # share of an alert's evidence from which a group is shown, without an alert
HEART = 12  # the items nearest a ball's centre, which say whose it is
SAME, NEARLY_SAME = 0.4, 0.15  # with this share of its heart in a group, a ball joins it; with that, it raises nothing
NEXT_TO = 5  # nor does a ball that holds this many of one group anywhere
GAP = 10  # standard deviations of the distances within a core, beyond which a hit belongs to something else
LEAST_SPREAD = 0.04  # of their mean; a few distances may agree by chance
CORE = 6  # items that a new group starts with, whatever their neighbours say
ODDNESS = 0.1  # how much a core prefers odd items to central ones
COHERENCE = 0.8  # share of a core's links to its nearest neighbours that stay in its ball; a mixture has fewer
MIN_STRANGE = 2  # items; a crowd that its class accepts without exception is no news
COPY_WEIGHT = 0.25  # one message sent again and again is not many witnesses
FULL = 0.9 * BALL  # hits in a ball that cannot see where its class ends


def find_new_classes(grouping: Grouping, first_look: bool) -> list[int]:
    """Places this step's items, and returns the groups that have now passed the test."""
    terrain, heard_before = grouping.terrain, set(grouping.reported)
    bar, centres = threshold(terrain.state.seen, first_look), FIRST_LOOK_CENTRES if first_look else CENTRES
    grouping.welcome()
    scan = Scan(terrain, grouping.groups > 0)
    waiting = np.random.default_rng(0).permutation(terrain.new[terrain.p_values[terrain.new] <= CENTRE_P])
    while len(waiting := waiting[(grouping.heard_of(waiting) == 0) | grouping.fringe[waiting]]):
        balls, waiting, heard = (
            scan.around(waiting[:centres], TENTATIVE * bar),
            waiting[centres:],
            len(grouping.reported),
        )
        _take_wide_regions(grouping, [ball for ball in balls if ball.evidence >= bar and len(ball.hits) >= FULL])
        for ball in balls:
            _consider(grouping, scan, ball, bar)
        if len(grouping.reported) == heard:
            break
    grouping.review()
    return sorted(grouping.reported - heard_before - grouping.merged.keys())


def _consider(grouping: Grouping, scan: Scan, ball: Ball, bar: float) -> None:
    terrain, heard = grouping.terrain, grouping.heard_of(ball.points)
    heart = np.flatnonzero(terrain.arrivals[ball.points] != NEVER)[:HEART]
    taken = (heard[heart] > 0).mean()
    if taken >= SAME and ball.evidence >= bar:
        grouping.invite(ball.points[heart][heard[heart] == 0], _commonest(heard[heart]))
    if taken > NEARLY_SAME:
        return
    beside = _before_any_gap(ball.points, ball.points[:CORE], terrain.vectors)
    if np.bincount(grouping.heard_of(beside), minlength=2)[1:].max() >= NEXT_TO:
        return
    # It must stand without copies, and without the items that a person has heard of.
    vectors = terrain.vectors[ball.points]
    is_copy = np.tril(distance_table(vectors, vectors) <= terrain.state.reference.copy_distance, -1).any(axis=1)
    weights = np.where(is_copy, COPY_WEIGHT, 1) * (heard == 0)
    for own in scan.weigh(ball.points[None], weights[None], TENTATIVE * bar):
        core = _core(own.hits, terrain.vectors, terrain.p_values)
        hits = _before_any_gap(own.hits, core, terrain.vectors)
        held = grouping.groups[core]
        group = _commonest(held) if 2 * (held > 0).sum() >= len(core) else 0
        if not _looks_like_a_class(grouping, core, hits, group):
            return
        if own.evidence >= bar:
            _announce(grouping, group or grouping.new_group(), core, hits)
        elif not held.any():
            grouping.claim(core, grouping.new_group(), sure=True)


def _looks_like_a_class(grouping: Grouping, core: np.ndarray, hits: np.ndarray, group: int) -> bool:
    terrain = grouping.terrain
    strange = terrain.p_values[hits] <= max(STRANGE, terrain.state.false_alarm_rate)
    if len(core) < MIN_GROUP or strange.sum() < MIN_STRANGE:
        return False
    near = terrain.near(core)
    together = np.isin(terrain.twins[near], terrain.twins[hits]) | ((grouping.groups[near] == group) & (group > 0))
    return bool(together.mean() >= COHERENCE)


def _announce(grouping: Grouping, group: int, core: np.ndarray, hits: np.ndarray) -> None:
    if group not in grouping.wide:
        grouping.groups[grouping.of(group)] = 0  # what it gathered on thinner evidence must earn its place again
        grouping.claim(hits[~np.isin(grouping.groups[hits], [*grouping.wide])], group)
        grouping.claim(core, group, sure=True)
    grouping.reported.add(group)
    grouping.grow(group)


def _take_wide_regions(grouping: Grouping, full: list[Ball]) -> None:
    """Far from every example, touching balls are taken together and split wherever they have a valley.

    Nearer the known classes that would chain look-alikes together, so there each ball speaks for itself.
    """
    regions: list[set[int]] = []
    for ball in full:
        hits = set(ball.hits.tolist())
        touching = [region for region in regions if not region.isdisjoint(hits)]
        regions = [region for region in regions if region.isdisjoint(hits)] + [hits.union(*touching)]
    for region in regions:
        items = np.array(sorted(region))
        loose = items[grouping.groups[items] == 0]
        if len(loose) >= MIN_GROUP and np.median(grouping.terrain.p_values[items]) <= BEYOND:
            before = grouping.last_group
            grouping.claim(loose, grouping.new_group(), sure=True)
            grouping.review()
            grouping.wide.update(range(before + 1, grouping.last_group + 1))


def _before_any_gap(points: np.ndarray, core: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """A ball may reach across empty ground to another class."""
    if len(points) <= CORE:
        return points
    usual = distance_table(vectors[core], vectors[core]).sum(axis=1) / (CORE - 1)
    to_core = distance_table(vectors[points], vectors[core]).mean(axis=1)
    return np.asarray(points[to_core <= usual.mean() + GAP * max(usual.std(), LEAST_SPREAD * usual.mean())])


def _core(hits: np.ndarray, vectors: np.ndarray, p_values: np.ndarray) -> np.ndarray:
    """The few that are nearest each other, and odd."""
    if len(hits) <= CORE:
        return hits
    table, core = distance_table(vectors[hits], vectors[hits]), np.arange(CORE)
    for _ in range(3):
        distances = table[:, core].sum(axis=1) / (CORE - np.isin(np.arange(len(hits)), core))
        core = np.argsort(distances * p_values[hits].clip(0.01) ** ODDNESS, kind="stable")[:CORE]
    return np.asarray(hits[core])


def _commonest(groups: np.ndarray) -> int:
    return int(np.bincount(groups[groups > 0]).argmax())
