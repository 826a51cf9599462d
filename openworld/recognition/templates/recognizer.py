"""F and I for log lines."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from openworld.errors import OpenWorldError
from openworld.parts import Part
from openworld.recognition.recognizer import Recognizer, Verdicts
from openworld.recognition.scorer import numbered
from openworld.recognition.templates.matching import CACHED, Skeletons
from openworld.recognition.templates.shapes import WIDTH, Role, shapes_in, skeleton_of, words_of

VARIETY = {Role.SLOT: 2, Role.WORD: 3}  # two words in one place may be two messages, as "hit" and "miss" are

# The chance that the class is right when the line has an example's shape, only its words, only its template, or none.
SAME_SHAPE, SAME_WORDS, SAME_TEMPLATE, NEW = 0.99, 0.9, 0.7, 0.05
CANDIDATES = 200  # skeletons searched for a line's top classes

_KIND = Part(meta={"model": "templates"})


class Tally(NamedTuple):
    """A class's examples of one shape. Of two classes, the greater tally takes the shape."""

    latest: float
    examples: int


class _Verdict(NamedTuple):
    label: str | None
    closest: str | None
    novelty: float
    confidence: float


@dataclass(frozen=True, eq=False)
class _Class:
    name: str
    tallies: Mapping[str, Tally]

    @cached_property
    def size(self) -> int:
        return sum(tally.examples for tally in self.tallies.values())

    @cached_property
    def part(self) -> Part:
        return Part(meta={"name": self.name, "shapes": {shape: [*tally] for shape, tally in self.tallies.items()}})


class _Templates:
    """Never changes, so it can remember its verdicts."""

    def __init__(self, classes: Mapping[str, _Class]) -> None:
        claims: dict[str, list[tuple[Tally, str]]] = defaultdict(list)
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
        self.skeletons = Skeletons(sorted(map(skeleton_of, claims)), VARIETY)
        self.verdict = lru_cache(CACHED)(self._verdict)

    def _verdict(self, shape: str) -> _Verdict:
        if not self.by_shape:
            return _Verdict(None, None, 1.0, 0.0)
        if shape in self.by_shape:
            name, share = self.by_shape[shape]
            return _Verdict(name, name, 0.0, SAME_SHAPE * share)
        match = self.skeletons.match(skeleton_of(shape))
        name, share = self.by_words[match.words]
        if not match.fits:
            return _Verdict(None, name, 1 - match.similarity / 2, NEW)
        chance = SAME_WORDS if match.similarity == 1 else SAME_TEMPLATE
        return _Verdict(name, name, (1 - match.similarity) / 2, chance * share)

    def top(self, shape: str, count: int) -> dict[str, float]:
        verdict = self.verdict(shape)
        scores = {verdict.label: 1.0} if verdict.label else {}
        for match in self.skeletons.nearest(skeleton_of(shape), CANDIDATES):
            scores.setdefault(self.by_words[match.words][0], match.similarity)
        return dict([*scores.items()][:count])


def _majority(counts: Counter[str]) -> tuple[str, float]:
    name, count = counts.most_common(1)[0]
    return name, count / counts.total()


class TemplateRecognizer(Recognizer):
    """Takes the vectors of `shapes`. It keeps every shape, and not a sample, since most messages are rare.

    No line with an example's template is unknown, so the false alarm rate is never spent: p is 1 or 0.
    """

    def __init__(self, *, false_alarm_rate: float = 0.05, model: str = "cap") -> None:
        if model != "cap":
            raise OpenWorldError(f"a log world matches templates, so it cannot use the model {model!r}; leave it out")
        super().__init__(false_alarm_rate=false_alarm_rate)
        self._hold({})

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
            grown[name][shapes[row]] = Tally(float(max(latest, time)), examples + 1)
        classes |= {name: _Class(name, tallies) for name, tallies in grown.items()}
        self._hold(dict(sorted(classes.items())))

    def recognize(self, vectors: Any) -> Verdicts:
        shapes, which = shapes_in(vectors)
        found = [self._templates.verdict(shape) for shape in shapes]
        table = np.array(found, object).reshape(-1, len(_Verdict._fields))
        labels, closest = table[which, :2].T.tolist()
        numbers = np.array([(each.novelty, each.confidence, each.label is not None) for each in found]).reshape(-1, 3)
        novelty, confidence, p_values = numbers[which].T
        return Verdicts(labels, closest, novelty, p_values, self.approximate, confidence, confidence)

    def top_classes(self, vectors: Any, count: int) -> list[dict[str, float]]:
        shapes, which = shapes_in(vectors)
        return [self._templates.top(shapes[row], count) for row in which]

    def false_alarm_rates(self) -> dict[str, float | None]:
        return dict.fromkeys(self._classes)

    def copy(self) -> Self:
        twin = type(self)(false_alarm_rate=self.false_alarm_rate)
        twin._classes, twin._templates = self._classes, self._templates
        return twin

    def to_parts(self) -> dict[str, Part]:
        return {"recognizer": _KIND} | {f"class/{n}": one.part for n, one in enumerate(self._classes.values())}

    @staticmethod
    def wrote(parts: Mapping[str, Part]) -> bool:
        return parts["recognizer"].meta == _KIND.meta

    @classmethod
    def from_parts(cls, parts: Mapping[str, Part], *, false_alarm_rate: float) -> Self:
        recognizer, classes = cls(false_alarm_rate=false_alarm_rate), {}
        for part in numbered(parts, "class"):
            name, tallies = part.meta["name"], part.meta["shapes"]
            classes[name] = _Class(name, {shape: Tally(*tally) for shape, tally in tallies.items()})
        recognizer._hold(classes)
        return recognizer
