"""Puts groups and findings into terms that a person can act on."""

import time
from collections import Counter
from datetime import UTC, datetime

import numpy as np
from sqlalchemy import Connection

from openworld.discovery import evidence
from openworld.discovery.watch import Finding, Watch
from openworld.encoders.base import Codec
from openworld.records import Alert, Evidence, Group, Kind
from openworld.store import items
from openworld.wording import counted

TREND_SLICES = 12
TEXTS_READ = 60  # of a group, for its words
BACKGROUND_TEXTS = 1000
OPENING = 2000  # characters of a text that are searched for words


class Reporter:
    def __init__(self, codec: Codec, kind: Kind) -> None:
        self._codec, self._kind = codec, kind
        self._background: tuple[tuple[int, int], dict[str, float]] | None = None

    def group(self, db: Connection, watch: Watch, group_id: int, rows: np.ndarray) -> Group:
        rows = rows[evidence.most_typical_first(watch.pool.vectors[rows])]
        facts, times = self._evidence(db, watch, rows, group_id), watch.pool.times[rows]
        trend = np.histogram(times, TREND_SLICES, (times.min(), max(watch.pool.times.max(), times.min() + 1)))[0]
        name = "_".join(facts.words[:2]) or None
        return Group(
            group_id, watch.pool.ids[rows].tolist(), watch.records[group_id].announced, facts, name, trend.tolist()
        )

    def alert(self, db: Connection, watch: Watch, finding: Finding) -> Alert:
        rows = finding.rows[evidence.most_typical_first(watch.pool.vectors[finding.rows])]
        facts = self._evidence(db, watch, rows, finding.group)
        drift = finding.moved is not None or finding.unknown_share is not None
        message = _message(finding, facts, watch.false_alarm_rate)
        ids = watch.pool.ids[rows].tolist()
        return Alert(0, "drift" if drift else "new_class", _moment(time.time()), message, ids, finding.group, facts)

    def _evidence(self, db: Connection, watch: Watch, rows: np.ndarray, group_id: int | None) -> Evidence:
        pool, record = watch.pool, watch.records.get(group_id or 0)
        departed = record.departed if record else 0
        return Evidence(
            size=len(rows) + departed,
            first_seen=_moment(min(pool.times[rows].min(), record.first_seen if record and departed else np.inf)),
            last_seen=_moment(pool.times[rows].max()),
            representative_ids=pool.ids[rows[evidence.spread(pool.vectors[rows])]].tolist(),
            closest=Counter(pool.closest[rows].tolist()).most_common(1)[0][0] or None,
            words=self._words(db, watch, rows) if self._kind == "text" else [],
        )

    def _words(self, db: Connection, watch: Watch, rows: np.ndarray) -> list[str]:
        others = np.concatenate([watch.examples.positions, watch.recent.positions])
        sizes = len(watch.examples).bit_length(), watch.seen.bit_length()  # read again when either has doubled
        if not self._background or self._background[0] != sizes:
            self._background = sizes, evidence.word_shares(self._texts(db, others, BACKGROUND_TEXTS))
        return evidence.telling_words(self._texts(db, watch.pool.positions[rows], TEXTS_READ), self._background[1])

    def _texts(self, db: Connection, positions: np.ndarray, limit: int) -> list[str]:
        sample = positions[:: -(-len(positions) // limit) or 1]
        return [self._codec.unpack(content)[:OPENING] for content in items.contents_at(db, sample.tolist())]


def _message(finding: Finding, facts: Evidence, rate: float) -> str:
    if finding.unknown_share is not None:
        return (
            f"{finding.unknown_share:.0%} of recent items are unknown, against the {rate * 100:.3g}% expected, and they "
            "form no new class. The data may have changed: check its source, or label some recent items."
        )
    if finding.moved is not None:
        return f"The known class {finding.moved!r} has drifted from its examples. Label some of its recent items."
    near = f", closest to {facts.closest!r}" if facts.closest else ""
    return f"A new class may have appeared: {counted(facts.size, 'similar unknown item')}{near}. Name it or dismiss it."


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
