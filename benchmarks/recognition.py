"""`Recognizer` beside its peers and the records: `python -m benchmarks.recognition TABLE... --data FOLDER`."""

import argparse
import resource
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import faiss
import numpy as np
import pandas as pd
from scipy.signal import periodogram
from sklearn.covariance import ledoit_wolf
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_recall_curve, roc_auc_score
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from benchmarks import datasets
from benchmarks.markdown import print_table
from openworld import Recognizer, World

SETS = ("banking77", "clinc150", "letter", "mnist", "nsl_kdd", "cwru")
SEEDS, PUBLISHED_SEEDS = range(3), range(10)
ENOUGH = 50  # training rows, for a class to be taught
# The best macro F1 in TEXTOIR's table, as of mid-2024, with 25, 50 and 75% of the classes known.
RECORDS = {
    "banking77": (77.01, 83.67, 86.52),
    "clinc150": (84.54, 88.86, 90.48),
    "stackoverflow20": (82.83, 86.91, 86.84),
}


def open_set(folder):
    """Half the classes are taught. A cell is: unknowns let through when 95% of known items are / AUROC / accuracy."""
    yield "Set", "openworld", '`model="nno"`', "Nearest neighbour", "Class mean", "Mahalanobis", "Softmax"
    leaks = []
    for name in SETS:
        figures = np.mean([_open_set_trial(load(folder, name), np.random.default_rng(seed)) for seed in SEEDS], axis=0)
        leaks.append((figures[0, 0], figures[2:, 0].min()))
        yield name, *(" / ".join(f"{figure:.1f}" for figure in row) for row in figures)
    ours, best = np.mean(leaks, axis=0)
    yield "**Mean let through**", f"{ours:.1f}: {ours / best:.2f} × the best peer's {best:.1f}", *[""] * 5


def published(folder):
    yield "Set", "Classes known", "Macro F1", "Record", "Lead"
    leads = []
    for name, records in RECORDS.items():
        for share, record in zip((0.25, 0.5, 0.75), records, strict=True):
            scores = [_macro_f1(load(folder, name), share, np.random.default_rng(seed)) for seed in PUBLISHED_SEEDS]
            leads.append(np.mean(scores) - record)
            yield name, f"{share:.0%}", f"{np.mean(scores):.1f} ± {np.std(scores):.1f}", record, f"{leads[-1]:+.1f}"
    yield "**Mean**", "", "", "", f"{np.mean(leads):+.1f}, ahead in {np.greater(leads, 0).sum()} of 9"


def calibration(folder):
    """False alarms on fresh rows, drawn from the same pool as the taught ones."""
    yield "Set", "5% asked", "1% asked", "5% asked, 10 examples a class", "Highest for a class of 50 or more, 5% asked"
    for name in SETS:
        trials = pd.concat([_false_alarms(load(folder, name), np.random.default_rng(seed)) for seed in SEEDS])
        by_class = trials[trials.taught >= ENOUGH].groupby("label").five.agg(["mean", "size"])
        highest = by_class[by_class["size"] >= ENOUGH]["mean"].max()
        yield name, *(100 * trials[["five", "one", "few"]].mean()), "" if np.isnan(highest) else 100 * highest


def automation(folder):
    """The share of BANKING77's test items that can be routed with 95% right, by the best threshold in hindsight."""
    data, rng = load(folder, "banking77"), np.random.default_rng(0)
    items, truth = data.items[data.test], data.labels[data.test]
    yield "Taught", "By confidence", "By p-value", "Logistic regression", "At confidence 0.95", "Right among those"
    for name, share, each in (("Everything", 1, 1000), ("10 a class", 1, 10), ("Three classes in four", 0.75, 1000)):
        labels = pd.Series(data.labels[rows := _rows_of_some_classes(data, share, rng)], rows)
        taught = labels.groupby(labels).head(each).index.to_numpy()
        verdicts = _taught(data.items[taught], data.labels[taught]).recognize(items)
        peer = LogisticRegression(alpha=0.01, max_iter=300).fit(data.items[taught], data.labels[taught])
        right, sure = verdicts.closest == truth, verdicts.confidence >= 0.95
        ours = (_routed(right, scores) for scores in (verdicts.confidence, verdicts.p_values))
        theirs = _routed(peer.predict(items) == truth, peer.predict_proba(items).max(axis=1))
        yield name, *ours, theirs, 100 * sure.mean(), 100 * right[sure].mean()


