"""The stream in numbers."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import pairwise

from sqlalchemy import Connection

from openworld.discovery.state import DiscoveryState
from openworld.encoders import encoder_name
from openworld.engine.discover.view import DiscoveryView
from openworld.engine.snapshot import Snapshot
from openworld.errors import OpenWorldError
from openworld.fields import whole_number
from openworld.recognition.checks import as_rate
from openworld.records import Status, Traffic
from openworld.store import classes, findings, head, traffic

MAX_SLICES = 10_000
PREVIEW_ITEMS = 2000


def status(db: Connection, view: DiscoveryView) -> Status:
    settings, now, sizes = head.settings(db), head.read(db), classes.sizes(db)
    return Status(
        kind=settings.kind,
        encoder=encoder_name(settings.kind, settings.encoder),
        model=settings.model,
        false_alarm_rate=now.false_alarm_rate,
        approximate=view.snapshot.recognizer.approximate,
        model_version=now.model_version,
        classes=len(sizes),
        examples=sum(sizes.values()),
        items=now.ingested,
        unknown=now.unknown,
        bad=now.bad,
        open_groups=len(view.groups),
        alerts=findings.count_alerts(db),
    )


def unknown_share_at(state: DiscoveryState, rate: float) -> float | None:
    rate = as_rate(rate)
    return float((state.current_p_values()[-PREVIEW_ITEMS:] <= rate).mean()) if len(state.recent) else None


def traffic_since(db: Connection, snapshot: Snapshot, since: float | None, slices: int) -> list[Traffic]:
    """About that many equal slices, up to the latest item; empty ones are included."""
    slices = whole_number(slices, "The number of slices")
    if not 1 <= slices <= MAX_SLICES:
        raise OpenWorldError(f"The number of slices must be from 1 to {MAX_SLICES:,}, not {slices}.")
    extent = traffic.extent(db)
    if extent is None or (since or 0) >= extent[1]:
        return []
    start, end = max(extent[0], int(since or 0)), extent[1]
    span = max(span for span in traffic.SPANS if span == traffic.SPANS[0] or span * slices <= 2 * (end - start))
    start -= start % span
    step = span * -(-(end - start) // (span * slices))
    known: dict[int, Counter[str]] = defaultdict(Counter)
    others: dict[int, Counter[str]] = defaultdict(Counter)
    for tally in traffic.tallies(db, span, start, step):
        if tally.class_id in snapshot.heirs:
            known[tally.slice][snapshot.names[tally.class_id]] += tally.items
        else:
            others[tally.slice][tally.outcome] += tally.items
    edges = (datetime.fromtimestamp(moment, UTC) for moment in range(start, end + step, step))
    return [
        Traffic(*times, dict(known[n]), others[n]["unknown"], others[n]["bad"], forgotten=others[n]["known"])
        for n, times in enumerate(pairwise(edges))
    ]
