"""Each kind without the Deep SVDD embedding, with it, and as the labels choose.

`python -m benchmarks.ablation.embedding DATA_FOLDER [SET ...]`. Half the classes are taught. Each cell is the share of
unknown items let through when 95% of known ones are, then the accuracy on known ones, in per cent.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.datasets import load
from benchmarks.markdown import print_table
from openworld import Recognizer
from openworld.encoders import codec_for, create_encoder
from openworld.encoders.features import EMBEDDING_SHARE
from openworld.encoders.network import Network
from openworld.oneclass.embedding import DIMENSIONS
from openworld.recognition import Role

SEED = 0
NOISE_COLUMNS = 32
# The data, its kind and encoder, and how many items are taught and as many tested.
SETS = {
    "letter": ("letter", "table", None, 3000),
    "nsl_kdd": ("nsl_kdd", "table", None, 3000),
    "cwru": ("cwru", "signal", None, 1500),
    "mnist": ("mnist", "image", "deep-svdd", 1500),
    "letter+noise": ("letter", "vector", None, 3000),
    "clinc150": ("clinc150", "text", None, 1000),
    "cifar10": ("cifar10", "image", None, 300),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", choices=SETS)
    arguments = parser.parse_args()
    print_table(rows(arguments.folder, arguments.sets or SETS))


def rows(folder, names):
    yield "Set", "Kind", "Without", "Always", "As chosen", "Weights chosen"
    for name in names:
        yield name, SETS[name][1], *compare(folder, *SETS[name])


def compare(folder, name, kind, choice, count):
    data, rng = load(folder, name), np.random.default_rng(SEED)
    classes = np.unique(data.labels[data.train])
    known = rng.permutation(classes)[: len(classes) // 2]
    taught = rng.permutation(data.train[np.isin(data.labels[data.train], known)])[:count]
    drawn, count = np.append(taught, rng.permutation(data.test)[:count]), len(taught)
    items, labels = data.take(drawn), data.labels[drawn]
    if kind == "vector":
        items = np.hstack([(items - items.mean()) / items.std(), rng.normal(size=(len(items), NOISE_COLUMNS))])
    contents = codec_for(kind).pack(items).contents
    encoder, trained = create_encoder(kind, choice, None).fit(contents[:count], labels[:count].tolist())
    chosen = encoder.encode(contents).vectors
    plain = chosen[:, :-DIMENSIONS] if encoder.network else chosen

    half = np.arange(count) % 2 == 1
    numbers = np.unique(labels[:count], return_inverse=True)[1]
    shape, examples = encoder.features.picture_shape, plain[:count]
    network = Network.train(examples[half], numbers[half], examples[~half], shape, EMBEDDING_SHARE)
    always = np.hstack([plain, network.embed(plain, shape)])
    trials = (plain, np.zeros(count, bool)), (always, half), (chosen, trained)
    return *(figures(vectors, labels, fitted) for vectors, fitted in trials), encoder.describe()["(weights)"]


def figures(vectors, labels, fitted):
    count, recognizer = len(fitted), Recognizer()
    recognizer.learn(vectors[:count], labels[:count].tolist(), roles=np.where(fitted, Role.FITTED, Role.TYPICAL))
    verdicts, known = recognizer.recognize(vectors[count:]), np.isin(labels[count:], labels[:count])
    leak = np.mean(verdicts.novelty[~known] <= np.quantile(verdicts.novelty[known], 0.95))
    return f"{100 * leak:.1f} / {100 * np.mean((verdicts.closest == labels[count:])[known]):.1f}"


if __name__ == "__main__":
    main()
