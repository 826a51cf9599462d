"""F and I for log lines."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from openworld.errors import OpenWorldError
from openworld.parts import Part
from openworld.recognition.calibration import Feedback
from openworld.recognition.recognizer import Recognizer, Verdicts
from openworld.recognition.scorer import numbered
from openworld.recognition.templates.matching import CACHED, MANY, Match, Skeletons, nearest, values_among
from openworld.recognition.templates.shapes import WIDTH, WordRole, shapes_in, skeleton_of, words_of

# Two words in one place may be two messages, as "hit" and "miss" are.
VARIETY = {WordRole.PROGRAM: 1, WordRole.SLOT: 2, WordRole.WORD: 3, WordRole.VERB: MANY}

# A line has an example's shape, only its words, only its template, or none. Each grade starts at a novelty of its own,
# and has a chance that the class is right where the examples agree, which answers then correct.
SAME_SHAPE, SAME_WORDS, SAME_TEMPLATE, NEW = GRADES = (0.0, 0.05, 0.1, 0.5)
PRIOR_CHANCES = np.array([0.99, 0.99, 0.99, 0.05])
PRIOR_ANSWERS = np.array([50, 10, 10, 10])  # what each of those is worth
CANDIDATES = 200  # skeletons searched for a line's top classes

_KIND = Part(meta={"model": "templates"})


class Sightings(NamedTuple):
    """A class's examples of one shape. Of two classes, the greater tally takes the shape."""

    latest: float
    examples: int


class _Verdict(NamedTuple):
    label: str | None
    closest: str | None
    novelty: float
    agreement: float  # the share of the deciding examples that are of the closest class


@dataclass(frozen=True, eq=False)
class _Class:
    name: str
    tallies: Mapping[str, Sightings]

    @cached_property
    def size(self) -> int:
        return sum(tally.examples for tally in self.tallies.values())

    @cached_property
    def part(self) -> Part:
        return Part(meta={"name": self.name, "shapes": {shape: [*tally] for shape, tally in self.tallies.items()}})


class _Templates:
    """Never changes, so it can remember its verdicts."""

    def __init__(self, classes: Mapping[str, _Class]) -> None:
        claims: dict[str, list[tuple[Sightings, str]]] = defaultdict(list)
        for name, one in classes.items():
            for shape, tally in one.tallies.items():
                claims[shape].append((tally, name))
        self.by_shape: dict[str, tuple[str, float]] = {}
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        for shape, rivals in sorted(claims.items(), key=lambda claim: max(claim[1]), reverse=True):
            tally, name = max(rivals)
            self.by_shape[shape] = name, tally.examples / sum(each.examples for each, _ in rivals)
            votes[words_of(skeleton_of(shape))][name] += 1  # so an unseen name goes where names vary most
        self.by_words = {words: _majority(counts) for words, counts in votes.items()}
        self._wordings = sorted(votes)
        self.verdict, self._nearest = lru_cache(CACHED)(self._verdict), lru_cache(CACHED)(self._nearest_afresh)

    @cached_property
    def _skeletons(self) -> Skeletons:
        return Skeletons(sorted(map(skeleton_of, self.by_shape)), VARIETY, values_among(self._wordings))

    def _nearest_afresh(self, skeleton: str) -> Match:
        return nearest(words_of(skeleton), self._wordings, 1)[0]

    def _verdict(self, shape: str) -> _Verdict:
        if not self.by_shape:
            return _Verdict(None, None, 1.0, 0.0)
        if shape in self.by_shape:
            name, share = self.by_shape[shape]
            return _Verdict(name, name, SAME_SHAPE, share)
        skeleton = skeleton_of(shape)
        if known := self.by_words.get(words_of(skeleton)):
            return _Verdict(known[0], known[0], SAME_WORDS, known[1])
        if fitting := self._skeletons.fitting(skeleton):
            name, agreement = _majority(Counter(self.by_words[match.words][0] for match in fitting))
            return _Verdict(name, name, SAME_TEMPLATE + (1 - fitting[0].similarity) / 2, agreement)
        words, similarity = self._nearest(self._skeletons.anonymous(skeleton))
        name, share = self.by_words[words]
        return _Verdict(None, name, NEW + (1 - similarity) / 2, share)

    def top(self, shape: str, count: int) -> dict[str, float]:
        verdict = self.verdict(shape)
        scores = {verdict.label: 1.0} if verdict.label else {}
        for match in nearest(words_of(skeleton_of(shape)), self._wordings, CANDIDATES):
            scores.setdefault(self.by_words[match.words][0], match.similarity)
        return dict([*scores.items()][:count])


def _grades(novelty: np.ndarray) -> np.ndarray:
    return np.searchsorted(GRADES, novelty, "right") - 1


