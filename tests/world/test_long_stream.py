"""Memory and work per item stay flat. Work is counted, so that no clock is needed."""

import gc
import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from sqlalchemy import Engine, event

from openworld import World

BATCH = 2000
FILLING = 10  # batches until every bounded buffer is full
WINDOW = 4  # batches over which the work is counted


@pytest.fixture
def work():
    """Counts the steps of SQLite's virtual machine, in thousands."""
    counts = Counter()

    def count_steps(connection, _):
        connection.set_progress_handler(lambda: counts.update(["database steps"]), 1000)

    event.listen(Engine, "connect", count_steps)
    yield counts
    event.remove(Engine, "connect", count_steps)


def test_a_long_stream_without_labels_costs_no_more_at_its_end(work, tmp_path, blobs):
    def stream(batches):
        for _ in range(batches):
            vectors = blobs.mix(BATCH - 200, c5=200)[0]
            vectors[::10] = 8 * blobs.rng.standard_normal(vectors[::10].shape)
            world.ingest(vectors)
            world.groups(), world.questions(1), world.status()

    def cost():
        work.clear()
        sys.setprofile(lambda _, kind, __: kind == "call" and work.update(["Python calls"]))
        try:
            stream(WINDOW)
        finally:
            sys.setprofile(None)
        return dict(work)

    def memory():
        """What is held, and the most that a batch takes on top: the arrays that numpy works on."""
        gc.collect()
        tracemalloc.reset_peak()
        stream(1)
        gc.collect()
        return np.array(tracemalloc.get_traced_memory())

    with World.create(tmp_path / "world", kind="vector") as world:
        blobs.teach(world)
        stream(FILLING)
        early = cost()
        tracemalloc.start()
        try:
            stream(5)  # until all that is held was allocated under the trace
            held, peak = memory()
            stream(10)
            held_later, peak_later = memory()
        finally:
            tracemalloc.stop()
        late = cost()

    assert held_later - held < 20 * 11 * BATCH, "even one Python number for each item would be more"
    assert peak_later < 1.2 * peak
    assert all(late[name] < 1.2 * early[name] for name in ("database steps", "Python calls")), (early, late)
