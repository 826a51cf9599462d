from datetime import UTC, datetime

import numpy as np
import pytest

from openworld import World

DAY = 86_400


def test_trust_agrees_with_the_verdicts_and_shows_a_fall(tmp_path):
    rng = np.random.default_rng(0)
    centres, truth = 5 * np.eye(8)[:3], rng.integers(3, size=800)
    with World.create(tmp_path, kind="vector") as world:
        assert (world.trust().sure, world.trust().stretches) == (None, [])
        world.teach(centres[truth[:150]] + rng.normal(size=(150, 8)), truth[:150])
        noise = np.repeat([1, 3], 400)[:, None] * rng.normal(size=(800, 8))
        receipt = world.ingest(centres[truth] + noise, times=np.repeat([10 * DAY, 20 * DAY], 400).tolist())
        assert world.trust().accuracy.estimate is None
        world.label(receipt.ids[::2], truth[::2])

        trust, right = world.trust(), np.array(receipt.closest) == truth.astype(str)
        assert trust.accuracy == world.accuracy()
        for level in trust.automation:
            sure = receipt.confidence >= level.confidence
            assert level.share == pytest.approx(sure.mean())
            assert level.accuracy.checked == sure[::2].sum()
            assert level.accuracy.low <= right[sure].mean() <= level.accuracy.high
        first, *_, last = trust.stretches
        assert first.accuracy.low > last.accuracy.high
        assert first.sure > last.sure
        later = world.trust(datetime.fromtimestamp(15 * DAY, UTC))
        assert later.sure.share == pytest.approx(np.mean(receipt.confidence[400:] >= 0.95))
