"""Parts are views of one photo, and defects are painted on. Each photo costs a tenth of a second, so they are few."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw
from sklearn.datasets import load_sample_images

from openworld import World
from openworld.encoders.inspection import encoder

FLOWER = Image.fromarray(load_sample_images().images[1])


def part(seed, defect=None, at=(150, 70)):
    rng, (x, y) = np.random.default_rng(seed), at
    left, top, width = 190 + rng.integers(12), 90 + rng.integers(12), 224 + rng.integers(12)
    image = FLOWER.rotate(rng.normal(0, 2)).crop([*map(int, (left, top, left + width, top + 224))])
    if defect == "hole":
        ImageDraw.Draw(image).circle(at, 8, fill="black")
    if defect == "scratch":
        ImageDraw.Draw(image).line([(x - 30, y - 20), (x + 30, y + 25)], fill="white", width=3)
    return image


def parts(seeds, defect=None):
    return [part(seed, defect, (60 + 37 * seed % 100, 60 + 53 * seed % 100)) for seed in seeds]


def in_memory(world):
    return int(world.describe_input()["image"].split()[-3])


def inspection(path, **options):
    return World.create(path, kind="image", encoder="inspection", **options)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with inspection(tmp_path_factory.mktemp("line") / "world") as world:
        world.teach(parts(range(12)), ["fine"] * 12, ids=[f"fine{number}" for number in range(12)])
        yield world


@pytest.fixture
def line(original, tmp_path):
    with World.open(original.backup(tmp_path / "line").parent) as world:
        yield world


def test_a_small_defect_is_unknown_and_shown_beside_a_good_part(original):
    verdicts = original.recognize(parts([20, 21, 22]) + parts([23], "hole") + parts([24], "scratch"))
    assert verdicts.labels == ["fine"] * 3 + [None] * 2
    found = original.explain(part(5, "hole", (150, 70)))
    assert found.heatmap.shape == found.content.shape[:2]
    row, column = np.unravel_index(found.heatmap.argmax(), found.heatmap.shape)
    assert np.hypot(column - 150, row - 70) < 14
    assert (found.heatmap > 0.5).mean() < 0.03
    assert (found.reference.id, found.reference.label) == ("fine5", "fine")
    assert original.explain(part(20)).heatmap.max() < 0.5


def test_types_are_learned_without_entering_the_memory_however_many_they_are(line):
    line.teach(parts(range(30, 43), "hole") + parts(range(43, 47), "scratch"), ["hole"] * 13 + ["scratch"] * 4)
    assert not line.refit_due
    line.refit()
    assert (in_memory(line), line.describe_input()["good parts"].strip("'\"“”")) == (12, "fine")
    fresh = parts([50, 51], "hole") + parts([52, 53], "scratch") + parts([20])
    assert line.recognize(fresh).labels == ["hole", "hole", "scratch", "scratch", "fine"]


def test_the_memory_follows_the_labels_and_undo_restores_it(line, tmp_path):
    probes = [part(20), part(21, "hole")]
    before = line.recognize(probes).novelty
    (wrong,) = line.ingest([part(22, "hole")]).ids
    line.label([wrong], "fine")
    assert in_memory(line) == 13
    with World.open(tmp_path / "line") as other:
        assert in_memory(other) == 13
        line.label([wrong], "hole")
        assert in_memory(line) == in_memory(other) == 12
        line.undo()
        assert in_memory(other) == 13
    line.undo()
    assert (line.recognize(probes).novelty == before).all()


def test_a_copy_that_is_called_a_defect_leaves_the_memory(line):
    line.teach([part(3)], ["dent"])
    assert in_memory(line) == 11


def test_a_bad_photo_among_the_good_ones_hides_no_defect(line):
    line.teach([*parts(range(60, 69)), part(69, "scratch")], ["fine"] * 10)
    assert (in_memory(line), line.classes()) == (21, {"fine": 22})
    assert line.recognize([part(70, "scratch"), part(69, "scratch")]).labels == [None, "fine"]


def test_an_erased_part_leaves_no_patch_behind(line, tmp_path):
    def stored(world):
        return {
            each.arrays["mean"].tobytes() for each in world._engine.snapshots.current().encoding.encoder.pieces.values()
        }

    before = stored(line)
    line.erase(["fine5"])
    (gone,) = before - stored(line)
    assert not any(gone[:64] in file.read_bytes() for file in (tmp_path / "line").rglob("*") if file.is_file())
    assert line.explain(part(5, "hole")).reference.id != "fine5"


def test_a_model_without_items_gives_the_same_verdicts_and_heatmap(original, tmp_path):
    with World.open(original.backup(tmp_path / "model", model_only=True).parent) as model:
        shipped, own = (world.explain(part(20, "hole")) for world in (model, original))
    assert shipped.verdict.novelty == own.verdict.novelty
    assert (shipped.heatmap == own.heatmap).all()
    assert shipped.reference is None


@pytest.mark.stores("sqlite", "postgresql")
def test_a_world_that_begins_empty_finds_its_good_parts_by_name(tmp_path, database):
    with inspection(tmp_path / "world", database=database) as world:
        ids = world.ingest(parts([1, 2, 3], "hole") + parts([4, 5])).ids
        assert world.explain_stored(ids[0]).heatmap is None
        world.label(ids[:3], "hole")
        world.label(ids[3:], "Good")
        assert in_memory(world) == 2
        found = world.explain_stored(ids[0])
        assert found.reference.id in ids[3:]
    with World.open(tmp_path / "world") as world:
        assert (world.explain_stored(ids[0]).heatmap == found.heatmap).all()


def test_a_full_memory_is_shared_among_good_classes_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr(encoder, "MAX_PATCHES", 900)
    other = Image.fromarray(load_sample_images().images[0][:224, :224])
    examples, scores = [*zip(parts(range(5)), ["good lid"] * 5, strict=True), (other, "good base")], []
    for name, ordered in ("a", examples), ("b", examples[::-1]):
        with inspection(tmp_path / name) as world:
            world.teach(*zip(*ordered, strict=True))
            assert in_memory(world) == 3
            found = world.explain(other.rotate(1))
        assert found.reference.label == "good base"
        scores.append(found.verdict.novelty)
    assert scores[0] == pytest.approx(scores[1])


def test_a_long_part_keeps_its_detail_in_the_store_and_in_the_heatmap(tmp_path):
    def strip(seed):
        grain = np.random.default_rng(seed).normal(150, 12, (30, 1000)).astype(np.uint8)
        return Image.fromarray(grain).resize((4000, 120), Image.Resampling.BICUBIC)

    spoilt, file = strip(9), io.BytesIO()
    ImageDraw.Draw(spoilt).circle((3100, 60), 5, fill=20)
    spoilt.save(file, "PNG")
    with inspection(tmp_path / "world") as world:
        world.teach([strip(seed) for seed in range(5)], ["good"] * 5)
        (item_id,) = world.ingest([file.getvalue()]).ids
        found = world.explain_stored(item_id)
    assert found.heatmap.shape == (120, 4000)
    assert abs(found.heatmap.max(axis=0).argmax() - 3100) < 30
    assert found.verdict.label is None
