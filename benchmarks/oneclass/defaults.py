"""A world with every default, taught one class. Its novelty is the score."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.oneclass.protocol import Labelled, first_half_of_normals, with_mean
from openworld import World

COLUMNS = ("Class", "AUC", "False alarms, of 5% asked", "Anomalies caught, %")


def mnist(folder):
    data = Labelled.load(folder, "mnist")
    yield COLUMNS
    yield from with_mean(_row(n, data.one_against_rest(n), kind="image", encoder="deep-svdd") for n in range(10))
    yield "Deep SVDD's paper", 94.8, "", ""


def thyroid(folder):
    task = first_half_of_normals(folder, "thyroid")
    train, test = (pd.DataFrame(rows).add_prefix("column ") for rows in (task.train, task.test))
    verdicts = _verdicts(train, test, kind="table")
    yield *COLUMNS, "F1", "GOAD's paper"
    yield "normal", *_figures(task, verdicts), task.f1(verdicts.novelty), 74.5


def cifar10(folder):
    """The pretrained encoder ignores what is taught, so one image world embeds and ten vector worlds learn."""
    data = Labelled.load(folder, "cifar10")
    with TemporaryDirectory() as path, World.create(Path(path) / "world", kind="image") as world:
        data = replace(data, train=world.embed(data.train), test=world.embed(data.test))
    yield COLUMNS
    yield from with_mean(_row(label, data.one_against_rest(label), kind="vector") for label in range(10))
    yield "PANDA's paper", 96.2, "", ""


def _row(name, task, **options):
    return name, *_figures(task, _verdicts(task.train, task.test, **options))


def _verdicts(train, test, **options):
    with TemporaryDirectory() as path, World.create(Path(path) / "world", **options) as world:
        world.teach(train, ["normal"] * len(train))
        return world.recognize(test)


def _figures(task, verdicts):
    unknown = pd.isna(verdicts.labels)
    return task.auc(verdicts.novelty), 100 * unknown[~task.is_anomaly].mean(), 100 * unknown[task.is_anomaly].mean()
