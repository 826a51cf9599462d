"""The times that a finished log's lines give themselves. A live line needs none: it happens as it arrives."""

import re
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache

from openworld.encoders.log.entries import MONTH
from openworld.readers.items import Record

_HEADER = 200  # characters, within which the time must stand
_DAY = 86_400
_STAMP = re.compile(
    rf"""(?P<iso>\d{{4}}[-/]\d\d[-/]\d\d[T\ ]\d\d:\d\d:\d\d)(?:[.,]\d+)?(?P<zone>Z|\ ?[-+]\d\d:?\d\d\b)?
    | (?P<web>\d\d/(?:{MONTH})/\d{{4}}:\d\d:\d\d:\d\d\ [-+]\d{{4}})
    | (?P<syslog>(?:{MONTH})\ +\d\d?\ \d\d:\d\d:\d\d)(?:(?:\.\d+)?\ (?P<year>[12]\d{{3}})\b)?""",
    re.VERBOSE,
)


def with_times(records: Iterable[Record]) -> Iterator[Record]:
    """A line with no time that can be read takes that of the line before."""
    latest, moment = time.time() + _DAY, None  # a day's grace, for a log from another zone
    for record in records:
        if isinstance(record.item, str) and (stamp := _STAMP.search(record.item, 0, _HEADER)):
            moment = _seconds(*stamp.groups(""), latest) or moment
        yield Record(record.item, record.label, record.id, record.time or moment, record.metadata, record.place)


@lru_cache(64)
def _seconds(iso: str, zone: str, web: str, syslog: str, year: str, latest: float) -> float | None:
    """Syslog names no year, so it gets the last in which its date has passed."""
    this_year = datetime.fromtimestamp(latest).year
    try:
        if iso:
            found = datetime.fromisoformat(iso.replace("/", "-") + zone.strip())
        elif web:
            found = datetime.strptime(web, "%d/%b/%Y:%H:%M:%S %z")
        else:
            found = datetime.strptime(f"{year or this_year} {syslog}", "%Y %b %d %H:%M:%S")
            found = found.replace(this_year - 1) if not year and found.timestamp() > latest else found
        seconds = found.timestamp()
    except ValueError, OverflowError:
        return None
    return seconds if 0 < seconds <= latest else None
