"""φ: one compact abating probability model per class, solved in blocks and reached through the class means."""

from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from openworld.parts import Part
from openworld.recognition import layout
from openworld.recognition.algebra import batches, on_one_thread
from openworld.recognition.block import Block, experts_of
from openworld.recognition.examples import Examples, Role, owners_of
from openworld.recognition.experts import DETECTORS, ENOUGH, Expert
from openworld.recognition.kernel import Claims
from openworld.recognition.neighbours import Neighbours
from openworld.recognition.router import Router
from openworld.recognition.scorer import Best, LeftOut, numbered
from openworld.recognition.surprise import Surprise
from openworld.recognition.trials import outcomes

CANDIDATES = 12  # the nearest class means, whose blocks an item may visit
MOST_VISITS = 4  # an unknown is claimed nowhere, and would tour them all
SURE = 1.0  # with −log f_i above this, no class of a block claims an item, and others are asked
_EXPERT_SURPRISE = 1.4  # per unit of cost; items of classes with and without a detector then score alike
_ROWS_AT_ONCE = 256  # their kernel values then stay in the processor's cache
_SMALL_SOLVE = 500  # rows of a block's own; a second thread pays only beyond
_ROUNDING = 1e-5  # of the router's float32 closeness
_NOWHERE = -1


@dataclass(frozen=True, eq=False)
class CapScorer:
    """A function of the examples and experts alone. An update reuses each block that would come out the same."""

    blocks: tuple[Block, ...]
    experts: Mapping[str, Expert]
    graph: Neighbours | None = None  # only speeds up the next update
    _lender_homes: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    @classmethod
    def train(cls, model: str, classes: Mapping[str, Examples]) -> Self:
        large = [one for one in classes.values() if model in DETECTORS and len(one) >= ENOUGH]
        return cls((), {one.name: Expert.train(model, one) for one in large}).updated(classes, ())

    def updated(self, classes: Mapping[str, Examples], replaced: Collection[str]) -> Self:
        experts = {  # a detector goes when an example that trained it does
            name: expert
            for name, expert in self.experts.items()
            if name in classes and (name not in replaced or np.isin(expert.trained, classes[name].keys).all())
        }
        known = {block.members: block for block in self.blocks}
        ordered = tuple(classes.values())
        if layout.fit_one_block(ordered):
            return type(self)((Block.fit(ordered, (), experts_of(ordered, experts), known.get(ordered)),), experts)
        graph, blocks = Neighbours.of(ordered, self.graph), []
        touched = set(np.flatnonzero(graph.touched).tolist())
        for numbers in layout.partition(graph):
            members = tuple(map(ordered.__getitem__, numbers))
            block = known.get(members)
            if not block or not touched.isdisjoint(numbers):
                with on_one_thread() if graph.sizes[numbers].sum() <= _SMALL_SOLVE else nullcontext():
                    block = Block.fit(
                        members, tuple(layout.lenders(graph, numbers)), experts_of(members, experts), block
                    )
            blocks.append(block)
        return type(self)(tuple(blocks), experts, graph)

    @cached_property
    def names(self) -> list[str]:
        return [name for block in self.blocks for name in block.plan.meta["members"]]

    def best(self, vectors: np.ndarray) -> Best:
        """Starts in the nearest mean's block, and moves on only while another class could still win."""
        return self._judged(self._search_one(vectors) if len(vectors) == 1 else self._search(vectors))

    def top(self, vectors: np.ndarray, count: int) -> list[dict[str, float]]:
        winners = self.best(vectors).classes
        candidates = np.column_stack([winners, self._router.nearest(vectors, count)[1]])
        candidates = np.where(candidates < 0, winners[:, None], candidates)
        found = [dict.fromkeys(row, 0.0) for row in candidates.tolist()]
        homes = self._homes[candidates]
        for home in np.unique(homes):
            for rows in batches(np.flatnonzero((homes == home).any(axis=1)), _ROWS_AT_ONCE):
                costs = self.blocks[home].kernel.score(vectors[rows]).costs
                for row, scores in zip(rows, np.exp(-costs.astype(float)).clip(max=1).tolist(), strict=True):
                    found[row] |= {number: f for number, f in enumerate(scores, self._firsts[home]) if f}
        ranked = []
        for winner, scores in zip(winners.tolist(), found, strict=True):
            # A block that the verdict had no cause to visit must not outrank it here.
            capped = {self.names[number]: min(f, scores[winner]) for number, f in scores.items()}
            ranked.append(dict(sorted(capped.items(), key=lambda pair: -pair[1])[:count]))
        return ranked

    def left_out(self) -> LeftOut:
        return LeftOut(self._judged(self._outcomes), *self._standing)

    def to_parts(self) -> dict[str, Part]:
        parts: dict[str, Part] = {}
        for number, block in enumerate(self.blocks):
            parts |= {f"plan/{number}": block.plan, f"kernel/{number}": block.kernel.part}
        for number, expert in enumerate(self.experts.values()):
            parts |= {f"detector/{number}": expert.detector, f"expert/{number}": expert.fit}
        return parts

    @classmethod
    def from_parts(cls, parts: Mapping[str, Part], classes: Mapping[str, Examples]) -> Self:
        trained = map(Expert, numbered(parts, "detector"), numbered(parts, "expert"), strict=True)
        experts = {expert.fit.meta["name"]: expert for expert in trained}
        pairs = zip(numbered(parts, "plan"), numbered(parts, "kernel"), strict=True)
        return cls(tuple(Block.from_parts(plan, kernel, classes, experts) for plan, kernel in pairs), experts)

    def _search(self, vectors: np.ndarray) -> Claims:
        closeness, nearest = self._router.nearest(vectors, 1)
        route = self._homes[nearest[:, 0]]
        best, leads = self._visit(vectors, route)
        rows = np.flatnonzero((best.costs > SURE) | (leads != _NOWHERE))
        waiting, route, leads = self._plausible(vectors[rows], closeness[rows]), route[rows], leads[rows]
        visited = route[:, None]
        for _ in range(MOST_VISITS - 1):
            waiting[waiting == route[:, None]] = _NOWHERE
            following = waiting[np.arange(len(rows)), (waiting != _NOWHERE).argmax(axis=1)]
            led = (leads != _NOWHERE) & (visited != leads[:, None]).all(axis=1)
            following[best.costs[rows] <= SURE] = _NOWHERE
            route = np.where(led, leads, following)
            going = route != _NOWHERE
            if not going.any():
                break
            rows, route, waiting = rows[going], route[going], waiting[going]
            visited = np.column_stack([visited[going], route])
            rivals, leads = self._visit(vectors[rows], route)
            outbid = rivals.bids < best.bids[rows]
            for ours, theirs in zip(best, rivals, strict=True):
                ours[rows[outbid]] = theirs[outbid]
        return best._replace(classes=np.where(np.isinf(best.costs), nearest[:, 0], best.classes))

    def _search_one(self, vector: np.ndarray) -> Claims:
        """The same walk for a lone item, which would spend most of its time on the bookkeeping of a batch."""
        closeness, nearest = self._router.nearest(vector, 1)
        visited, waiting = [int(self._homes[nearest.item()])], None
        best, (lead,) = self._ask(visited[0], vector)
        while len(visited) < MOST_VISITS:
            if lead == _NOWHERE or lead in visited:
                if best.costs[0] <= SURE:
                    break
                waiting = waiting or self._plausible(vector, closeness).tolist()[0]
                lead = next((home for home in waiting if home != _NOWHERE and home not in visited), _NOWHERE)
                if lead == _NOWHERE:
                    break
            visited.append(int(lead))
            rival, (lead,) = self._ask(visited[-1], vector)
            best = rival if rival.bids[0] < best.bids[0] else best
        return best if best.costs[0] < np.inf else best._replace(classes=nearest[0])

    def _plausible(self, vectors: np.ndarray, closeness: np.ndarray) -> np.ndarray:
        """The blocks of the classes whose own items are sometimes as far from their mean, likeliest first."""
        at_best, candidates = self._router.nearest(vectors, CANDIDATES, with_detours=True)
        plausible = at_best >= closeness - _ROUNDING * abs(closeness)
        return np.where(plausible & (candidates >= 0), self._homes[candidates], _NOWHERE)

    def _judged(self, claims: Claims) -> Best:
        """A class with a one-class detector is judged by its f_i alone."""
        classes, costs, _, signs = claims
        by_signs = np.isfinite(costs) & self._has_no_expert[classes]
        return Best(classes, np.where(by_signs, self._surprise.of(signs), _EXPERT_SURPRISE * costs))

    def _visit(self, vectors: np.ndarray, route: np.ndarray) -> tuple[Claims, np.ndarray]:
        """Asks each item's block."""
        order = np.argsort(route, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(route[order])) + 1)
        pieces = [rows for group in groups for rows in batches(group, _ROWS_AT_ONCE)]
        answers = [self._ask(route.item(rows.item(0)), vectors[rows]) for rows in pieces]
        back = np.argsort(order)
        columns = zip(*((*claims, leads) for claims, leads in answers), strict=True)
        *claims, leads = (np.concatenate(column)[back] for column in columns)
        return Claims(*claims), leads

    def _ask(self, home: int, vectors: np.ndarray) -> tuple[Claims, np.ndarray]:
        """The block's claims, and for each item another block that looks better from there."""
        kernel = self.blocks[home].kernel
        scores = kernel.score(vectors)
        members, *others = kernel.claims(scores)
        return Claims(members + self._firsts[home], *others), self._leads(home)[scores.sums.argmax(axis=1)]

    def _leads(self, home: int) -> np.ndarray:
        """Where to go when each of a block's classes has the highest sum there."""
        if home not in self._lender_homes:
            meta = self.blocks[home].plan.meta
            lenders = [self._home_of[name] for name in meta["loans"]]
            self._lender_homes[home] = np.array([_NOWHERE] * len(meta["members"]) + lenders)
        return self._lender_homes[home]

    @cached_property
    def _outcomes(self) -> Claims:
        at_home, abroad = zip(*(block.trials for block in self.blocks), strict=True)
        return outcomes(at_home, abroad, self._firsts)

    @cached_property
    def _standing(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each example's class, role and weight."""
        members, roles, weights = map(np.concatenate, zip(*(block.standing for block in self.blocks), strict=True))
        return members + np.repeat(self._firsts, [len(block.standing[0]) for block in self.blocks]), roles, weights

    @cached_property
    def _surprise(self) -> Surprise:
        _, roles, weights = self._standing
        usable = (weights > 0) & np.isfinite(self._outcomes.costs)
        typical = usable & (roles == Role.TYPICAL)
        rows = np.flatnonzero(typical if typical.any() else usable)
        return Surprise.fit(self._outcomes.signs, rows, self.blocks[0].kernel.scale)

    @cached_property
    def _has_no_expert(self) -> np.ndarray:
        return np.isin(self.names, [*self.experts], invert=True) if self.experts else np.ones(len(self.names), bool)

    @cached_property
    def _router(self) -> Router:
        return Router([block.group for block in self.blocks])

    @cached_property
    def _homes(self) -> np.ndarray:
        return owners_of([len(block.members) for block in self.blocks])

    @cached_property
    def _home_of(self) -> dict[str, int]:
        return dict(zip(self.names, self._homes.tolist(), strict=True))

    @cached_property
    def _firsts(self) -> list[int]:
        return [*self._homes.searchsorted(np.arange(len(self.blocks))).tolist()]
