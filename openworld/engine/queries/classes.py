"""How well the classes stand."""

from collections import Counter

import numpy as np

from openworld.discovery import suspects
from openworld.discovery.columns import Examples
from openworld.discovery.neighbourhood import Neighbourhood
from openworld.loop import Loop
from openworld.records import ClassHealth, Condition, LookAlikes, Suspect
from openworld.store import items, log, traffic

FEW_EXAMPLES = 10  # below this a class is recognised poorly
OFTEN_MISSED = 3  # times the promised rate; less is within a small class's chance


def _condition(examples: int, missed: float, suspects: int) -> Condition:
    if examples < FEW_EXAMPLES:
        return "few_examples"
    return "often_missed" if missed > OFTEN_MISSED else "has_suspects" if suspects else "good"


class Auditor:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._held: tuple[int, Neighbourhood] | None = None  # with the version of its encoder

    def health(self) -> list[ClassHealth]:
        examples, neighbours = self._neighbours()
        doubted = Counter(examples.labels[row] for row, *_ in suspects.suspects(examples.labels, neighbours))
        rates = self._loop.keeper.current().recognizer.false_alarm_rates()
        with self._loop.database.read() as db:
            sizes, seen, renamings = log.class_sizes(db), Counter(traffic.per_class(db)), log.renamings(db)
        for old, new in renamings:  # verdicts keep the name that they were given under
            if old not in sizes:
                seen[new] += seen.pop(old, 0)
        promised = self._loop.keeper.current().recognizer.false_alarm_rate
        facts = [(name, n, seen[name], rates.get(name), doubted[name]) for name, n in sizes.items()]
        return [ClassHealth(*each, _condition(each[1], (each[3] or 0) / promised, each[4])) for each in facts]

    def suspects(self, limit: int) -> list[Suspect]:
        examples, neighbours = self._neighbours()
        found, positions = suspects.suspects(examples.labels, neighbours), examples.positions.tolist()
        found = sorted(found, key=lambda each: (-each[2], positions[each[0]]))[:limit]
        with self._loop.database.read() as db:
            ids = items.ids_at(db, [positions[row] for row, *_ in found])
        kept = [each for each in found if positions[each[0]] in ids]
        return [Suspect(ids[positions[row]], examples.labels[row], name, share) for row, name, share in kept]

    def look_alikes(self) -> list[LookAlikes]:
        examples, neighbours = self._neighbours()
        return suspects.look_alikes(examples.labels, neighbours)

    def _neighbours(self) -> tuple[Examples, np.ndarray]:
        """The examples, and the labels of each one's nearest others. The search is costly, so it is held."""
        outlook, held = self._loop.discover(), self._held
        examples, encoder = outlook.watch.examples, outlook.snapshot.encoding.version
        near = held[1].updated(examples) if held and held[0] == encoder else Neighbourhood.of(examples)
        self._held = encoder, near
        return examples, near.labels
