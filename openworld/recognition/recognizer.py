"""F: the best class for an item, or unknown."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import faiss
import numpy as np

from openworld.errors import NotFoundError, OpenWorldError
from openworld.parts import Part
from openworld.recognition import checks
from openworld.recognition.block import Block
from openworld.recognition.examples import Examples, Role
from openworld.recognition.layout import plan
from openworld.recognition.names import class_name

MODELS = ("cap",)


@dataclass(frozen=True)
class Verdicts:
    labels: list[str | None]
    closest: list[str | None]
    novelty: np.ndarray
    p_values: np.ndarray
    approximate: bool

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class _State:
    classes: dict[str, Examples]
    blocks: list[Block]

    @cached_property
    def index(self) -> Any:
        means = np.stack([one.mean for block in self.blocks for one in block.members])
        index = faiss.IndexFlatL2(means.shape[1])
        index.add(means)
        return index

    def left_out(self, *roles: Role) -> np.ndarray:
        found = [
            block.part.arrays["left_out"][np.isin(np.concatenate([one.roles for one in block.members]), roles)]
            for block in self.blocks
        ]
        scores = np.sort(np.concatenate([[], *found]))
        return scores[np.isfinite(scores)]

    @cached_property
    def typical(self) -> np.ndarray:
        return self.left_out(Role.TYPICAL)

    def p_values(self, surprise: np.ndarray) -> np.ndarray:
        scores = self.typical if len(self.typical) >= 19 else self.left_out(Role.TYPICAL, Role.PICKED)
        beyond = np.exp(-np.maximum(surprise - scores.max(initial=0), 0))
        return np.asarray((len(scores) - scores.searchsorted(surprise) + beyond) / (len(scores) + 1))

    def scores(self, vectors: np.ndarray) -> list[dict[str, float]]:
        found: list[dict[str, float]] = [{} for _ in vectors]
        if self.blocks and len(vectors):
            homes = np.repeat(np.arange(len(self.blocks)), [len(block.members) for block in self.blocks])
            routes = homes[self.index.search(vectors, 1)[1][:, 0]]
            for number in np.unique(routes):
                block, rows = self.blocks[number], np.flatnonzero(routes == number)
                for row, scores in zip(rows, block.surprise(vectors[rows]), strict=True):
                    order = np.argsort(scores)
                    if np.isinf(scores).all():
                        order = np.argsort([((one.mean - vectors[row]) ** 2).sum() for one in block.classes])
                    found[row] = {block.classes[i].name: float(scores[i]) for i in order}
        return found


class Recognizer:
    def __init__(self, *, false_alarm_rate: float = 0.05, model: str = "cap") -> None:
        if model not in MODELS:
            raise OpenWorldError(f"there is no model {model!r}; choose one of {', '.join(MODELS)}")
        self.false_alarm_rate = false_alarm_rate
        self._state = _State({}, [])

    @property
    def false_alarm_rate(self) -> float:
        return self._rate

    @false_alarm_rate.setter
    def false_alarm_rate(self, rate: float) -> None:
        self._rate = checks.as_rate(rate)

    @property
    def classes(self) -> dict[str, int]:
        return {name: one.count for name, one in self._state.classes.items()}

    @property
    def approximate(self) -> bool:
        return (len(self._state.typical) + 1) * self._rate < 1

    @property
    def _width(self) -> int | None:
        return next((one.vectors.shape[1] for one in self._state.classes.values()), None)

    def learn(
        self, vectors: Any, labels: Iterable[object], *, roles: Any = None, replacing: Iterable[str] = ()
    ) -> None:
        vectors = checks.as_vectors(vectors, self._width)
        names, roles = checks.as_names(labels, len(vectors)), checks.as_roles(roles, len(vectors))
        dropped = set(replacing)
        classes = {name: one for name, one in self._state.classes.items() if name not in dropped}
        rows_of: dict[str, list[int]] = {}
        for row, name in enumerate(names):
            rows_of.setdefault(name, []).append(row)
        for name, rows in rows_of.items():
            classes[name] = Examples.gather(name, vectors[rows], roles[rows], classes.get(name))
        classes = dict(sorted(classes.items()))
        known = {(block.members, block.classes): block for block in self._state.blocks}
        blocks = [
            known.get((tuple(members), (*members, *near))) or Block.fit(members, near)
            for members, near in (plan(list(classes.values())) if classes else [])
        ]
        self._state = _State(classes, blocks)

    def forget(self, label: object) -> None:
        if (name := class_name(label)) not in self._state.classes:
            raise NotFoundError(f"there is no class {name!r}")
        self.learn([], [], replacing=[name])

    def refit(self) -> None:
        """Train what is too slow for `learn`. The default model has nothing of the kind."""

    def recognize(self, vectors: Any) -> Verdicts:
        state = self._state
        found = state.scores(checks.as_vectors(vectors, self._width))
        closest = [next(iter(scores), None) for scores in found]
        surprise = np.array([min(scores.values(), default=np.inf) for scores in found])
        p_values = state.p_values(surprise)
        labels = [name if p > self._rate else None for name, p in zip(closest, p_values, strict=True)]
        return Verdicts(labels, closest, 1 - 1 / (1 + surprise), p_values, self.approximate)

    def top_classes(self, vectors: Any, count: int) -> list[dict[str, float]]:
        found = self._state.scores(checks.as_vectors(vectors, self._width))
        return [{name: float(np.exp(-s)) for name, s in list(scores.items())[:count]} for scores in found]

    def false_alarm_rates(self) -> dict[str, float | None]:
        rates: dict[str, float | None] = {}
        for block in self._state.blocks:
            alarms = self._state.p_values(block.part.arrays["left_out"]) <= self._rate
            for i, one in enumerate(block.members):
                own = alarms[block.part.arrays["owners"][: len(alarms)] == i][one.roles == Role.TYPICAL]
                rates[one.name] = float(own.mean()) if len(own) else None
        return rates

    def copy(self) -> Self:
        return copy.copy(self)

    def to_parts(self) -> dict[str, Part]:
        parts = {f"block/{i}": block.part for i, block in enumerate(self._state.blocks)}
        for i, one in enumerate(self._state.classes.values()):
            parts |= {f"class/{i}/{j}": part for j, part in enumerate(one.parts)}
        return parts

    @classmethod
    def from_parts(cls, parts: Mapping[str, Part], *, false_alarm_rate: float) -> Self:
        def numbered(prefix: str) -> list[Part]:
            found: list[Part] = []
            while part := parts.get(f"{prefix}/{len(found)}"):
                found.append(part)
            return found

        classes: dict[str, Examples] = {}
        while pieces := numbered(f"class/{len(classes)}"):
            classes[pieces[0].meta["name"]] = Examples.from_parts(pieces)
        recognizer = cls(false_alarm_rate=false_alarm_rate)
        recognizer._state = _State(classes, [Block.from_part(part, classes) for part in numbered("block")])
        return recognizer
