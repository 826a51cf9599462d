"""Deep SVDD with the paper's networks, on a far shorter schedule."""

from benchmarks.oneclass.protocol import Labelled, with_mean
from openworld.oneclass import DeepSVDD

OBJECTIVES = ("one-class", "soft-boundary")
SCHEDULE = {"pretrain_epochs": 4, "epochs": 12, "batch_size": 100}
PAPER_MNIST = {
    "one-class": [98.0, 99.7, 91.7, 91.9, 94.9, 88.5, 98.3, 94.6, 93.9, 96.5],
    "soft-boundary": [97.8, 99.6, 89.5, 90.3, 93.8, 85.8, 98.0, 92.7, 92.9, 94.9],
}
PAPER_CIFAR10_FIRST_THREE = 59.5


def auc(task, objective, **settings):
    return task.auc(task.scores(DeepSVDD(objective=objective, nu=0.1, random_state=0, **SCHEDULE | settings)))


def mnist(folder):
    data = Labelled.load(folder, "mnist")

    def row(digit):
        task = data.one_against_rest(digit)
        return digit, *(cell for name in OBJECTIVES for cell in (auc(task, name), PAPER_MNIST[name][digit]))

    yield "Digit", "One-class AUC", "Paper", "Soft-boundary AUC", "Paper"
    yield from with_mean(map(row, range(10)))


def cifar10(folder):
    data = Labelled.load(folder, "cifar10")
    yield "Class", "One-class AUC", "Soft-boundary AUC"
    yield from with_mean(
        (name, *(auc(data.one_against_rest(label), objective) for objective in OBJECTIVES))
        for label, name in enumerate(("airplane", "automobile", "bird"))
    )
    yield "Paper, mean of these", PAPER_CIFAR10_FIRST_THREE, ""
