"""Discovery for log lines: each unknown template is a group, announced at its first line.

Other kinds need a test, since a few strange items may be chance. A program does not print a new message by chance.
"""

from collections import Counter
from dataclasses import replace
from functools import lru_cache

import numpy as np

from openworld.discovery import checks
from openworld.discovery.columns import Examples, Pool, Recent
from openworld.discovery.state import DiscoveryState, Finding, GroupRecord, rows_by_group
from openworld.discovery.step import RECENT
from openworld.recognition.templates.matching import Skeletons, values_among
from openworld.recognition.templates.shapes import WordRole, shapes_in, skeleton_of, words_of

# Less than a verdict asks, since a person sees the variants side by side.
VARIETY = {WordRole.PROGRAM: 1, WordRole.SLOT: 1, WordRole.WORD: 2, WordRole.VERB: 3}
MAX_NEW, WITHIN = 1000, 100_000  # templates, and lines: more are a flood, which gets one alert in all
FLOOD = "flood"

MAX_GROUPS = 2000  # beyond which the longest silent are forgotten
GROUPED = 8000  # lines in all groups together
MAX_GROUP = 200
VARIANTS = 4  # of a group's earliest wordings, which stay so that later lines can be matched with them
LOOSE = 1000  # lines outside any group
DEPARTURE_SLICES = 48
BURST = 20  # lines; a longer pause makes a separate sighting
MEMORY = 300  # lines, after which a sighting counts half as much towards a question


def advance(
    state: DiscoveryState, arrivals: Recent, odd: Pool, *, quiet: bool = False
) -> tuple[DiscoveryState, list[Finding]]:
    """As `step.advance`. Lines that come while it is `quiet` join no group."""
    first_row = len(state.pool)
    odd = replace(odd, arrivals=state.seen + np.searchsorted(arrivals.positions, odd.positions))
    recent = state.recent.join(arrivals).take(slice(-RECENT, None))
    state = replace(state, pool=state.pool.join(odd), recent=recent, seen=state.seen + len(arrivals))
    if not len(odd):
        return state, []
    shapes, which = shapes_in(state.pool.vectors)
    skeletons = [skeleton_of(shape) for shape in shapes]
    numbers = {words_of(skeleton): number for number, skeleton in enumerate(skeletons)}
    wordings = np.array([numbers[words_of(skeleton)] for skeleton in skeletons])[which]
    state, findings = (state, []) if quiet else _group(state, skeletons, wordings, first_row)
    return _trim(state, wordings), findings


def open_groups(state: DiscoveryState) -> dict[int, np.ndarray]:
    """Each group's unknown rows of the pool, the largest group first."""
    rows = rows_by_group(state.pool.groups * state.unknown)
    groups = sorted(rows.keys() - state.dismissed, key=lambda g: (-len(rows[g]) - state.records[g].departed, -g))
    return {group: rows[group] for group in groups}


@lru_cache(1)
def values_in(examples: Examples) -> frozenset[str]:
    """The words that these show to be variable."""
    shapes = shapes_in(examples.vectors)[0] if len(examples) else []
    return values_among({words_of(skeleton_of(shape)) for shape in shapes})


def most_active(state: DiscoveryState, closed: np.ndarray) -> list[int]:
    """A position for each unknown template with none among the `closed`, first those of which most is likely to come.

    Separate sightings foretell more of them, slowly fading. A burst counts as one, and for more only while it lasts.
    """
    pool = state.pool.take(state.unknown & (state.pool.groups > 0))
    pool = pool.take(np.argsort(pool.groups, kind="stable"))
    _, firsts, groups = np.unique(pool.groups, return_index=True, return_inverse=True)
    pauses, ages = np.diff(pool.arrivals, prepend=0).clip(0, BURST), state.seen - pool.arrivals
    pauses[firsts] = BURST
    traffic = np.bincount(groups, pauses / (MEMORY + ages) + (3.0 + ages) ** -2)
    order = np.argsort(~checks.set_aside(pool.positions), kind="stable")  # the latest that no check may want comes last
    latest = dict(zip(groups[order].tolist(), pool.positions[order].tolist(), strict=True))
    taken = set(groups[np.isin(pool.positions, closed)].tolist())
    return [latest[group] for group in np.argsort(-traffic, kind="stable").tolist() if group not in taken]


