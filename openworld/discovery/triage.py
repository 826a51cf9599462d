"""Is a group that has passed the scan test a new class, or a known one that has moved?

Its place alone seldom tells. So in a world whose groups have mostly proved to be known classes, a group is taken for
one more of those until something speaks against that.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from openworld.discovery.drift import CLASS_ITEMS, divergence
from openworld.discovery.neighbours import SAMPLE, distance_table
from openworld.discovery.state import MIN_GROUP, DiscoveryState, Finding, commonest

THINNING = 10  # nats of evidence that a class's well-fitting items have thinned out since a group began
FARTHER = 4  # times the squared distance of any group that proved to be known, from which a group is new at once
NEARER = 0.8  # of the squared distance to the nearest known class, within which a group repeats an earlier one
NONE = np.empty(0, np.int64)


def triage(state: DiscoveryState, passed: list[int], grown: set[int]) -> tuple[DiscoveryState, list[Finding]]:
    """Judges the groups that have just passed the test, and again those that have grown or had a question skipped."""
    pool, rows, records, fringe = state.pool, dict(state.group_rows), dict(state.records), state.pool.fringe.copy()
    skips = Counter(state.assigned[np.isin(pool.positions, [*state.skipped])].tolist())
    doubted = {group for group, count in skips.items() if count > len(state.answers.get(group, ()))}
    earlier = [group for group in state.reported if group in rows]
    again = [group for group in earlier if group in grown or (group in doubted and records[group].moved)]
    told, reach, findings, new = {*state.drifting, *state.moved_lately}, _reach_of_drift(state), [], []
    for group in (each for each in (*again, *passed) if each in rows and each not in state.dismissed):
        record, members = records[group], rows[group]
        name = commonest(pool.closest[members])
        thinned = moved = _has_thinned(state, members, name)
        if not record.announced:
            record = replace(record, gap=_gap(state, members))
            moved |= record.gap < reach
        elif record.moved:
            moved |= group in state.answers or not _comes_alongside(state, members, name)
        unknown = members[state.unknown[members]]
        if moved and group in doubted and len(unknown) >= MIN_GROUP:  # what the class accepts may well be its own
            moved, fringe[members], rows[group] = False, ~state.unknown[members], unknown
        tell = moved and name not in told and (thinned or len(unknown) >= MIN_GROUP)
        if tell:
            findings.append(Finding(pool.take(members), group, name))
            told.add(name)
        elif not moved and not record.is_new_class:
            new.append(group)
        silent = moved and not tell and not record.is_alert
        records[group] = replace(record, announced=True, moved=name if moved else None, silent=silent)

    heard = [group for group in earlier if group not in new and group not in state.answers and not records[group].moved]
    repeats = _repeats(state, [rows[group] for group in heard], [rows[group] for group in new])
    firsts = (group for group, repeat in zip(new, repeats, strict=True) if not repeat or group in doubted)
    findings += [Finding(pool.take(rows[group]), group) for group in firsts]
    return replace(state, pool=replace(pool, fringe=fringe), records=records), findings


def _reach_of_drift(state: DiscoveryState) -> float:
    """The gap within which a group is taken for a known class; 0 unless most answered groups have proved to be one."""
    answered = [group for group in state.answers if state.records[group].announced]
    gaps = [state.records[group].gap for group in answered if state.proved_known(group)]
    return FARTHER * max(gaps) if gaps and 2 * len(gaps) >= len(answered) else 0


def _gap(state: DiscoveryState, members: np.ndarray) -> float:
    """The typical squared distance from a member to its nearest example."""
    if not len(state.examples):
        return 0
    sample = members[:: len(members) // MIN_GROUP]
    return float(np.median(state.examples.space.nearest(state.pool.vectors[sample], 1)[0]))


def _has_thinned(state: DiscoveryState, members: np.ndarray, name: str) -> bool:
    """Whether that class's share of the well-fitting items has fallen since the group began."""
    everyone, its = state.recent.fitting, state.recent.fitting_by_class.get(name, NONE)
    began = state.pool.positions[members[len(members) // 5]]  # past any stragglers
    before = everyone.searchsorted(began) / max(len(everyone), 1)
    if not len(its) or not 0 < before < 1:
        return False
    return bool(len(its) * divergence(its.searchsorted(began) / len(its), before) >= THINNING)


def _comes_alongside(state: DiscoveryState, members: np.ndarray, name: str) -> bool:
    """Whether that class has gone on coming as before, while the group grew and stayed unknown."""
    unknown = state.pool.positions.take(members).compress(state.unknown[members])
    if 2 * len(unknown) < len(members):
        return False
    first, last = state.recent.fitting_by_class.get(name, NONE).searchsorted(unknown[[len(unknown) // 5, -1]])
    return bool(last - first >= CLASS_ITEMS)


def _repeats(state: DiscoveryState, earlier: list[np.ndarray], new: list[np.ndarray]) -> list[bool]:
    """For each new group, whether one before it is nearer than any known class. Groups are rows of the pool.

    The two must also be at most twice as wide together as a known class, since among many new classes some are each
    other's nearest by chance. They stay apart all the same: only a label can tell two forms from two look-alikes.
    """
    reference = state.reference
    if not new or not reference.class_variance:
        return [False] * len(new)
    samples = [state.pool.vectors[rows[-SAMPLE:]].astype(np.float64) for rows in (*earlier, *new)]
    means = np.array([sample.mean(axis=0) for sample in samples])
    variances = np.array([sample.var(axis=0, ddof=1).sum() for sample in samples])
    errors = variances / [len(sample) for sample in samples]  # of each mean, squared
    narrow = variances < 2 * reference.class_variance  # the mean of a mixture is near everything
    first = len(earlier)
    gaps = distance_table(means[first:], means) - errors - errors[first:, None]
    gaps = gaps.min(axis=1, initial=np.inf, where=np.tri(len(new), len(means), first - 1, bool) & narrow)
    to_known = distance_table(means[first:], reference.means).min(axis=1)
    # Two halves whose means are d apart add d²/4 to their variance.
    return list((gaps < NEARER * to_known) & (gaps / 4 < reference.class_variance))
