"""The stream in numbers."""

from collections import Counter, defaultdict
from datetime import UTC, datetime

from sqlalchemy import Connection

from openworld.discovery.watch import Watch
from openworld.encoders import encoder_name
from openworld.engine.discover.outlook import Outlook
from openworld.errors import OpenWorldError
from openworld.fields import whole_number
from openworld.recognition.checks import as_rate
from openworld.records import Status, Traffic
from openworld.store import findings, head, log, traffic

MAX_SLICES = 10_000
PREVIEW_ITEMS = 2000


def status(db: Connection, outlook: Outlook) -> Status:
    settings, now, sizes = head.settings(db), head.read(db), log.class_sizes(db)
    return Status(
        kind=settings.kind,
        encoder=encoder_name(settings.kind, settings.encoder),
        model=settings.model,
        false_alarm_rate=now.false_alarm_rate,
        approximate=outlook.snapshot.recognizer.approximate,
        model_version=now.model_version,
        classes=len(sizes),
        examples=sum(sizes.values()),
        items=now.ingested,
        unknown=now.unknown,
        bad=now.bad,
        open_groups=len(outlook.groups),
        alerts=findings.count_alerts(db),
    )


def unknown_share_at(watch: Watch, rate: float) -> float | None:
    rate = as_rate(rate)
    return float((watch.current_p_values()[-PREVIEW_ITEMS:] <= rate).mean()) if len(watch.recent) else None


def traffic_since(db: Connection, since: float | None, slices: int) -> list[Traffic]:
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
    known: dict[int, dict[str, int]] = defaultdict(dict)
    others: Counter[tuple[int, str]] = Counter()
    for tally in traffic.tallies(db, span, start, step):
        if tally.outcome == "known":
            known[tally.slice][tally.label] = tally.items
        else:
            others[tally.slice, tally.outcome] = tally.items
    edges = [datetime.fromtimestamp(moment, UTC) for moment in range(start, end + step, step)]
    return [
        Traffic(edges[n], edges[n + 1], known[n], others[n, "unknown"], others[n, "bad"]) for n in range(len(edges) - 1)
    ]
