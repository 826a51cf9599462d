"""Alerts and labelling on the public sets, beside what a user would assemble from scikit-learn.

    python -m benchmarks.discovery DATA_FOLDER [--sets NAME ...] [--seeds N ...]

Each set is split as in the first round of `openworld evaluate`. Nobody names the alerts here, so that a class which
stays unknown can be announced twice, and all labels come from questions.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import harmonic_mean
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.cluster import HDBSCAN
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin_min
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

from benchmarks import datasets
from openworld import World
from openworld.evaluation.metrics import Detection, Raised, accuracies, score_alerts, total_alerts
from openworld.evaluation.replay import QUESTIONS_AT_A_TIME, Person, batches, examine, taught_world, watch
from openworld.evaluation.sample import Choices, Sample, draw_sample
from openworld.evaluation.scenario import Scenario, plan_rounds
from openworld.readers import Record

SETS = ("banking77", "clinc150", "stackoverflow20", "letter", "nsl_kdd", "mnist")
NO_CLASS = "oos"  # CLINC150's label for miscellany
ANSWERS = 5  # per new class
MIN_CLUSTER = 10  # items; about the fewest that a person would take for a class
DOUBTFUL = 4  # the peer draws its questions from this many times as many of its most doubtful items


@dataclass(frozen=True)
class Result:
    detection: Detection
    quiet: Detection  # on the same stream without its new classes
    old_accuracy: float
    new_accuracy: float


def load_sample(folder: Path, name: str, seed: int, max_items: int) -> Sample:
    data = datasets.load(folder, name)
    rows = np.flatnonzero(data.labels != NO_CLASS)
    items = data.take(rows).to_dict("records") if data.kind == "table" else data.take(rows)
    encoder = "deep-svdd" if data.kind == "image" else None
    choices = Choices(data.kind, encoder, max_items=max_items, seed=seed)
    return draw_sample(map(Record, items, data.labels[rows].tolist(), strict=True), choices)


def without_new_classes(sample: Sample, scenario: Scenario) -> Scenario:
    return replace(scenario, new=[], stream=scenario.stream[~scenario.is_new(sample.labels[scenario.stream])])


def run_openworld(sample: Sample, scenario: Scenario) -> Result:
    with taught_world(sample, scenario, "cap") as world, TemporaryDirectory() as folder:
        world.backup(Path(folder, "twin"))
        with World.open(Path(folder, "twin")) as twin:
            quiet = watch(twin, sample, without_new_classes(sample, scenario))
        detection = watch(world, sample, scenario)
        Person(world, sample.labels[scenario.stream]).answer(ANSWERS * len(scenario.new))
        return Result(detection, quiet, *accuracies(examine(world, sample, scenario, scenario.test)))


def run_peer(sample: Sample, scenario: Scenario) -> Result:
    """It has the same features as the world, without the embedding that the world trains."""
    quiet = cluster_rejects(sample, without_new_classes(sample, scenario))
    return Result(cluster_rejects(sample, scenario), quiet, *learn_actively(sample, scenario))


def cluster_rejects(sample: Sample, scenario: Scenario) -> Detection:
    """Rejects by the distance to the nearest example, and runs HDBSCAN on the rejects after each batch.

    A cluster is an alert unless most of its items were in an earlier one.
    """
    examples, stream = NearestNeighbors(n_neighbors=1).fit(sample.vectors[scenario.taught]), scenario.stream
    limit = np.quantile(examples.kneighbors()[0], 1 - sample.choices.false_alarm_rate)
    rejects = np.flatnonzero(examples.kneighbors(sample.vectors[stream])[0] > limit)
    distances = pairwise_distances(sample.vectors[stream[rejects]].astype(float)) if len(rejects) else np.empty((0, 0))
    raised, reported, clustered = [], np.zeros(len(rejects), bool), MIN_CLUSTER
    for batch in batches(len(stream)):
        count = int(rejects.searchsorted(batch.stop))
        if count <= clustered:
            continue
        clustered = count
        clusters = HDBSCAN(MIN_CLUSTER, metric="precomputed", copy=True).fit_predict(distances[:count, :count])
        for cluster in range(clusters.max() + 1):
            members = np.flatnonzero(clusters == cluster)
            if reported[members].mean() <= 0.5:
                raised.append(Raised(batch.stop, rejects[members].tolist()))
            reported[members] = True
    return score_alerts(raised, sample.labels[stream], scenario.new)


def learn_actively(sample: Sample, scenario: Scenario) -> tuple[float, float]:
    """Asks about stream items that are far from every example, then classifies with the better of two models.

    Two things favour it: it never says unknown, and the better model is chosen on the test items.
    """
    rng, vectors = np.random.default_rng(sample.choices.seed), sample.vectors
    examples, pool = scenario.taught, scenario.stream
    for _ in range(ANSWERS * len(scenario.new) // QUESTIONS_AT_A_TIME):
        doubt = pairwise_distances_argmin_min(vectors[pool], vectors[examples])[1]
        asked = rng.choice(np.argsort(-doubt)[: DOUBTFUL * QUESTIONS_AT_A_TIME], QUESTIONS_AT_A_TIME, replace=False)
        examples, pool = np.append(examples, pool[asked]), np.delete(pool, asked)
    scale = vectors[examples].std(axis=0).mean()
    truth, found = sample.labels[scenario.test], []
    for model in LogisticRegression(class_weight="balanced", max_iter=1000), KNeighborsClassifier(1):
        model.fit(vectors[examples] / scale, sample.labels[examples])
        right, new = model.predict(vectors[scenario.test] / scale) == truth, scenario.is_new(truth)
        found.append((float(right[~new].mean()), float(right[new].mean())))
    return max(found, key=harmonic_mean)


def row(name: str, system: str, results: Sequence[Result]) -> str:
    alerts, quiet = total_alerts([one.detection for one in results]), total_alerts([one.quiet for one in results])
    cells = (
        name,
        system,
        f"{alerts.announced / alerts.new_classes:.0%} ({alerts.announced} of {alerts.new_classes})",
        "–" if alerts.items_before_alert is None else f"{alerts.items_before_alert:.0f}",
        str(alerts.repeats),
        str(alerts.mixed + alerts.false),
        f"{quiet.false} in {quiet.stream_items:,}",
        f"{np.mean([one.old_accuracy for one in results]):.1%}",
        f"{np.mean([one.new_accuracy for one in results]):.1%}",
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--sets", nargs="+", default=SETS, metavar="NAME")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], metavar="N")
    parser.add_argument("--max-items", type=int, default=8_000, metavar="N", help="of each set")
    arguments = parser.parse_args()
    if missing := [name for name in arguments.sets if not (arguments.folder / name).is_dir()]:
        parser.error(f"{arguments.folder} lacks {', '.join(missing)}; see data/README.md, or choose --sets")

    print(
        "| Set | System | New classes announced | Items before the alert | Repeats | Mixed or false alerts "
        f"| False alerts without new classes | Old classes right | New classes right after {ANSWERS} answers each |"
    )
    print("| --- | --- |" + " ---: |" * 7, flush=True)
    systems = {"openworld": run_openworld, "peer": run_peer}
    totals: dict[str, list[Result]] = {system: [] for system in systems}
    for name in arguments.sets:
        sample = load_sample(arguments.folder, name, arguments.seeds[0], arguments.max_items)
        scenarios = [plan_rounds(sample.labels, seed)[0] for seed in arguments.seeds]
        for system, run in systems.items():
            results = [run(sample, scenario) for scenario in scenarios]
            totals[system] += results
            print(row(name, system, results), flush=True)
    for system, results in totals.items():
        print(row("**All**", system, results))


if __name__ == "__main__":
    main()
