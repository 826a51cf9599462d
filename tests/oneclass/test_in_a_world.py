import numpy as np
import pandas as pd
import pytest

from openworld import World


@pytest.mark.parametrize("model", ["cap", "deep-svdd", "goad", "ocodm"])
def test_a_world_taught_only_normal_is_calibrated_and_its_anomalies_become_a_class(tmp_path, model):
    rng = np.random.default_rng(0)

    def readings(count, fault=0):
        return pd.DataFrame(
            rng.normal([20 + 8 * fault, 3000, 5 - fault, 0], [1, 100, 0.1, 2], (count, 4)), columns=[*"abcd"]
        )

    with World.create(tmp_path / "world", kind="table", model=model) as world:
        world.teach(readings(1000), ["normal"] * 1000)
        assert 0.02 < world.ingest(readings(1000)).labels.count(None) / 1000 < 0.08
        assert world.alerts() == []
        assert (
            world.ingest(pd.concat([readings(200), readings(40, 1)]).sample(frac=1, random_state=0)).labels.count(None)
            >= 40
        )
        (alert,) = world.alerts()
        assert len(alert.item_ids) >= 38
        world.label(alert.item_ids, "overheating")
        assert world.recognize(readings(1000, 1)).labels.count("overheating") > 750
        assert 0.02 < world.recognize(readings(1000)).labels.count(None) / 1000 < 0.08
