"""Change that is no new class: a known class that moves, or an unknown rate that leaves its promise."""

from math import log

import numpy as np

from openworld.discovery.levels import ODD, STRANGE
from openworld.discovery.neighbours import SAMPLE
from openworld.discovery.scan import threshold
from openworld.discovery.state import DiscoveryState, Finding

RATE = ""  # stands for the unknown rate among the names of drifting classes; no class has an empty name
RATE_ITEMS = 300  # the latest items, whose unknown share must be out of bounds
CLASS_ITEMS = 40  # a class's latest items, whose fit must be poor
POOR_FIT = 0.2  # mean p-value; 0.5 is expected
GOOD_FIT = 0.35  # what it must have been before, and return to before it can drift again
HISTORY = 2000  # items that ADWIN looks back over
GROUPED_SHARE = 0.25


def drift(state: DiscoveryState) -> tuple[frozenset[str], list[Finding]]:
    """What is drifting now, and a finding for each that was not before."""
    if not len(state.examples):
        return frozenset(), []
    p_values, closest, pool_rows = _unexplained(state)
    rate, drifting, findings = state.false_alarm_rate, set(state.drifting), []

    def odd_items(among: np.ndarray, level: float) -> np.ndarray:
        return np.asarray(pool_rows[among & (pool_rows >= 0) & (p_values <= level)][-SAMPLE:])

    for name in drifting - {RATE} | set(closest[-RATE_ITEMS:][p_values[-RATE_ITEMS:] <= STRANGE].tolist()):
        fits = p_values[closest == name][-HISTORY:]
        if len(fits) < CLASS_ITEMS or name in state.moved_lately:
            continue
        if fits[-CLASS_ITEMS:].mean() >= GOOD_FIT:
            drifting.discard(name)
        elif name not in drifting and fits[-CLASS_ITEMS:].mean() <= POOR_FIT:
            since = _latest_regime(fits)
            if since and fits[:since].mean() >= GOOD_FIT and len(rows := odd_items(closest == name, ODD)):
                drifting.add(name)
                findings.append(Finding(state.pool.take(rows), moved=name))

    unknown, bound = p_values[-HISTORY:] <= rate, _rate_bound(state)
    if len(unknown) >= RATE_ITEMS and unknown[-3 * RATE_ITEMS :].mean() <= (rate + bound) / 2:
        drifting.discard(RATE)
    elif (
        len(unknown) >= RATE_ITEMS
        and not drifting
        and unknown[-RATE_ITEMS:].mean() > bound
        and not _mostly_announced(state)
    ):
        regime = unknown[_latest_regime(unknown) :]
        share, rows = float(regime.mean()), odd_items(p_values >= 0, rate)
        if len(rows) and len(regime) * divergence(share, bound) >= threshold(state.seen):
            drifting.add(RATE)
            findings.append(Finding(state.pool.take(rows), unknown_share=share))
    return frozenset(drifting), findings


def _mostly_announced(state: DiscoveryState) -> bool:
    """Whether announced groups hold so many of the latest unknowns that naming them is the better advice."""
    latest = state.unknown & (state.pool.arrivals >= state.seen - RATE_ITEMS)
    announced = np.isin(state.assigned[latest], [*set(state.reported) - state.dismissed])
    return bool(announced.sum() > GROUPED_SHARE * len(announced))


def _unexplained(state: DiscoveryState) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Recent items, less those that a group or a label accounts for: p-values, classes and pool rows (or -1)."""
    recent, (in_recent, in_pool) = state.recent, state.recent_in_pool
    pool_rows, closest = np.full(len(recent), -1), recent.closest.copy()
    pool_rows[in_recent], closest[in_recent] = in_pool, state.pool.closest[in_pool]
    kept = recent.p_values > max(ODD, state.false_alarm_rate)  # an odd item that the pool has dropped was in a group
    kept[in_recent] = ~(np.isin(state.assigned, state.reported) | state.pool.labelled)[in_pool]
    kept[: max(0, len(recent) - (state.seen - max(state.horizons)))] = False
    return state.current_p_values()[kept], closest[kept], pool_rows[kept]


def _rate_bound(state: DiscoveryState) -> float:
    """Twice the promise, and more where few examples could not have made it exact."""
    rate = state.false_alarm_rate
    return float(min(2 * rate + 3 * np.sqrt(rate / len(state.examples)), (1 + rate) / 2))


def _latest_regime(values: np.ndarray) -> int:
    """Where the stretch begins over which ADWIN finds the mean unchanged."""
    from river.drift import ADWIN  # slow to import, and needed only once something looks wrong

    adwin, start = ADWIN(clock=8), 0
    for place, value in enumerate(values.astype(float).tolist(), 1):
        adwin.update(value)
        if adwin.drift_detected:
            start = place - int(adwin.width)
    return start


def divergence(share: float, expected: float) -> float:
    if share <= expected:
        return 0.0
    return share * log(share / expected) + (1 - share) * log((1 - share) / (1 - expected) + 1e-12)