def tickets(folder):
    """Macro F1 on GitHub issues with a title and a body, with a world for each repository."""
    train, test = (
        pd.read_csv(folder / "issues" / f"{part}.csv.gz", keep_default_na=False) for part in ("train", "test")
    )
    yield "Repository", "openworld", "TF-IDF and logistic regression"
    for name, known in train.groupby("repo"):
        fresh = test[test.repo == name]
        with _world("table") as world:
            world.teach(known.drop(columns="label"), known.label)
            ours = world.recognize(fresh.drop(columns="label")).closest
        words = make_union(
            TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True),
        )
        taught, tested = ((part.title + ". " + part.body).str[:3000] for part in (known, fresh))
        theirs = make_pipeline(words, LogisticRegression(alpha=0.05)).fit(taught, known.label).predict(tested)
        yield name, *(100 * f1_score(fresh.label, answers, average="macro") for answers in (ours, theirs))


def _routed(right, scores):
    precisions, _, thresholds = precision_recall_curve(right, scores)
    return 100 * np.mean(scores >= thresholds[precisions[:-1] >= 0.95].min(initial=np.inf))


def speed(folder):
    """On CLINC150 with 146 intents taught. Its first 384 numbers are the sentence model's own vector."""
    data = load(folder, "clinc150")
    late = np.unique(data.labels[data.train])[::40]
    taught = data.train[~np.isin(data.labels[data.train], late)]
    yield "Width", "Job", "openworld", "Peer", "Times as fast"
    for width in (768, 384):
        vectors = np.ascontiguousarray(data.items[:, :width])
        examples, labels, items = (
            vectors[taught],
            data.labels[taught],
            np.random.default_rng(0).permutation(vectors[data.test]),
        )
        recognizer, index = _taught(examples, labels), faiss.IndexFlatL2(width)
        index.add(examples)
        for job, batches in (("in a batch", [items]), ("one at a time", np.split(items[:300], 300))):
            ours, theirs = _rates(batches, recognizer.recognize, lambda batch, index=index: index.search(batch, 1))
            yield width, f"Items a second {job}; FAISS exact search", f"{ours:,.0f}", f"{theirs:,.0f}", ours / theirs
        ours = np.median([_seconds(_add, recognizer, vectors[data.labels == name][:10], name) for name in late])
        theirs = _seconds(LogisticRegression(alpha=0.01).fit, examples, labels)
        yield width, "Seconds to add a class; logistic regression", f"{ours:.3f}", theirs, theirs / ours


