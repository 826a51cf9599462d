"""What a world hands back. All times are timezone-aware UTC."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import numpy as np

Kind = Literal["text", "table", "image", "signal", "vector", "log"]
EventKind = Literal["teach", "label", "dismiss", "rename", "merge", "forget", "skip", "check", "rate", "undo"]
Match = Literal["new", "same", "other", "erased"]
Reason = Literal["new", "doubt", "check"]
ItemStatus = Literal["streamed", "unknown", "bad", "example"]
Condition = Literal["few_examples", "often_missed", "has_suspects", "good"]


@dataclass(frozen=True)
class Verdict:
    """One item's verdict. `label` is None for unknown."""

    label: str | None
    closest: str | None
    novelty: float
    p_value: float
    model_version: int
    confidence: float | None  # the chance that `closest` is right; None in verdicts stored by version 0.1


@dataclass(frozen=True)
class Item:
    id: str
    position: int  # grows with every stored item; the cursor for paging
    content: Any  # a str, a dict or an array; for an unreadable item, the text that came
    time: datetime
    metadata: Mapping[str, Any] | None
    error: str | None
    verdict: Verdict | None  # as given on arrival; None for taught and bad items
    current: Verdict | None  # by today's model; None for bad items
    label: str | None  # what a person said, never what the model inferred
    labelled_by: str | None


@dataclass(frozen=True)
class Evidence:
    """Why a set of items deserves a look."""

    size: int
    first_seen: datetime
    last_seen: datetime
    representative_ids: list[str]  # the core first, then the spread
    closest: str | None  # the known class that it most resembles
    words: list[str]  # for text, the words that set it apart
    template: str | None = None  # for logs, the message with <*> for each variable part


@dataclass(frozen=True)
class Group:
    id: int
    item_ids: list[str]  # unlabelled members, most typical first
    announced: bool  # whether it has passed the test for an alert
    evidence: Evidence
    suggested_name: str | None
    trend: list[int]  # members per equal slice of time, from first seen to now
    drift: str | None = None  # if it seems to be the known class `evidence.closest`, why


@dataclass(frozen=True)
class Alert:
    id: int
    kind: Literal["new_class", "drift"]
    time: datetime
    message: str  # plain text that may hold users' words, so escape it for its destination
    item_ids: list[str]
    group_id: int | None
    evidence: Evidence
    open: bool = True  # it still waits for a person
    outcome: str | None = None  # or else why not, as plain text


@dataclass(frozen=True)
class Question:
    item_id: str
    suggestions: list[str]  # classes, likeliest first
    reason: Reason  # it may be of a new class, it lies between known ones, or it is a random check
    group_id: int | None  # the open group that it is in


@dataclass(frozen=True)
class Event:
    """The id 0 stands for a request that changed nothing. It is in no history, and undoing it does nothing."""

    id: int
    kind: EventKind
    time: datetime
    by: str | None
    summary: str  # plain text, such as "Labelled 12 items as 'card_arrival'"
    item_count: int
    recognised: int  # earlier unknowns that this event made known
    undone: bool
    redo: bool  # an undo that brought an event back


@dataclass(frozen=True)
class Explanation:
    content: Any  # as in `Item`
    verdict: Verdict
    scores: Mapping[str, float]  # the top classes' f_i, best first
    nearest: list[Item]  # examples, nearest first
    unusual_columns: Mapping[str, float]  # tables: each column's share of the distance to them
    heatmap: np.ndarray | None = None  # inspection: for each pixel of `content`, from 0 (as on good parts) to 1
    reference: Item | None = None  # inspection: the most similar good part


@dataclass(frozen=True)
class Status:
    kind: Kind
    encoder: str
    model: str
    false_alarm_rate: float
    approximate: bool
    model_version: int
    classes: int
    examples: int
    items: int  # ingested, the bad ones included
    unknown: int  # called unknown on arrival
    bad: int
    open_groups: int
    alerts: int


@dataclass(frozen=True)
class Accuracy:
    """The share of verdicts on arrival whose closest class was right, by random checks and feedback."""

    estimate: float | None  # None while too few have been checked to say
    low: float  # a 95% interval
    high: float
    checked: int  # the labelled items that it rests on


@dataclass(frozen=True)
class Automation:
    """What comes of acting on every verdict with this confidence or more."""

    confidence: float
    share: float  # of the items
    accuracy: Accuracy  # among them


@dataclass(frozen=True)
class Stretch:
    start: datetime
    end: datetime
    accuracy: Accuracy
    sure: float  # the share of its verdicts with a confidence of 0.95 or more


@dataclass(frozen=True)
class Trust:
    accuracy: Accuracy
    sure: Automation | None  # at a confidence of 0.95; None before any verdict
    automation: list[Automation]  # the strictest first
    stretches: list[Stretch]  # of equally many items, oldest first


@dataclass(frozen=True)
class Traffic:
    """Verdicts on arrival, in one slice of item time."""

    start: datetime
    end: datetime
    known: Mapping[str, int]  # by the names that the classes have today
    unknown: int
    bad: int
    forgotten: int  # recognised as a class that has gone since


@dataclass(frozen=True)
class ClassHealth:
    name: str
    examples: int
    traffic: int  # items recognised as this class
    false_alarm_rate: float | None  # on its own held-out examples; None with too few
    suspects: int
    condition: Condition  # the first that holds


@dataclass(frozen=True)
class Suspect:
    """An example whose neighbours or exact copies say otherwise."""

    item_id: str
    label: str
    suggestion: str
    disagreement: float  # the share of them that carry the suggestion


@dataclass(frozen=True)
class LookAlikes:
    """Two classes that may be one."""

    names: tuple[str, str]
    overlap: float  # 1 when their examples mix as freely as one class's would


@dataclass(frozen=True)
class MapPoint:
    item_id: str
    x: float
    y: float
    label: str | None  # None for an unknown
    group_id: int | None


@dataclass(frozen=True)
class Claim:
    """A lock that one process keeps for as long as it lives and reaches the database."""

    held: Callable[[], bool]
    release: Callable[[], None]


@dataclass(frozen=True)
class Moved:
    """What went to PostgreSQL."""

    items: int
    events: int
    old_file: Path  # the SQLite file, which no world reads any more
