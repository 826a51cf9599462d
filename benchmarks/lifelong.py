"""Real streams in their own time order, with one answer for every 30 items: `python -m benchmarks.lifelong FOLDER`."""

import argparse
from collections import Counter
from itertools import batched, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import pairwise_distances
from sklearn.preprocessing import StandardScaler, normalize

from benchmarks.markdown import print_table
from openworld import World

STREAMS = {"gas": "table", "kdd": "table", "reuters": "text", "linux_log": "log", "bgl_log": "log", "mac_log": "log"}
ITEMS_AN_ANSWER, FAMILIAR, SURE = 30, 5, 0.95


def load(folder, name, backwards):
    table = pd.read_csv(folder / "streams" / name / "stream.csv.gz", keep_default_na=False)
    table = table[::-1].reset_index(drop=True) if backwards else table
    labels = table.pop("label").to_numpy(str)
    return table.squeeze(axis="columns"), labels


def live(kind, items, labels, taught):
    """A row for each verdict on arrival, the count of needless alerts, and the world's own view of its accuracy."""
    examples, rows, alerts = Counter(labels[:taught]), [], []
    with TemporaryDirectory() as path, World.create(path, kind=kind) as world:
        world.teach(items[:taught], labels[:taught])
        for batch in map(list, batched(range(taught, len(labels)), ITEMS_AN_ANSWER, strict=False)):
            verdicts, truth = world.ingest(items.iloc[batch], ids=batch), labels[batch]
            seen, unknown = [examples[name] for name in truth], [label is None for label in verdicts.labels]
            rows += zip(verdicts.closest == truth, unknown, verdicts.confidence, seen, strict=True)
            for alert in world.alerts(after=alerts[-1][0] if alerts else None):
                familiar = np.mean([examples[labels[int(item)]] >= FAMILIAR for item in alert.item_ids] or [0])
                alerts.append((alert.id, alert.kind == "new_class" and familiar > 0.5))
            for question in world.questions(1):
                world.label([question.item_id], answer := labels[int(question.item_id)])
                examples[answer] += 1
        accuracy = world.accuracy()
    verdicts = pd.DataFrame(rows, columns=["right", "unknown", "confidence", "examples"])
    return verdicts, sum(needless for _, needless in alerts), accuracy


def peer_vectors(kind, items, taught):
    if kind == "log":
        return normalize(CountVectorizer(token_pattern=r"\b[^\W\d]+\b", binary=True).fit_transform(items)).toarray()
    if kind == "text":
        with TemporaryDirectory() as path, World.create(path, kind="text") as world:
            return world.embed(items)
    numbers = items.select_dtypes("number")
    numbers = np.arcsinh(numbers) if numbers.min(axis=None) >= 0 else numbers
    scaled = StandardScaler().fit(numbers[:taught]).transform(numbers)
    return np.hstack([scaled, pd.get_dummies(items).drop(columns=numbers.columns).to_numpy(float)])


def nearest_neighbour(examples, one_hot, queries):
    distances = pairwise_distances(queries, examples)
    to_classes = np.array([distances[:, members].min(axis=1) for members in one_hot.T]).T
    return -np.log(to_classes + 1e-9)


def ridge_regression(examples, one_hot, queries):
    centre = examples.mean(axis=0)
    examples, queries = examples - centre, queries - centre
    gram = examples @ examples.T + 0.3 * examples.var(axis=0).sum() * np.eye(len(examples))
    return queries @ examples.T @ np.linalg.solve(gram, one_hot - one_hot.mean(axis=0)) + one_hot.mean(axis=0)


def peer_mistakes(model, asks_at_random, vectors, labels, taught):
    """It asks about the item of each batch with the smallest margin, or about any."""
    rng, known, wrong = np.random.default_rng(0), list(range(taught)), 0
    for batch in map(list, batched(range(taught, len(labels)), ITEMS_AN_ANSWER, strict=False)):
        names = np.unique(labels[known])
        scores = model(vectors[known], labels[known, None] == names, vectors[batch])
        wrong += np.sum(names[scores.argmax(axis=1)] != labels[batch])
        margins = np.ptp(np.sort(scores)[:, -2:], axis=1)
        known.append(batch[rng.integers(len(batch)) if asks_at_random else margins.argmin()])
    return 100 * wrong / (len(labels) - taught)


def table(folder, names, backwards):
    yield (
        *("Stream", "Mistakes", "Best peer's", "Marked sure", "Wrong among those", "Needlessly unknown"),
        *("Unlabelled classes called unknown", "Needless alerts", "Its own estimate of mistakes"),
    )
    for name in names:
        kind, (items, labels) = STREAMS[name], load(folder, name, backwards)
        taught = len(labels) // 10
        verdicts, alerts, accuracy = live(kind, items, labels, taught)
        vectors, peers = peer_vectors(kind, items, taught), product((nearest_neighbour, ridge_regression), (0, 1))
        sure, familiar = verdicts.confidence >= SURE, verdicts[verdicts.examples >= FAMILIAR]
        yield (
            name,
            100 * (~verdicts.right).mean(),
            min(peer_mistakes(*peer, vectors, labels, taught) for peer in peers),
            100 * sure.mean(),
            100 * (~verdicts.right[sure]).mean(),
            100 * (familiar.unknown & familiar.right).mean(),
            100 * verdicts.unknown[verdicts.examples == 0].mean(),
            alerts,
            f"{100 - 100 * accuracy.high:.0f} to {100 - 100 * accuracy.low:.0f}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data folder")
    parser.add_argument("--streams", nargs="+", choices=STREAMS, default=STREAMS)
    parser.add_argument("--backwards", action="store_true", help="from the last item to the first")
    arguments = parser.parse_args()
    print_table(table(arguments.folder, arguments.streams, arguments.backwards))
