"""F and I: the best class for an item or unknown, and learning more classes at any time."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from openworld.errors import NotFoundError, OpenWorldError
from openworld.parts import Part
from openworld.recognition import checks, odd
from openworld.recognition.algebra import batches
from openworld.recognition.calibration import Calibration, Feedback
from openworld.recognition.cap.detectors import DETECTORS
from openworld.recognition.cap.model import CapScorer
from openworld.recognition.names import class_name
from openworld.recognition.nno import NnoScorer
from openworld.recognition.sample import ClassSample
from openworld.recognition.scorer import Best, Scorer, numbered

MODELS = ("cap", "nno", *DETECTORS)
_ROWS_AT_ONCE = 16_384  # bounds the memory of a call, and still gives every block a batch worth multiplying


@dataclass(frozen=True)
class Verdicts:
    """One entry per item in each field."""

    labels: list[str | None]  # None for unknown
    closest: list[str | None]  # the best class even when unknown; None only before any class exists
    novelty: np.ndarray  # in [0, 1], higher is stranger; the one statistic that decides
    p_values: np.ndarray  # falls as novelty rises, and is 0 where every f_i is; unknown when at most the rate
    approximate: bool  # there are too few typical examples to certify the rate
    confidence: np.ndarray  # the chance that `closest` is right; an item of a class that is lacking counts as wrong
    margins: np.ndarray  # the closest class's lead over the next, from −1 to 1

    @staticmethod
    def unknown(count: int, approximate: bool) -> Verdicts:
        p_values, confidence, margins = np.zeros((3, count))
        return Verdicts([None] * count, [None] * count, np.ones(count), p_values, approximate, confidence, margins)

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False)
class _Model:
    """Never changes, so a reader that holds one is safe from a learner."""

    classes: dict[str, ClassSample]
    scorer: Scorer
    feedback: Part | None

    @cached_property
    def width(self) -> int:
        return int(next(iter(self.classes.values())).rows.vectors.shape[1])

    @cached_property
    def calibration(self) -> Calibration:
        feedback = Feedback(**self.feedback.arrays) if self.feedback else None
        return Calibration(len(self.classes), self.scorer.left_out(), feedback)


class Recognizer:
    """Names the vectors that it knows, says unknown for the rest, and learns or forgets a class at any time.

    Args:
        false_alarm_rate: The share of items like the taught ones to call unknown. Lower lets more unknowns through.
        model: "cap" is the kernel model. "deep-svdd", "goad" and "ocodm" give each large class that one-class method
            instead, and "nno" is Bendale and Boult's Nearest Non-Outlier; these train at the first `learn` and in
            `refit`.

    >>> rng, recognizer = np.random.default_rng(0), Recognizer()
    >>> recognizer.learn(rng.normal([0, 0], 1, (50, 2)), ["quiet"] * 50)
    >>> recognizer.recognize([[0, 0], [9, 9]]).labels
    ['quiet', None]
    >>> recognizer.learn([[9, 8]], ["loud"])
    >>> recognizer.recognize([[0, 0], [9, 9]]).labels
    ['quiet', 'loud']
    """

    def __init__(self, *, false_alarm_rate: float = 0.05, model: str = "cap") -> None:
        if model not in MODELS:
            raise OpenWorldError(f"there is no model {model!r}; choose one of {', '.join(MODELS)}")
        self.false_alarm_rate = false_alarm_rate
        self._kind = model
        self._model: _Model | None = None
        self._feedback: Part | None = None
        self._learning = threading.RLock()

    @property
    def false_alarm_rate(self) -> float:
        return self._rate

    @false_alarm_rate.setter
    def false_alarm_rate(self, rate: float) -> None:
        self._rate = checks.as_rate(rate)

    @property
    def classes(self) -> dict[str, int]:
        """How many examples each class was taught."""
        model = self._model
        return {name: one.count for name, one in model.classes.items()} if model else {}

    @property
    def approximate(self) -> bool:
        model = self._model
        return not model or model.calibration.approximate(self._rate)

    def learn(
        self,
        vectors: Any,
        labels: Iterable[object],
        *,
        roles: Any = None,
        times: Any = None,
        replacing: Iterable[str] = (),
    ) -> None:
        """Adds examples to new or existing classes, after dropping those of the classes named in `replacing`.

        `roles` holds a `Role` for each vector; the default is `Role.TYPICAL`. `times` holds a number for each, higher
        for a later label. With them, newer examples may outweigh older ones, and a few more are learned much faster.
        """
        with self._learning:
            before, replaced = self._model, {replacing} if isinstance(replacing, str) else set(replacing)
            classes = {name: one for name, one in (before.classes if before else {}).items() if name not in replaced}
            vectors = checks.as_vectors(vectors, before.width if before and classes else None)
            names, roles = checks.as_names(labels, len(vectors)), checks.as_roles(roles, len(vectors))
            timed, times = times is not None, checks.as_times(times, len(vectors))
            rows_of: dict[str, list[int]] = {}
            for row, name in enumerate(names):
                rows_of.setdefault(name, []).append(row)
            for name, rows in rows_of.items():
                classes[name] = ClassSample.gather(name, vectors[rows], roles[rows], times[rows], classes.get(name))
            classes = {name: classes[name] for name in sorted(classes)}
            if not classes:
                self._model = None
            elif not before or (len(vectors) and vectors.shape[1] != before.width):
                self._model = self._trained(classes)
            else:
                self._model = _Model(classes, before.scorer.updated(classes, replaced, timed), self._feedback)

    def recalibrate(self, feedback: Feedback) -> None:
        """Brings confidence and the threshold in line with how verdicts have fared. It replaces earlier feedback."""
        with self._learning:
            self._feedback = Part(feedback._asdict())
            if self._model:
                self._model = replace(self._model, feedback=self._feedback)

    def forget(self, label: object) -> None:
        name = class_name(label)
        with self._learning:
            if name not in self.classes:
                raise NotFoundError(f"there is no class {name!r} to forget; see `classes`")
            self.learn([], [], replacing=[name])

    def widen(self, extra: int) -> None:
        """For features that appear late: every example gets this many zeros at its end. It costs a full relearning."""
        with self._learning:
            if self._model:
                self._model = self._trained({name: one.widened(extra) for name, one in self._model.classes.items()})

    def refit(self) -> None:
        """Trains what is too slow for `learn`: the one-class detectors, or NNO's metric. "cap" has neither."""
        with self._learning:
            if self._model and self._kind != "cap":
                self._model = self._trained(self._model.classes)

    @np.errstate(over="ignore", invalid="ignore")  # an item far enough to overflow is beyond τ, and is scored so
    def recognize(self, vectors: Any) -> Verdicts:
        model, rate = self._model, self._rate
        vectors = checks.as_vectors(vectors, model.width if model else None)
        if not model or not len(vectors):
            return Verdicts.unknown(len(vectors), self.approximate)
        names, calibration = model.scorer.names, model.calibration
        best = Best.joined([model.scorer.best(batch) for batch in batches(vectors, _ROWS_AT_ONCE)])
        closest: list[str | None] = [names[number] for number in best.classes.tolist()]
        novelty, margins = calibration.novelty(best), best.margins.astype(float)
        p_values, confidence = calibration.p_values(novelty, rate), calibration.confidence(novelty, margins)
        labels = [name if p > rate else None for name, p in zip(closest, p_values.tolist(), strict=True)]
        return Verdicts(labels, closest, novelty, p_values, calibration.approximate(rate), confidence, margins)

    @np.errstate(over="ignore", invalid="ignore")
    def top_classes(self, vectors: Any, count: int) -> list[dict[str, float]]:
        """f_i of each item's best classes, best first. Where too few are above 0, the nearest means follow."""
        model = self._model
        vectors = checks.as_vectors(vectors, model.width if model else None)
        if not model or count < 1:
            return [{} for _ in vectors]
        return [scores for batch in batches(vectors, _ROWS_AT_ONCE) for scores in model.scorer.top(batch, count)]

    def p_values(self, novelty: np.ndarray) -> np.ndarray:
        """Of items that were scored before, by today's calibration."""
        model = self._model
        return model.calibration.p_values(novelty, self._rate) if model and len(novelty) else np.zeros(len(novelty))

    def false_alarm_rates(self) -> dict[str, float | None]:
        """For each class, the share of its typical examples that would be unknown if left out."""
        model = self._model
        if not model:
            return {}
        return dict(sorted(zip(model.scorer.names, model.calibration.class_rates(self._rate), strict=True)))

    def odd_examples(self, at_most: float, limit: int) -> odd.OddExamples:
        """The examples whose p-value would be `at_most` or lower if left out; a fair sample, beyond `limit`."""
        model = self._model
        if not model:
            return odd.NONE
        return odd.pick(
            [model.classes[name] for name in model.scorer.names], model.calibration, self._rate, at_most, limit
        )

    def copy(self) -> Self:
        """Costs nothing: the two share the model until one of them learns."""
        twin = type(self)(false_alarm_rate=self._rate, model=self._kind)
        twin._model, twin._feedback = self._model, self._feedback
        return twin

    def to_parts(self) -> dict[str, Part]:
        """The pieces that a `learn` leaves alone stay the same objects, so a store need not write them again."""
        model, parts = self._model, {"recognizer": _KINDS[self._kind]}
        if not model:
            return parts
        for number, one in enumerate(model.classes.values()):
            parts |= {f"class/{number}/{piece}": part for piece, part in enumerate(one.parts)}
        return parts | model.scorer.to_parts() | ({"feedback": model.feedback} if model.feedback else {})

    @classmethod
    def from_parts(cls, parts: Mapping[str, Part], *, false_alarm_rate: float) -> Self:
        recognizer = cls(false_alarm_rate=false_alarm_rate, model=parts["recognizer"].meta["model"])
        recognizer._feedback = parts.get("feedback")
        classes: dict[str, ClassSample] = {}
        while pieces := numbered(parts, f"class/{len(classes)}"):
            classes[pieces[0].meta["name"]] = ClassSample.from_parts(pieces)
        if classes and recognizer._kind == "nno":
            recognizer._model = _Model(
                classes, NnoScorer(list(classes.values()), parts["metric"]), parts.get("feedback")
            )
        elif classes:
            recognizer._model = _Model(classes, CapScorer.from_parts(parts, classes), recognizer._feedback)
        return recognizer

    def __getstate__(self) -> dict[str, Any]:
        """For scikit-learn and river, which copy their estimators. A lock and a FAISS index cannot be copied."""
        return {"rate": self._rate, "parts": self.to_parts()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = self.from_parts(state["parts"], false_alarm_rate=state["rate"]).__dict__

    def _trained(self, classes: dict[str, ClassSample]) -> _Model:
        scorer = NnoScorer.train(classes) if self._kind == "nno" else CapScorer.train(self._kind, classes)
        return _Model(classes, scorer, self._feedback)


_KINDS = {model: Part(meta={"model": model}) for model in MODELS}
