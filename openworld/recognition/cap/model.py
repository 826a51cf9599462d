"""φ for all classes: their CAP models, solved in blocks and reached through the class means."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from openworld.parts import Part
from openworld.recognition.algebra import batches, side_by_side
from openworld.recognition.cap import layout
from openworld.recognition.cap.block import Block
from openworld.recognition.cap.class_graph import ClassGraph
from openworld.recognition.cap.detectors import DETECTORS, ENOUGH, ClassDetector
from openworld.recognition.cap.kernel import Matches
from openworld.recognition.cap.nonconformity import Nonconformity
from openworld.recognition.router import Router
from openworld.recognition.sample import ClassSample, Role, owners_of
from openworld.recognition.scorer import Best, LeftOut, numbered

CANDIDATES = 12  # the nearest class means, whose blocks an item may visit
MOST_VISITS = 3  # an unknown matches nowhere, and would tour them all
CLEAR = 0.5  # with a lower g_i, no class of a block clearly holds an item, and other blocks are asked
_ROWS_AT_ONCE = 256  # their kernel values then stay in the processor's cache
_WORTH_A_THREAD = 4096  # numbers in a block's batch; with fewer, Python takes most of the time
_NOWHERE = -1


@dataclass(frozen=True, eq=False)
class CapScorer:
    """An update reuses each block that would come out the same."""

    blocks: tuple[Block, ...]
    detectors: Mapping[str, ClassDetector]
    graph: ClassGraph | None = None  # only speeds up the next update
    _referrals: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    @classmethod
    def train(cls, model: str, classes: Mapping[str, ClassSample]) -> Self:
        large = [one for one in classes.values() if model in DETECTORS and len(one) >= ENOUGH]
        return cls((), {one.name: ClassDetector.train(model, one) for one in large}).updated(classes, (), False)

    def updated(self, classes: Mapping[str, ClassSample], replaced: Collection[str], revise: bool) -> Self:
        detectors = {  # a detector goes when an example that trained it does
            name: detector
            for name, detector in self.detectors.items()
            if name in classes and (name not in replaced or np.isin(detector.trained, classes[name].rows.keys).all())
        }
        lost = self.detectors.keys() - detectors.keys()
        known = {block.names: block for block in self.blocks if lost.isdisjoint(block.names)}
        ordered, names = tuple(classes.values()), tuple(classes)
        if layout.fit_one_block(ordered):
            return type(self)((Block.fit(ordered, (), detectors, known.get(names), revise),), detectors)
        graph = ClassGraph.of(ordered, self.graph)
        touched, partition = set(np.flatnonzero(graph.touched).tolist()), layout.partition(graph)
        before = [known.get(tuple(map(names.__getitem__, numbers))) for numbers in partition]

        def fit(at: int) -> Block:
            members, around = tuple(map(ordered.__getitem__, partition[at])), layout.around(graph, partition[at])
            return Block.fit(members, around, detectors, before[at], revise)

        stale = [at for at, numbers in enumerate(partition) if not before[at] or not touched.isdisjoint(numbers)]
        fitted = dict(zip(stale, side_by_side(fit, stale), strict=True))
        blocks = [fitted.get(at, block) for at, block in enumerate(before)]
        return type(self)(tuple(filter(None, blocks)), detectors, graph)

    @cached_property
    def names(self) -> list[str]:
        return [name for block in self.blocks for name in block.names]

    def best(self, vectors: np.ndarray) -> Best:
        """Starts in the nearest mean's block, and moves on only while another class could still win."""
        closeness, nearest = self._router.nearest(vectors, 1)
        route = self._homes[nearest[:, 0]]
        best, referred = self._visit(vectors, route)
        rows = ((best.sums < CLEAR) | (referred != _NOWHERE)).nonzero()[0]
        if len(rows):
            options = np.column_stack([referred[rows], self._plausible(vectors[rows], closeness[rows])])
            self._walk(vectors, best, rows, route[rows, None], options)
        return self._judged(best._replace(classes=np.where(best.distances < np.inf, best.classes, nearest[:, 0])))

    def top(self, vectors: np.ndarray, count: int) -> list[dict[str, float]]:
        winners = self.best(vectors).classes
        candidates = np.column_stack([winners, self._router.nearest(vectors, count)[1]])
        candidates = np.where(candidates < 0, winners[:, None], candidates)
        found = [dict.fromkeys(row, 0.0) for row in candidates.tolist()]
        homes = self._homes[candidates]
        for home in np.unique(homes).tolist():
            for rows in batches(np.flatnonzero((homes == home).any(axis=1)), _ROWS_AT_ONCE):
                probabilities = self.blocks[home].kernel.probabilities(vectors[rows])
                for row, scores in zip(rows.tolist(), probabilities.tolist(), strict=True):
                    found[row] |= {number: f for number, f in enumerate(scores, self._firsts[home]) if f > 0}
        ranked = []
        for winner, scores in zip(winners.tolist(), found, strict=True):
            # A block that the verdict had no cause to visit must not outrank it here.
            capped = {self.names[number]: min(f, scores[winner]) for number, f in scores.items()}
            ranked.append(dict(sorted(capped.items(), key=lambda pair: -pair[1])[:count]))
        return ranked

    def left_out(self) -> LeftOut:
        return LeftOut(self._judged(self._left_out), *self._examples)

    def to_parts(self) -> dict[str, Part]:
        parts: dict[str, Part] = {}
        for number, block in enumerate(self.blocks):
            parts |= {f"plan/{number}": block.plan, f"kernel/{number}": block.kernel.part}
        for number, detector in enumerate(self.detectors.values()):
            parts |= {f"detector/{number}": detector.weights, f"scores/{number}": detector.scores}
        return parts

    @classmethod
    def from_parts(cls, parts: Mapping[str, Part], classes: Mapping[str, ClassSample]) -> Self:
        trained = map(ClassDetector, numbered(parts, "detector"), numbered(parts, "scores"), strict=True)
        detectors = {detector.scores.meta["name"]: detector for detector in trained}
        pairs = zip(numbered(parts, "plan"), numbered(parts, "kernel"), strict=True)
        return cls(tuple(Block.from_parts(plan, kernel, classes, detectors) for plan, kernel in pairs), detectors)

    def _walk(
        self, vectors: np.ndarray, best: Matches, rows: np.ndarray, visited: np.ndarray, options: np.ndarray
    ) -> None:
        """Improves `best` for these rows. Their `options` are the block referred to, and then the plausible ones."""
        while visited.shape[1] < MOST_VISITS:
            options[best.sums[rows] >= CLEAR, 1:] = _NOWHERE
            unvisited = (options != _NOWHERE) & (options[:, :, None] != visited[:, None]).all(axis=2)
            going = unvisited.any(axis=1)
            if not going.any():
                return
            rows, options, firsts = rows[going], options[going], unvisited[going].argmax(axis=1)
            route = options[np.arange(len(rows)), firsts]
            visited = np.column_stack([visited[going], route])
            rivals, options[:, 0] = self._visit(vectors[rows], route)
            won = rivals.beat(best.take(rows))
            best.put(rows[won], rivals.take(won))

    def _plausible(self, vectors: np.ndarray, closeness: np.ndarray) -> np.ndarray:
        """The blocks of the classes whose own items are sometimes as far from their mean, likeliest first."""
        at_best, candidates = self._router.nearest(vectors, CANDIDATES, with_slack=True)
        plausible = at_best >= closeness - 1e-5 * abs(closeness)  # float32 rounds
        return np.asarray(np.where(plausible & (candidates >= 0), self._homes.take(candidates), _NOWHERE))

    def _visit(self, vectors: np.ndarray, route: np.ndarray) -> tuple[Matches, np.ndarray]:
        """Each item's match in its block, and another block that looks better from there."""
        if len(route) == 1:
            return self._ask(route.item(), vectors)
        order = np.argsort(route, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(route[order])) + 1)
        pieces = [rows for group in groups for rows in batches(group, _ROWS_AT_ONCE)]
        each = side_by_side if vectors.size >= _WORTH_A_THREAD * len(pieces) else map
        answers = each(lambda rows: self._ask(route.item(rows.item(0)), vectors[rows]), pieces)
        matches, referred = zip(*answers, strict=True)
        back = np.argsort(order)
        return _joined(matches).take(back), np.concatenate(referred)[back]

    def _ask(self, home: int, vectors: np.ndarray) -> tuple[Matches, np.ndarray]:
        block = self.blocks[home]
        if home not in self._referrals:
            elsewhere = [self._home_of[name] for name in block.plan.meta["negatives"]]
            self._referrals[home] = np.array([_NOWHERE] * len(block.names) + elsewhere)
        (members, *others), highest = block.kernel.match(vectors)
        return Matches(members + self._firsts[home], *others), self._referrals[home][highest]

    def _judged(self, matches: Matches) -> Best:
        return Best(matches.classes, self._nonconformity.of(matches.sums, matches.distances), matches.margins)

    @cached_property
    def _left_out(self) -> Matches:
        """A fresh item that looks like another block's class is accepted there, so a left-out example must be too.

        Otherwise every mislabelled example would count as an alarm, and the threshold would let unknowns through.
        """
        block_keys, block_matches = zip(*(block.kernel.left_out for block in self.blocks), strict=True)
        counts, keys, matches = np.array([*map(len, block_keys)]), np.concatenate(block_keys), _joined(block_matches)
        matches = matches._replace(classes=matches.classes + np.repeat(self._firsts, counts))
        ends = counts.cumsum() - counts + [block.kernel.data.own for block in self.blocks]
        is_own = np.arange(len(keys)) < np.repeat(ends, counts)
        own, abroad = matches.take(is_own), np.flatnonzero(~is_own)
        if len(abroad):
            abroad = abroad[np.lexsort((-matches.sums[abroad], keys[abroad]))]
            rows = np.flatnonzero(own.sums < CLEAR)
            wanted = keys[is_own][rows]
            found = abroad.take(keys[abroad].searchsorted(wanted), mode="clip")
            won = (keys[found] == wanted) & matches.take(found).beat(own.take(rows))
            own.put(rows[won], matches.take(found[won]))
        return own

    @cached_property
    def _examples(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each example's class, role and weight."""
        members, roles, weights = map(np.concatenate, zip(*(block.examples for block in self.blocks), strict=True))
        return members + np.repeat(self._firsts, [block.kernel.data.own for block in self.blocks]), roles, weights

    @cached_property
    def _nonconformity(self) -> Nonconformity:
        _, roles, weights = self._examples
        usable = (weights > 0) & np.isfinite(self._left_out.distances)
        typical = usable & (roles == Role.TYPICAL)
        rows = np.flatnonzero(typical if typical.any() else usable)
        sample = self._left_out.take(rows[:: len(rows) // 10_000 + 1])
        return Nonconformity.fit(sample.sums, sample.distances, self.blocks[0].kernel.scale)

    @cached_property
    def _router(self) -> Router:
        return Router([block.means for block in self.blocks])

    @cached_property
    def _homes(self) -> np.ndarray:
        return owners_of([len(block.names) for block in self.blocks])

    @cached_property
    def _home_of(self) -> dict[str, int]:
        return dict(zip(self.names, self._homes.tolist(), strict=True))

    @cached_property
    def _firsts(self) -> list[int]:
        return [*self._homes.searchsorted(np.arange(len(self.blocks))).tolist()]


def _joined(matches: Sequence[Matches]) -> Matches:
    return Matches(*map(np.concatenate, zip(*matches, strict=True)))
