"""What an evaluation measures. Shares run from 0 to 1, and None stands where there was nothing to measure."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class OpenSet:
    """Verdicts on items that the world has not seen, before any new class has a name."""

    known_items: int
    new_items: int
    accuracy: float  # known items given their own class
    wrong_class: float  # known items given another
    f_new: float  # known items called unknown
    m_new: float | None  # new items called known
    open_world_error: float | None  # wrong_class + f_new + m_new, so at most 2
    closed_set_error: float  # on known items, had every item been given its closest class
    auroc: float | None


@dataclass(frozen=True)
class Setting:
    """What one false alarm rate would give."""

    false_alarm_rate: float
    f_new: float
    m_new: float | None
    open_world_error: float | None


@dataclass(frozen=True)
class Routing:
    """What acting on every verdict of at least this confidence would give."""

    confidence: float
    share: float  # of the test items of known classes
    precision: float | None  # of those, the share whose closest class is right
    precision_with_new: float | None  # the same with the held-back classes' test items among them, untaught


@dataclass(frozen=True)
class Period:
    """Consecutive items of a replay in the file's order. The shares are of its items."""

    end: int  # items so far, with the taught ones
    time: datetime | None  # of its last item
    items: int
    new_items: int  # of classes that the world lacked when they came
    wrong_class: float
    unknown: float
    sure: float  # with a confidence of 0.95 or more
    sure_and_wrong: float
    answers: int
    alerts: int


@dataclass(frozen=True)
class Alerts:
    """What became of the `new_class` alerts in a stream."""

    stream_items: int
    new_classes: int
    announced: int  # new classes that got an alert of their own
    items_before_alert: float | None  # the median, over those
    repeats: int  # about a class that was announced already
    mixed: int  # mostly new items, but of no one class
    false: int  # at least half known items


@dataclass(frozen=True)
class NewClass:
    """A class that was held back."""

    name: str
    stream_items: int
    items_before_alert: int | None  # its own; None if no alert came
    m_new: float
    mistaken_for: str | None  # the known class that took most of its items
    accuracy: float  # after the last answer


@dataclass(frozen=True)
class Step:
    """Accuracy on the test items at one point in the labelling. Unknown counts as wrong."""

    answers_per_class: float  # per new class; an answer is one item that the person looked at
    old_accuracy: float
    new_accuracy: float


@dataclass(frozen=True)
class OldClass:
    """A taught class's accuracy before the first answer and after the last."""

    name: str
    test_items: int
    before: float
    after: float


@dataclass(frozen=True)
class ModelRank:
    model: str
    open_set: OpenSet


@dataclass(frozen=True)
class Setup:
    name: str
    kind: str
    encoder: str
    model: str
    false_alarm_rate: float
    seed: int
    items: int  # that have a label
    items_used: int
    classes: int
    rounds: int
    examples: int  # taught in a round, on average


@dataclass(frozen=True)
class Evaluation:
    """Each figure pools the items of all rounds."""

    setup: Setup
    open_set: OpenSet
    trade_off: list[Setting]
    roc: list[tuple[float, float]]  # F_new and 1 − M_new, as the threshold moves
    automation: list[Routing]  # before any answer, by rising confidence
    timeline: list[Period]  # empty unless replayed in order
    alerts: Alerts
    drift_alerts: int
    new_classes: list[NewClass]
    learning: list[Step]  # as taught, after naming the alerts' groups, then after each set of questions
    forgetting: list[OldClass]  # the largest loss first
    models: list[ModelRank]  # the best first; empty unless compared
    notes: list[str]  # what to bear in mind about this data
