"""Puts groups and findings into terms that a person can act on. `Evidence.closest` is still a class's id here."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime

import numpy as np
from sqlalchemy import Connection

from openworld.discovery import evidence, words
from openworld.discovery.columns import Pool
from openworld.discovery.state import DiscoveryState, Finding, commonest
from openworld.encoders import codec_for
from openworld.records import Alert, Evidence, Group, Kind
from openworld.store import items
from openworld.wording import counted, quoted

TREND_SLICES = 12
TEXTS_READ = 40  # of a group, for its words
BACKGROUND_TEXTS = 1000
OPENING = 2000  # characters of a text that are searched for words


class Reporter:
    def __init__(self, kind: Kind) -> None:
        self._codec, self._kind = codec_for(kind), kind
        self._background: tuple[tuple[int, int], dict[str, float]] | None = None

    def group(self, db: Connection, state: DiscoveryState, group_id: int, rows: np.ndarray) -> Group:
        members = state.pool.take(rows[evidence.most_typical_first(state.pool.vectors[rows])])
        texts = self._texts(db, members.positions, TEXTS_READ)
        facts, first = self._evidence(db, state, members, group_id, texts), members.times.min()
        trend = np.histogram(members.times, TREND_SLICES, (first, max(state.pool.times.max(), first + 1)))[0].tolist()
        name = words.name_from(facts.words, texts)
        return Group(group_id, members.ids.tolist(), state.records[group_id].is_alert, facts, name, trend)

    def alert(self, db: Connection, state: DiscoveryState, finding: Finding, names: Mapping[str, str]) -> Alert:
        members = finding.items.take(evidence.most_typical_first(finding.items.vectors))
        facts = self._evidence(db, state, members, finding.group, self._texts(db, members.positions, TEXTS_READ))
        is_drift = finding.moved is not None or finding.unknown_share is not None
        message, ids = _message(finding, facts, state.false_alarm_rate, names), members.ids.tolist()
        return Alert(0, "drift" if is_drift else "new_class", _moment(time.time()), message, ids, finding.group, facts)

    def _evidence(
        self, db: Connection, state: DiscoveryState, members: Pool, group: int | None, texts: list[str]
    ) -> Evidence:
        record, first = state.records.get(group or 0), members.times.min()
        size = len(members)
        if record and record.departed:
            size, first = size + record.departed, min(first, record.first_seen)
        return Evidence(
            size=size,
            first_seen=_moment(first),
            last_seen=_moment(members.times.max()),
            representative_ids=members.ids[evidence.spread(members.vectors)].tolist(),
            closest=state.disputed.get(group or 0) or commonest(members.closest) or None,
            words=words.telling(texts, self._elsewhere(db, state)) if texts else [],
        )

    def _elsewhere(self, db: Connection, state: DiscoveryState) -> dict[str, float]:
        """Words in the examples, or in the stream while those are few. Read again when either has doubled."""
        sizes = len(state.examples).bit_length(), state.seen.bit_length()
        if not self._background or self._background[0] != sizes:
            enough = len(state.examples) >= BACKGROUND_TEXTS // 10
            positions = (
                state.examples.positions if enough else np.append(state.examples.positions, state.recent.positions)
            )
            self._background = sizes, words.shares(self._texts(db, positions, BACKGROUND_TEXTS))
        return self._background[1]

    def _texts(self, db: Connection, positions: np.ndarray, limit: int) -> list[str]:
        if self._kind not in ("text", "table"):
            return []
        sample = positions[:: len(positions) // limit + 1].tolist()
        found = map(self._codec.unpack, items.contents_at(db, sample))
        return [text[:OPENING] for item in found if (text := item if isinstance(item, str) else _prose(item))]


def _prose(row: Mapping[str, object]) -> str:
    """Its cells of several words, shortest first, so that a body's signature ends the text."""
    cells = [cell for cell in row.values() if isinstance(cell, str) and (" " in cell or not cell.isascii())]
    return "\n".join(sorted(cells, key=len))


def _message(finding: Finding, facts: Evidence, rate: float, names: Mapping[str, str]) -> str:
    if finding.unknown_share is not None:
        return (
            f"{finding.unknown_share:.0%} of recent items are unknown, against the {rate * 100:.3g}% expected, and "
            "they form no new class. The data may have changed: check its source, or label some recent items."
        )
    if finding.moved is not None:
        name = quoted(names[finding.moved])
        return f"The known class {name} has drifted from its examples. Label some of its recent items."
    near = f", closest to {quoted(names[facts.closest])}" if facts.closest else ""
    return f"A new class may have appeared: {counted(facts.size, 'similar unknown item')}{near}. Name it or dismiss it."


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
