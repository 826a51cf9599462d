"""Discovery for log lines: each unknown template is a group, announced at its first line.

Other kinds need a test, since a few strange items may be chance. A program does not print a new message by chance.
"""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

import numpy as np

from openworld.discovery import checks
from openworld.discovery.columns import Examples, Pool, Recent
from openworld.discovery.state import DiscoveryState, Finding, GroupRecord
from openworld.discovery.step import RECENT
from openworld.recognition.templates.matching import Skeletons, values_among
from openworld.recognition.templates.shapes import Role, shapes_in, skeleton_of, words_of

# Less than a verdict asks, since a person sees the variants side by side.
VARIETY = {Role.PROGRAM: 1, Role.SLOT: 1, Role.WORD: 2, Role.VERB: 3}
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
    distinct = [skeleton_of(shape) for shape in shapes]
    skeletons = [distinct[row] for row in which.tolist()]
    state, findings = (state, []) if quiet else _group(state, skeletons, first_row)
    return _trim(state, skeletons), findings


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


def _group(state: DiscoveryState, skeletons: list[str], first_row: int) -> tuple[DiscoveryState, list[Finding]]:
    pool, records, last_group = state.pool, dict(state.records), state.last_group
    groups, unknown = pool.groups.tolist(), np.flatnonzero(state.unknown).tolist()
    grouped = {skeletons[row]: groups[row] for row in unknown if groups[row]}
    seen = Skeletons(grouped, VARIETY, values_in(state.examples))
    group_of = {words_of(skeleton): group for skeleton, group in grouped.items()}
    ids, firsts = np.unique(pool.groups, return_index=True)
    room = MAX_NEW - int((pool.arrivals[firsts[ids > 0]] > state.seen - WITHIN).sum())
    drifting, refused = state.drifting - {FLOOD} if room > MAX_NEW // 2 else state.drifting, []
    variants = np.bincount(list(group_of.values()), minlength=last_group + MAX_NEW + 1)
    for row in (row for row in unknown if row >= first_row):
        if match := seen.match(skeletons[row]):
            groups[row] = group_of[match.words]
        elif last_group - state.last_group < room:
            groups[row] = last_group = last_group + 1
            records[last_group] = GroupRecord(float(pool.times[row]), announced=True)
        else:
            refused.append(row)
            continue
        if variants[groups[row]] < VARIANTS and (words := words_of(skeletons[row])) not in group_of:
            seen.add(skeletons[row])
            group_of[words] = groups[row]
            variants[groups[row]] += 1
    pool = replace(pool, groups=np.array(groups, np.int64))
    findings = [Finding(pool.take(pool.groups == new), new) for new in range(state.last_group + 1, last_group + 1)]
    if refused and FLOOD not in drifting:
        findings.append(Finding(pool.take(np.array(refused[:MAX_GROUP]))))
        drifting |= {FLOOD}
    return replace(state, pool=pool, records=records, last_group=last_group, drifting=drifting), findings


def _trim(state: DiscoveryState, skeletons: list[str]) -> DiscoveryState:
    """A group that has been named stays a while too, so that undo can open it again."""
    pool, members = state.pool, defaultdict(list)
    for row, group in enumerate(pool.groups.tolist()):
        members[group].append(row)
    keep = np.zeros(len(pool), bool)
    keep[members.pop(0, [])[-LOOSE:]] = True
    open_groups = set(state.assigned.tolist())
    staying = sorted(members, key=lambda group: (group in open_groups, members[group][-1]))[-MAX_GROUPS:]
    quota, records = min(MAX_GROUP, GROUPED // max(len(staying), 1)), {}
    for group in staying:
        rows, record = members[group], state.records[group]
        keep[rows[-quota:]] = True
        if len(rows) > quota:
            earliest = {words_of(skeletons[row]): row for row in reversed(rows)}
            keep[sorted(earliest.values())[:VARIANTS]] = True
            record = _departing(record, pool.times[rows][~keep[rows]])
        records[group] = record
    return replace(state, pool=pool.take(keep), records=dict(sorted(records.items())))


def _departing(record: GroupRecord, times: np.ndarray) -> GroupRecord:
    """Keeps their count over time, coarsely."""
    earlier = np.reshape(record.departures, (-1, 2))
    moments, counts = np.append(earlier[:, 0], times), np.append(earlier[:, 1], np.ones(len(times)))
    span = np.ptp(moments) if len(moments) else 0
    slices = ((moments - record.first_seen) * DEPARTURE_SLICES // max(span, 1)).tolist()
    slots = np.unique(slices, return_inverse=True)[1]
    totals = np.bincount(slots, counts)
    means = np.bincount(slots, counts * moments) / totals
    departures = np.column_stack([means, totals]).tolist()
    return replace(record, departed=record.departed + len(times), departures=departures)