def _group(
    state: DiscoveryState, skeletons: list[str], wordings: np.ndarray, first_row: int
) -> tuple[DiscoveryState, list[Finding]]:
    """`wordings` has, for each row of the pool, the number of a skeleton with its words."""
    pool, records, last_group = state.pool, dict(state.records), state.last_group
    rows = np.flatnonzero(state.unknown & (pool.groups > 0))
    group_of = dict(zip(wordings[rows].tolist(), pool.groups[rows].tolist(), strict=True))
    seen = Skeletons((skeletons[number] for number in group_of), VARIETY, values_in(state.examples))
    by_words = {words_of(skeletons[number]): group for number, group in group_of.items()}
    variants, fresh = Counter(group_of.values()), first_row + np.flatnonzero(state.unknown[first_row:])
    room = MAX_NEW - _founded_lately(state)
    drifting = state.drifting - {FLOOD} if room > MAX_NEW // 2 else state.drifting
    for row, number in zip(fresh.tolist(), wordings[fresh].tolist(), strict=True):
        if number in group_of:
            continue
        if fitting := seen.fitting(skeletons[number]):
            group = by_words[fitting[0].words]
        elif last_group - state.last_group < room:
            group = last_group = last_group + 1
            records[group] = GroupRecord(float(pool.times[row]), announced=True)
        else:
            group = 0
        group_of[number] = group
        if group and variants[group] < VARIANTS:
            seen.add(skeletons[number])
            by_words[words_of(skeletons[number])] = group
            variants[group] += 1
    groups = pool.groups.copy()
    groups[fresh] = [group_of[number] for number in wordings[fresh].tolist()]
    pool, refused = replace(pool, groups=groups), fresh[groups[fresh] == 0]
    founded = rows_by_group(groups * (groups > state.last_group))
    findings = [Finding(pool.take(members), group) for group, members in founded.items()]
    if len(refused) and FLOOD not in drifting:
        findings.append(Finding(pool.take(refused[:MAX_GROUP])))
        drifting |= {FLOOD}
    return replace(state, pool=pool, records=records, last_group=last_group, drifting=drifting), findings


def _founded_lately(state: DiscoveryState) -> int:
    ids, firsts = np.unique(state.pool.groups, return_index=True)
    arrivals = state.pool.arrivals[firsts[ids > 0]]
    return int(np.count_nonzero(arrivals > state.seen - WITHIN))


def _trim(state: DiscoveryState, wordings: np.ndarray) -> DiscoveryState:
    """A group that has been named stays a while too, so that undo can open it again."""
    pool, members = state.pool, rows_by_group(state.pool.groups)
    keep = np.zeros(len(pool), bool)
    keep[np.flatnonzero(pool.groups == 0)[-LOOSE:]] = True
    still_open = set(pool.groups[state.unknown].tolist())
    staying = sorted(members, key=lambda group: (group in still_open, members[group][-1]))[-MAX_GROUPS:]
    quota, records = min(MAX_GROUP, GROUPED // max(len(staying), 1)), {}
    for group in sorted(staying):
        rows, record = members[group], state.records[group]
        keep[rows[-quota:]] = True
        if len(rows) > quota:
            earliest = np.sort(np.unique(wordings[rows], return_index=True)[1])
            keep[rows[earliest[:VARIANTS]]] = True
            if not keep[rows].all():
                record = _departing(record, pool.times.take(rows).compress(~keep[rows]))
        records[group] = record
    return replace(state, pool=pool.take(keep), records=records)


def _departing(record: GroupRecord, times: np.ndarray) -> GroupRecord:
    """Keeps their count over time, coarsely."""
    earlier = np.reshape(record.departures, (-1, 2))
    moments, counts = np.append(earlier[:, 0], times), np.append(earlier[:, 1], np.ones(len(times)))
    slices = ((moments - record.first_seen) * DEPARTURE_SLICES // max(np.ptp(moments), 1)).tolist()
    slots = np.unique(slices, return_inverse=True)[1]
    totals = np.bincount(slots, counts)
    means = np.bincount(slots, counts * moments) / totals
    departures = np.column_stack([means, totals]).tolist()
    return replace(record, departed=record.departed + len(times), departures=departures)
