from collections.abc import Sequence

from openworld.labelling.learner import Desk
from openworld.store.items import ItemRow
from openworld.store.log import Change


def infer(desk: Desk, name: str, rows: Sequence[ItemRow], changes: list[Change]) -> list[Change]:
    return changes
