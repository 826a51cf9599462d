"""An evaluation in plain words, for the terminal and the top of the report."""

from dataclasses import dataclass
from math import sqrt
from operator import attrgetter
from statistics import fmean
from typing import Literal

from openworld.evaluation.figures import Alerts, Evaluation, ModelRank, OpenSet, Period, Step
from openworld.evaluation.metrics import SURE
from openworld.evaluation.scenario import FEW_ITEMS
from openworld.wording import counted

# Rules of thumb: at four in five a person checks the exceptions, and under three in five they check everything.
GOOD = 0.8
FAIR = 0.6

Grade = Literal["good", "fair", "weak"]


@dataclass(frozen=True)
class Ability:
    """One thing that a world should do. `figure` and `text` read as one sentence."""

    name: str
    share: float
    figure: str
    text: str

    @property
    def grade(self) -> Grade:
        share = round(self.share, 2)  # as it is shown
        return "good" if share >= GOOD else "fair" if share >= FAIR else "weak"


@dataclass(frozen=True)
class Summary:
    answer: str
    reason: str  # empty where all is well
    abilities: list[Ability]
    automation: str
    method: str
    ranking: str  # empty unless models were compared


def percent(share: float | None) -> str:
    """Never rounds to none or to all."""
    if share is None:
        return "–"
    text = f"{share:.0%}"
    return "<1%" if text == "0%" and share > 0 else ">99%" if text == "100%" and share < 1 else text


def summarize(evaluation: Evaluation) -> Summary:
    open_set, alerts = evaluation.open_set, evaluation.alerts
    abilities = [_recognising(open_set)]
    in_order = [_keeping_up(evaluation.timeline)] if evaluation.timeline else []
    if open_set.m_new is None:
        abilities += in_order
        answer = "This data cannot show whether it would notice something new."
        reason = (
            f"It accepted {percent(1 - open_set.f_new)} of the items that it had not seen, and raised "
            f"{_false_alerts(alerts)} in a stream of {alerts.stream_items:,}."
        )
    else:
        abilities += [_flagging(open_set.m_new), _announcing(alerts), _learning(evaluation.learning), *in_order]
        answer, reason = _answer(abilities, evaluation.setup.items_used < FEW_ITEMS)
    return Summary(answer, reason, abilities, _automating(evaluation), _method(evaluation), _ranking(evaluation.models))


def _recognising(open_set: OpenSet) -> Ability:
    wrong = f", and {percent(open_set.wrong_class)} got a wrong class" if open_set.wrong_class else ""
    text = f"of known items got the right class. {percent(open_set.f_new)} were called unknown{wrong}."
    return Ability("Sorting known items", open_set.accuracy, percent(open_set.accuracy), text)


def _flagging(m_new: float) -> Ability:
    rest = " The rest passed for a known class." if m_new else ""
    return Ability("Flagging new items", 1 - m_new, percent(1 - m_new), f"of new items were called unknown.{rest}")


def _announcing(alerts: Alerts) -> Ability:
    """Each false alert weighs as much as a class that was missed."""
    wording = ", typically after {:.0f} of their items" if alerts.announced > 1 else ", after {:.0f} of its items"
    delay = wording.format(alerts.items_before_alert) if alerts.announced else ""
    false_alerts = _false_alerts(alerts).capitalize()
    return Ability(
        "Announcing new classes",
        alerts.announced / (alerts.new_classes + alerts.false),
        f"{alerts.announced} of {alerts.new_classes}",
        f"new classes raised an alert{delay}. {false_alerts} in {counted(alerts.stream_items, 'item')}.",
    )


def _false_alerts(alerts: Alerts) -> str:
    return counted(alerts.false, "false alert") if alerts.false else "no false alerts"


def _learning(steps: list[Step]) -> Ability:
    last, before, after = steps[-1], percent(steps[0].old_accuracy), percent(steps[-1].old_accuracy)
    change = f"stayed at {after}" if before == after else f"went from {before} to {after}"
    text = (
        f"of new items got the right class after {counted(round(last.answers_per_class), 'answer')} per class. "
        f"Old classes {change}."
    )
    return Ability("Learning new classes", last.new_accuracy, percent(last.new_accuracy), text)


