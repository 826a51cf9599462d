"""One step of discovery."""

from dataclasses import replace

import numpy as np

from openworld.discovery.columns import Pool, Recent
from openworld.discovery.neighbours import nearest
from openworld.discovery.watch import Finding, GroupRecord, Watch

RECENT = 16_384


def advance(watch: Watch, arrivals: Recent, odd: Pool) -> tuple[Watch, list[Finding]]:
    pool = watch.pool.join(odd).take(slice(-4096, None))
    recent = watch.recent.join(arrivals).take(slice(-RECENT, None))
    watch = replace(watch, pool=pool, recent=recent, seen=watch.seen + len(arrivals))
    if not len(odd):
        return watch, []
    groups, records, last, findings = pool.groups.copy(), dict(watch.records), watch.last_group, []
    points = np.concatenate([pool.vectors, watch.examples.vectors]) if len(watch.examples) else pool.vectors
    strange = np.concatenate([watch.strange, np.zeros(len(watch.examples), bool)])
    fresh = np.flatnonzero(strange[: len(pool)] & (np.arange(len(pool)) >= len(pool) - len(odd)))
    for row, near in zip(fresh, nearest(pool.vectors[fresh], points, 16)[1], strict=True):
        near = near[strange[near]]
        joined = groups[near][groups[near] > 0]
        if len(joined) >= 3:
            groups[row] = np.bincount(joined).argmax()
        elif len(near) >= 14 and not groups[row]:
            last += 1
            groups[near], records[last] = last, GroupRecord(float(pool.times[near].min()), True)
            findings.append(Finding(near, last))
    return replace(watch, pool=replace(pool, groups=groups), records=records, last_group=last), findings
