"""The scikit-learn and river classifiers, beside the `Recognizer` that they wrap. They take only vectors."""

from benchmarks.interfaces.features import Stopwatch
from openworld import Recognizer

ONE_BY_ONE = 1_000  # items; enough for a rate


def _with_recognizer(case, clock):
    watch, recognizer = Stopwatch(clock), Recognizer()
    Recognizer().learn(case.examples[:50], case.labels[:50])  # or the first to run would pay for warming up
    watch.time("Recognizer teach", lambda: recognizer.learn(case.examples, case.labels))
    watch.time("Recognizer recognize", lambda: [*map(recognizer.recognize, case.batches())])
    return watch, recognizer


def scikit_learn(case, clock):
    from openworld.adapters.sklearn import OpenWorldClassifier

    (watch, _), classifier = _with_recognizer(case, clock), OpenWorldClassifier()
    watch.time("teach", lambda: classifier.fit(case.examples, case.labels))
    watch.time("recognize", lambda: [*map(classifier.predict, case.batches())])
    return watch


def river_many(case, clock):
    import pandas as pd

    from openworld.adapters.river import OpenWorldClassifier

    (watch, _), classifier = _with_recognizer(case, clock), OpenWorldClassifier()
    examples, batches = pd.DataFrame(case.examples), [*map(pd.DataFrame, case.batches())]
    watch.time("teach", lambda: classifier.learn_many(examples, case.labels), lambda: classifier.predict_one({0: 0}))
    watch.time("recognize", lambda: [*map(classifier.predict_many, batches)])
    return watch


def river_one(case, clock):
    """Here the recognizer, too, gets one item at a time."""
    from openworld.adapters.river import OpenWorldClassifier

    (watch, recognizer), classifier = _with_recognizer(case, clock), OpenWorldClassifier()
    stream = case.stream[:ONE_BY_ONE]
    examples, rows = ([dict(enumerate(row)) for row in items.tolist()] for items in (case.examples, stream))
    watch.time(
        "teach",
        lambda: [*map(classifier.learn_one, examples, case.labels, strict=True), classifier.predict_one({0: 0})],
    )
    watch.time("recognize", lambda: [*map(classifier.predict_one, rows)])
    watch.time("Recognizer recognize", lambda: [*map(recognizer.recognize, stream[:, None])])
    return watch