def _majority(counts: Counter[str]) -> tuple[str, float]:
    """With Jeffreys' estimate of its share, so that few votes say little."""
    name, count = counts.most_common(1)[0]
    return name, (count + 0.5) / (counts.total() + 1)


class TemplateRecognizer(Recognizer):
    """Takes the vectors of `shapes`. It keeps every shape, and not a sample, since most messages are rare.

    No line with an example's template is unknown, so the false alarm rate is never spent: p is 1 or 0.
    """

    def __init__(self, *, false_alarm_rate: float = 0.05, model: str = "cap") -> None:
        if model != "cap":
            raise OpenWorldError(f"a log world matches templates, so it cannot use the model {model!r}; leave it out")
        super().__init__(false_alarm_rate=false_alarm_rate)
        self._hold({})
        self._chances = Part({"chances": PRIOR_CHANCES})

    def _hold(self, classes: dict[str, _Class]) -> None:
        self._classes, self._templates = classes, _Templates(classes)

    @property
    def classes(self) -> dict[str, int]:
        return {name: one.size for name, one in self._classes.items()}

    @property
    def approximate(self) -> bool:
        return not self._classes

    def learn(
        self,
        vectors: Any,
        labels: Iterable[object],
        *,
        roles: Any = None,
        times: Any = None,
        replacing: Iterable[str] = (),
    ) -> None:
        names, replaced = [*map(str, labels)], set(replacing)
        classes = {name: one for name, one in self._classes.items() if name not in replaced}
        grown = {name: dict(classes[name].tallies) if name in classes else {} for name in set(names)}
        shapes, which = shapes_in(np.reshape(vectors, (-1, WIDTH)))
        for name, row, time in zip(names, which.tolist(), [0] * len(names) if times is None else times, strict=True):
            latest, examples = grown[name].get(shapes[row], (time, 0))
            grown[name][shapes[row]] = Sightings(float(max(latest, time)), examples + 1)
        classes |= {name: _Class(name, tallies) for name, tallies in grown.items()}
        self._hold(dict(sorted(classes.items())))

    def recalibrate(self, feedback: Feedback) -> None:
        """Each grade's chance becomes the mean of its Beta posterior. There is no threshold to move."""
        grades, weights = _grades(feedback.novelty), feedback.weights
        right = np.bincount(grades, weights * feedback.right, len(GRADES))
        expected = np.bincount(grades, weights * feedback.margins, len(GRADES))
        chances = (PRIOR_ANSWERS * PRIOR_CHANCES + right) / (PRIOR_ANSWERS + expected)
        self._chances = Part({"chances": chances.clip(max=1)})

    def recognize(self, vectors: Any) -> Verdicts:
        shapes, which = shapes_in(vectors)
        found = [self._templates.verdict(shape) for shape in shapes]
        table = np.array(found, object).reshape(-1, len(_Verdict._fields))
        labels, closest = table[which, :2].T.tolist()
        numbers = np.array([(each.novelty, each.agreement, each.label is not None) for each in found]).reshape(-1, 3)
        novelty, agreement, p_values = numbers[which].T
        confidence = self._chances.arrays["chances"][_grades(novelty)] * agreement
        return Verdicts(labels, closest, novelty, p_values, self.approximate, confidence, agreement)

    def top_classes(self, vectors: Any, count: int) -> list[dict[str, float]]:
        shapes, which = shapes_in(vectors)
        return [self._templates.top(shapes[row], count) for row in which]

    def false_alarm_rates(self) -> dict[str, float | None]:
        return dict.fromkeys(self._classes)

    def copy(self) -> Self:
        twin = type(self)(false_alarm_rate=self.false_alarm_rate)
        twin._classes, twin._templates, twin._chances = self._classes, self._templates, self._chances
        return twin

    def to_parts(self) -> dict[str, Part]:
        classes = {f"class/{number}": one.part for number, one in enumerate(self._classes.values())}
        return {"recognizer": _KIND, "chances": self._chances} | classes

    @staticmethod
    def wrote(parts: Mapping[str, Part]) -> bool:
        return parts["recognizer"].meta == _KIND.meta

    @classmethod
    def from_parts(cls, parts: Mapping[str, Part], *, false_alarm_rate: float) -> Self:
        recognizer, classes = cls(false_alarm_rate=false_alarm_rate), {}
        for part in numbered(parts, "class"):
            name, tallies = part.meta["name"], part.meta["shapes"]
            classes[name] = _Class(name, {shape: Sightings(*tally) for shape, tally in tallies.items()})
        recognizer._hold(classes)
        recognizer._chances = parts["chances"]
        return recognizer