def _keeping_up(timeline: list[Period]) -> Ability:
    wrong, unknown = _overall(timeline, "wrong_class"), _overall(timeline, "unknown")
    answers = counted(sum(stretch.answers for stretch in timeline), "answer")
    text = (
        f"of items got the right class on arrival, in the file's order and with {answers}. "
        f"{percent(unknown)} were called unknown, and {percent(wrong)} got a wrong class."
    )
    return Ability("Keeping up over time", 1 - wrong - unknown, percent(1 - wrong - unknown), text)


def _overall(timeline: list[Period], share: str) -> float:
    return fmean(map(attrgetter(share), timeline), [stretch.items for stretch in timeline])


def _sure_in_order(timeline: list[Period]) -> str:
    """A shuffled file flatters confidence, since it hides drift."""
    if not timeline:
        return ""
    if not (sure := _overall(timeline, "sure")):
        return " In the file's order, none was that sure."
    right = 1 - _overall(timeline, "sure_and_wrong") / sure
    return f" In the file's order, {percent(sure)} were that sure, and {percent(right)} of those were right."


def _automating(evaluation: Evaluation) -> str:
    sure = next(one for one in evaluation.automation if one.confidence == SURE)
    if not sure.share:
        return f"No verdict reached a confidence of {SURE}, so none could be acted on unseen."
    untaught = f", or {percent(sure.precision_with_new)} amid untaught classes" * (sure.precision_with_new is not None)
    return (
        f"{percent(sure.share)} of known items got a confidence of {SURE} or more, enough to act on unseen. "
        f"{percent(sure.precision)} of such verdicts were right{untaught}.{_sure_in_order(evaluation.timeline)}"
    )


def _answer(abilities: list[Ability], unsure: bool) -> tuple[str, str]:
    fair, weak = ([one.name.lower() for one in abilities if one.grade == grade] for grade in ("fair", "weak"))
    start = "From so few items, it seems to work" if unsure else "It would work"
    if weak:
        how = "poorly" if len(weak) > len(abilities) / 2 else "only in part"
        return f"{start} {how} on this data.", f"It is weak at {_listed(weak)}."
    if fair:
        return f"{start} fairly well on this data.", f"It has room to improve at {_listed(fair)}."
    return f"{start} well on this data.", ""


def _ranking(models: list[ModelRank]) -> str:
    if not models:
        return ""
    best, *others = models
    close = [rank.model for rank in others if _within_chance(best.open_set, rank.open_set)]
    tie = f", though chance could explain its lead over {_listed(close)}" if close else ""
    return f"The model {best.model} has the lowest open-world error{tie}."


def _within_chance(first: OpenSet, second: OpenSet) -> bool:
    """Whether the errors are within two standard errors. It errs towards a tie, as both saw the same items."""
    variance = sum(
        share * (1 - share) / items
        for one in (first, second)
        for share, items in ((one.accuracy, one.known_items), (one.m_new or 0, one.new_items))
    )
    return abs((first.open_world_error or 0) - (second.open_world_error or 0)) <= 2 * sqrt(variance)


def _listed(phrases: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(phrases[:-1]), phrases[-1])))


def _method(evaluation: Evaluation) -> str:
    setup, held_back = evaluation.setup, len(evaluation.new_classes)
    used = f"{setup.items_used:,} of " if setup.items_used < setup.items else ""
    data = f"Tried on {used}{counted(setup.items, 'item')} in {counted(setup.classes, 'class')} ({setup.kind})"
    if not held_back:
        return f"{data}, of which {setup.examples:,} were taught."
    turns = f", over {setup.rounds} rounds" if setup.rounds > 1 else ""
    return f"{data}, with {counted(held_back, 'class')} held back to play the new ones{turns}."
