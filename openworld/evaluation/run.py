"""An evaluation from start to end."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from openworld import fields
from openworld.encoders import encoder_name
from openworld.encoders.packing import is_data_frame
from openworld.errors import OpenWorldError
from openworld.evaluation import metrics, pooling
from openworld.evaluation.figures import Evaluation, ModelRank, OpenSet, Setup
from openworld.evaluation.metrics import Outcomes
from openworld.evaluation.replay import examine_untaught, play
from openworld.evaluation.sample import Choices, Progress, Sample, draw_sample, no_progress
from openworld.evaluation.scenario import AMPLE_ITEMS, PARTS, Scenario, plan_rounds
from openworld.evaluation.timeline import replay_in_order
from openworld.readers import Layout, Record, Source, infer_layout, is_labelled, read_records
from openworld.readers.preview import time_column
from openworld.readers.teaching import no_labels, read_examples
from openworld.recognition import MODELS, Recognizer
from openworld.recognition.names import class_name
from openworld.wording import counted

RATES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3)  # beyond these, false alarms swamp a person
MIN_ITEMS = 20  # in the largest class; with fewer than five test items, a share says nothing
ROUGH_MARGIN = 0.05  # a 95% margin of error wider than this deserves a warning


def evaluate(items: Any, labels: Iterable[Any], *, kind: str, compare: bool = False, **choices: Any) -> Evaluation:
    """Takes items and labels as `World.teach` does.

    `choices` are `encoder`, `model`, `columns` and `false_alarm_rate` as for `World.create`, `max_items`, `seed`
    and `in_order`.
    """
    if is_data_frame(items):
        items = items.to_dict("records") if kind == "table" else items.to_numpy()
    items, errors = fields.as_list(items, "items"), dict[int, str]()
    names = fields.parse_each(fields.one_per_item(labels, len(items), "labels"), class_name, errors)
    records = (Record(item, names[row], place=f"Row {row}") for row, item in enumerate(items))
    return _evaluate("your data", records, Choices(kind, **choices), compare, no_progress)


def evaluate_file(
    source: Source,
    layout: Layout | None = None,
    *,
    labels: Source | None = None,
    compare: bool = False,
    progress: Progress = no_progress,
    **choices: Any,
) -> Evaluation:
    """Reads the source as `openworld init` does. `labels` holds one label per row, for a source without them."""
    if source.is_stream:
        raise OpenWorldError("A pipe cannot be evaluated. Save it to a file first.")
    layout = layout or Layout()
    layout = infer_layout(
        source, replace(layout, time=layout.time or time_column(source, layout)), guess_label=labels is None
    )
    choices["encoder"] = choices.get("encoder") or source.encoder
    choices["columns"] = layout.table_columns(choices.get("columns"))
    if not (labels or is_labelled(source, layout)):
        raise no_labels(source)
    records = read_examples(source, layout, labels) if labels else read_records(source, layout)
    found = _evaluate(source.name, records, Choices(str(layout.kind), **choices), compare, progress)
    return replace(found, notes=[*source.notes.values(), *found.notes])


def _evaluate(name: str, records: Iterable[Record], choices: Choices, compare: bool, progress: Progress) -> Evaluation:
    choices = _checked(choices)
    sample = draw_sample(records, choices, progress)
    _require_enough(sample)
    scenarios = plan_rounds(sample.labels, choices.seed)
    if compare and not scenarios[0].new:
        raise OpenWorldError(
            "Models are ranked by how they treat a class that they were not taught, and there is none to hold back. "
            f"Add at least {PARTS} items of a second class, or do without the ranking."
        )
    rounds = []
    for number, scenario in enumerate(scenarios, 1):
        with progress(f"Playing round {number} of {len(scenarios)}"):
            rounds.append(play(sample, scenario))
    timeline = []
    if choices.in_order or all(sample.times):
        with progress("Replaying in order") as advance:
            timeline = replay_in_order(sample, advance)
    untaught = Outcomes.pooled([played.untaught for played in rounds])
    open_set = metrics.open_set(untaught)
    return Evaluation(
        setup=_setup(name, sample, scenarios),
        open_set=open_set,
        trade_off=metrics.trade_off(untaught, sorted({*RATES, choices.false_alarm_rate})),
        roc=metrics.roc(untaught),
        automation=metrics.automation(Outcomes.pooled([played.tests[0] for played in rounds])),
        timeline=timeline,
        alerts=metrics.total_alerts([played.detection for played in rounds]),
        drift_alerts=sum(played.drift_alerts for played in rounds),
        new_classes=pooling.new_classes(rounds),
        learning=pooling.learning(rounds),
        forgetting=pooling.forgetting(rounds),
        models=_rank_models(sample, scenarios, open_set, progress) if compare else [],
        notes=sample.notes + _notes(sample, scenarios),
    )


def _checked(choices: Choices) -> Choices:
    """Before the slow work, which a slip here would waste."""
    rate = Recognizer(false_alarm_rate=choices.false_alarm_rate, model=choices.model).false_alarm_rate
    if choices.max_items is not None and fields.whole_number(choices.max_items, "The most items") < MIN_ITEMS:
        raise OpenWorldError(f"An evaluation needs at least {MIN_ITEMS} items, not {choices.max_items}.")
    return replace(choices, false_alarm_rate=rate, seed=fields.whole_number(choices.seed, "The seed"))


def _require_enough(sample: Sample) -> None:
    sizes = Counter(sample.labels)
    if (largest := max(sizes.values())) < MIN_ITEMS:
        raise OpenWorldError(
            f"Too little to evaluate: the largest of {counted(len(sizes), 'class')} has {counted(largest, 'item')}"
            f"{' in the sample' if sample.is_partial else ''}, and one must have {MIN_ITEMS}. "
            "Check that the labels are classes rather than ids.",
            remedy=("max_items",) if sample.is_partial else (),
        )


def _setup(name: str, sample: Sample, scenarios: Sequence[Scenario]) -> Setup:
    choices = sample.choices
    return Setup(
        name=name,
        kind=choices.kind,
        encoder=encoder_name(choices.kind, choices.encoder),
        model=choices.model,
        false_alarm_rate=choices.false_alarm_rate,
        seed=choices.seed,
        items=sample.labelled,
        items_used=len(sample.labels),
        classes=len(set(sample.labels)),
        rounds=len(scenarios),
        examples=sum(len(scenario.taught) for scenario in scenarios) // len(scenarios),
    )


def _rank_models(sample: Sample, scenarios: Sequence[Scenario], chosen: OpenSet, progress: Progress) -> list[ModelRank]:
    """By open-world error, on the same rounds."""
    ranks = [ModelRank(sample.choices.model, chosen)]
    for model in [model for model in MODELS if model != sample.choices.model]:
        outcomes = []
        for number, scenario in enumerate(scenarios, 1):
            with progress(f"Trying the model {model}, round {number} of {len(scenarios)}"):
                outcomes.append(examine_untaught(sample, scenario, model))
        ranks.append(ModelRank(model, metrics.open_set(Outcomes.pooled(outcomes))))
    return sorted(ranks, key=lambda rank: rank.open_set.open_world_error or 0)


def _notes(sample: Sample, scenarios: Sequence[Scenario]) -> list[str]:
    sizes, notes = Counter(sample.labels), []
    new = [name for scenario in scenarios for name in scenario.new]
    tested = {row for scenario in scenarios for row in scenario.test.tolist()}
    if not new:
        notes.append(
            f"No second class has {PARTS} items to hold back, so only false alarms were measured. "
            "Add some items of another class, such as faults, to see whether they would be caught."
        )
    elif (smallest := min(sizes[name] for name in new)) < AMPLE_ITEMS:
        notes.append(
            f"A class that was held back has only {smallest} items, which may be too few for an alert "
            "even where a longer stream would raise one."
        )
    if (margin := len(tested) ** -0.5) > ROUGH_MARGIN:  # 2 √(p(1 − p)/n), at its widest
        notes.append(
            f"Only {len(tested)} items could be set aside for testing, so the figures are rough: "
            f"chance alone can move one by {100 * margin:.0f} points or more."
        )
    if tiny := sum(size < PARTS for size in sizes.values()):
        notes.append(f"Taught but not tested: {counted(tiny, 'class')} with fewer than {PARTS} items.")
    if sample.choices.kind == "signal":
        notes.append(
            "Windows of one recording are alike, and fall among both the taught and the tested. "
            "Expect less on a recording from another day or machine."
        )
    return notes
