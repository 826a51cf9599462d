"""How well the classes stand."""

from collections import Counter

import numpy as np

from openworld.discovery.columns import Examples
from openworld.labelling import suspects
from openworld.loop import Loop
from openworld.records import ClassHealth, LookAlikes, Suspect
from openworld.store import items, log, traffic


class Auditor:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._held: tuple[Examples, np.ndarray] | None = None

    def health(self) -> list[ClassHealth]:
        examples, neighbours = self._neighbours()
        doubted = Counter(examples.labels[row] for row, *_ in suspects.suspects(examples.labels, neighbours))
        rates = self._loop.keeper.current().recognizer.false_alarm_rates()
        with self._loop.database.read() as db:
            sizes, seen = log.class_sizes(db), traffic.per_class(db)
        return [ClassHealth(name, n, seen.get(name, 0), rates.get(name), doubted[name]) for name, n in sizes.items()]

    def suspects(self, limit: int) -> list[Suspect]:
        examples, neighbours = self._neighbours()
        found, positions = suspects.suspects(examples.labels, neighbours)[:limit], examples.positions.tolist()
        with self._loop.database.read() as db:
            ids = items.ids_at(db, [positions[row] for row, *_ in found])
        kept = [each for each in found if positions[each[0]] in ids]
        return [Suspect(ids[positions[row]], examples.labels[row], name, share) for row, name, share in kept]

    def look_alikes(self) -> list[LookAlikes]:
        examples, neighbours = self._neighbours()
        return suspects.look_alikes(examples.labels, neighbours)

    def _neighbours(self) -> tuple[Examples, np.ndarray]:
        """The costly part, so it is held until the examples change."""
        examples, held = self._loop.discover().watch.examples, self._held
        if held is None or held[0] is not examples:
            held = self._held = examples, suspects.neighbour_labels(examples)
        return held
