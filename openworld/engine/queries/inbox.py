"""What deserves a person's attention: groups and questions."""

import numpy as np

from openworld.discovery.questions import choose
from openworld.loop import Loop
from openworld.records import Group, Question
from openworld.store import log

SUGGESTIONS = 5


def groups(loop: Loop, only: int | None = None) -> list[Group]:
    outlook = loop.discover()
    members = outlook.groups if only is None else {only: outlook.members(only)}
    with loop.database.read() as db:
        return [loop.watcher.reporter.group(db, outlook.watch, int(group), rows) for group, rows in members.items()]


def questions(loop: Loop, count: int) -> list[Question]:
    outlook = loop.discover()
    pool = outlook.watch.pool
    if not len(pool):
        return []
    with loop.database.read() as db:
        skipped = np.isin(pool.positions, log.skipped(db, int(pool.positions[0])))
    rows = choose(outlook.watch, skipped, count)
    ranked = outlook.snapshot.recognizer.top_classes(pool.vectors[rows], SUGGESTIONS) if rows else []
    return [Question(pool.ids[row], list(scores)) for row, scores in zip(rows, ranked, strict=True)]