def scale(_folder):
    """Gaussian classes of 10 examples in 128 dimensions, in families of 20. The nearest class mean is optimal here."""
    yield "Classes", "Build, s", "Items a second", "Exact search", "Add a class, ms", "Accuracy", "Nearest mean"
    for count in (1_000, 10_000):
        rng = np.random.default_rng(0)
        centres = rng.normal(rng.normal(size=(count // 20, 128)).repeat(20, axis=0), 0.5)
        late, labels, truth = (
            rng.choice(count, 9, replace=False),
            np.arange(count).repeat(10),
            rng.integers(count, size=5000),
        )
        labels, truth = labels[~np.isin(labels, late)], truth[~np.isin(truth, late)]
        examples, items = (rng.normal(centres[numbers]).astype(np.float32) for numbers in (labels, truth))
        start, recognizer = time.perf_counter(), _taught(examples, labels)
        build = time.perf_counter() - start
        rates = _rates([items], recognizer.recognize, lambda batch, rows=examples: faiss.knn(batch, rows, 1))
        answers = (
            np.array(recognizer.recognize(items).closest, int),
            NearestCentroid().fit(examples, labels).predict(items),
        )
        add = np.median([_seconds(_add, recognizer, rng.normal(centres[[number] * 10]), number) for number in late])
        yield (
            f"{count:,}",
            build,
            *(f"{rate:,.0f}" for rate in rates),
            1000 * add,
            *(100 * np.mean(one == truth) for one in answers),
        )


def bounded(_folder):
    """Run it alone, since the peak memory is the process's."""
    yield "Teach a world 100,000 × 384", "Seconds", "Peak memory so far, GB"
    rng = np.random.default_rng(0)
    for count in (1, 100, 1000):
        labels = rng.integers(count, size=100_000)
        vectors = rng.standard_normal((count, 384), np.float32)[labels] + rng.standard_normal(
            (100_000, 384), np.float32
        )
        with _world("vector") as world:
            taken = _seconds(world.teach, vectors, labels.tolist())
        yield f"in {count:,} classes", taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


@cache
def load(folder, name):
    """Text is embedded once, by the default encoder, for openworld and its peers alike."""
    data = datasets.load(folder, name)
    if data.kind != "text":
        return data
    with _world("text") as world:
        return replace(data, kind="vector", items=world.embed(data.items.tolist()))


@contextmanager
def _world(kind, **options):
    encoder = "deep-svdd" if kind == "image" else None  # the peers have only the pixels too
    with (
        TemporaryDirectory() as path,
        World.create(Path(path) / "world", kind=kind, encoder=encoder, **options) as world,
    ):
        yield world


def _verdicts(data, taught, tested, **options):
    with _world(data.kind, **options) as world:
        world.teach(data.take(taught), data.labels[taught].tolist())
        return world.recognize(data.take(tested))


def _rows_of_some_classes(data, share, rng):
    counts = pd.Series(data.labels[data.train]).value_counts().sort_index()
    names = counts.index[counts >= ENOUGH * (data.kind != "vector")].to_numpy()
    chosen = rng.permutation(names)[: round(share * len(names))]
    return rng.permutation(data.train[np.isin(data.labels[data.train], chosen)])


def _open_set_trial(data, rng):
    taught, tested = _rows_of_some_classes(data, 0.5, rng)[:5000], rng.permutation(data.test)[:4000]
    ours = [_verdicts(data, taught, tested, model=model) for model in ("cap", "nno")]
    plain = _plain_features(data, taught)
    answers = [(one.closest, one.novelty) for one in ours] + _peers(plain[taught], data.labels[taught], plain[tested])
    truth = data.labels[tested]
    known = np.isin(truth, data.labels[taught])

    def figures(closest, novelty):
        let_through = novelty[~known] <= np.percentile(novelty[known], 95)
        return let_through.mean(), roc_auc_score(~known, novelty), (truth == closest)[known].mean()

    return 100 * np.array([figures(*answer) for answer in answers])


def _plain_features(data, taught):
    if data.kind == "table":
        numbers, dummies = data.items.select_dtypes("number"), pd.get_dummies(data.items).select_dtypes(bool)
        return np.hstack([StandardScaler().fit(numbers.iloc[taught]).transform(numbers), dummies], dtype=np.float32)
    if data.kind == "signal":
        return np.log(periodogram(data.items, window="hann")[1] + 1e-4).astype(np.float32)
    return data.items.reshape(len(data.items), -1) / np.float32(255 if data.kind == "image" else 1)


def _peers(examples, labels, items):
    """Each one's closest class and novelty."""

    def nearest(points, names, queries):
        distances, rows = faiss.knn(queries, points, 1)
        return names[rows.ravel()], distances.ravel()

    means = pd.DataFrame(examples).groupby(labels).mean()
    covariance = ledoit_wolf(examples - means.loc[labels].to_numpy(float))[0]
    whitening = np.linalg.cholesky(np.linalg.inv(covariance))
    names, means = means.index.to_numpy(str), means.to_numpy()
    softmax = LogisticRegression(alpha=0.01, class_weight="balanced", max_iter=300).fit(examples, labels)
    return [
        nearest(examples, labels, items),
        nearest(means, names, items),
        nearest(means @ whitening, names, items @ whitening),
        (softmax.predict(items), -softmax.predict_proba(items.astype(float)).max(axis=1)),
    ]


def _macro_f1(data, share, rng):
    """Unknown counts as one more class. One false alarm rate, 10%, serves every cell."""
    taught = _rows_of_some_classes(data, share, rng)
    recognizer = _taught(data.items[taught], data.labels[taught], false_alarm_rate=0.1)
    truth = [label if label in recognizer.classes else "" for label in data.labels[data.test]]
    answers = [label or "" for label in recognizer.recognize(data.items[data.test]).labels]
    return 100 * f1_score(truth, answers, average="macro")


def _false_alarms(data, rng):
    """A row for each fresh item."""
    rows = _rows_of_some_classes(data, 1, rng)
    taught = rows[: min(5000, 2 * len(rows) // 3)]
    fresh, labels = rows[len(taught) :][:5000], pd.Series(data.labels[taught], taught)
    p_values = _verdicts(data, taught, fresh).p_values
    few = _verdicts(data, labels.groupby(labels).head(10).index.to_numpy(), fresh).p_values
    alarms = pd.DataFrame({"five": p_values <= 0.05, "one": p_values <= 0.01, "few": few <= 0.05})
    return alarms.assign(label=data.labels[fresh], taught=lambda frame: frame.label.map(labels.value_counts()))


def _taught(vectors, labels, **options):
    recognizer = Recognizer(**options)
    recognizer.learn(vectors, labels)
    recognizer.recognize(vectors[:1])
    return recognizer


def _add(recognizer, vectors, name):
    """With a first verdict, which pays for any work that `learn` put off."""
    recognizer.learn(vectors, [name] * len(vectors))
    recognizer.recognize(vectors)


def _rates(batches, *rivals):
    """Items a second: the median of three runs in turn."""
    times = [[sum(_seconds(rival, batch) for batch in batches) for rival in rivals] for _ in range(3)]
    return sum(map(len, batches)) / np.median(times, axis=0)


def _seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


TABLES = (open_set, published, calibration, automation, tickets, speed, scale, bounded)


def main():
    tables = {table.__name__.replace("_", "-"): table for table in TABLES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=tables)
    parser.add_argument("--data", type=Path, default=Path("data"), help="the data folder")
    arguments = parser.parse_args()
    for name in arguments.tables:
        print_table(tables[name](arguments.data))


if __name__ == "__main__":
    main()
