"""What holds for every encoder."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits

from openworld.encoders import codec_for, create_encoder, encoder_name, load_encoder
from openworld.errors import BadItem, OpenWorldError
from openworld.parts import Part

DIGITS = load_digits()
LABELS = [str(digit) for digit in DIGITS.target[:240]]
FLAT, PICTURES = DIGITS.data[:240], (DIGITS.images[:240] * 15).astype(np.uint8)
ROWS = [{f"x{i}": x for i, x in enumerate(row[18:30])} | {"ink": "ab"[int(row[20] > 7)]} for row in FLAT]
CASES = {
    "text": ("text", None, [f"{'very ' * (i % 4)}late parcel number {i}" for i in range(24)]),
    "photo": ("image", None, list(PICTURES[:3])),
    "vector": ("vector", None, list(FLAT)),
    "table": ("table", None, ROWS),
    "signal": ("signal", None, list(FLAT)),
    "small image": ("image", "deep-svdd", list(PICTURES)),
    "learned vector": ("vector", "deep-svdd", list(FLAT)),
}
TRAINED = list(CASES)[3:]


@pytest.fixture(scope="module")
def case(request, fit):
    kind, encoder, items = CASES[request.param]
    return fit(kind, items, LABELS[: len(items)], encoder=encoder), items


every_encoder = pytest.mark.parametrize("case", CASES, indirect=True)


@every_encoder
def test_a_vector_does_not_depend_on_its_batch(case):
    fitted, items = case
    together = fitted.vectors(items)
    assert together.dtype == np.float32
    assert len(np.unique(together, axis=0)) > 0.9 * len(items)
    alone = np.concatenate([fitted.vectors([item]) for item in items[:8]])
    np.testing.assert_allclose(alone, together[:8], atol=1e-5)
    assert fitted.vectors([]).shape == (0, together.shape[1])


@every_encoder
def test_a_stored_encoder_gives_the_same_vectors(case):
    fitted, items = case
    restored = load_encoder(Part.from_bytes(fitted.encoder.to_part().to_bytes()))
    np.testing.assert_array_equal(restored.encode(fitted.pack(items)).vectors, fitted.vectors(items))
    assert restored.describe() == fitted.encoder.describe()
    assert restored.to_part().digest == fitted.encoder.to_part().digest


@every_encoder
def test_an_unpacked_item_packs_to_the_same_bytes(case):
    fitted, items = case
    contents = fitted.pack(items)
    assert fitted.pack([fitted.codec.unpack(content) for content in contents]) == contents


@pytest.mark.parametrize("name", TRAINED)
def test_fitting_ignores_row_order_and_holds_out_half_of_each_class(fit, rng, name):
    kind, encoder, items = CASES[name]
    order = rng.permutation(len(items))
    first = fit(kind, items, LABELS, encoder=encoder)
    second = fit(kind, [items[row] for row in order], [LABELS[row] for row in order], encoder=encoder)
    assert first.encoder.to_part().digest == second.encoder.to_part().digest
    assert (~first.trained).sum() >= 100
    for label in set(LABELS):
        assert first.trained[np.array(LABELS) == label].mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("name", TRAINED)
def test_the_network_is_skipped_without_labels_or_with_few_rows(fit, name):
    kind, encoder, items = CASES[name]
    for fitted in (fit(kind, items, encoder=encoder), fit(kind, items[:30], LABELS[:30], encoder=encoder)):
        assert not fitted.trained.any()
        assert np.isfinite(fitted.vectors(items)).all()


@pytest.mark.parametrize("name", TRAINED)
@pytest.mark.parametrize("copies", [1, 300])
def test_identical_examples_fit(fit, name, copies):
    kind, encoder, items = CASES[name]
    fitted = fit(kind, items[:1] * copies, ["a"] * copies, encoder=encoder)
    assert 0 < fitted.distance(items[0], items[1]) < np.inf


@pytest.mark.parametrize("name", TRAINED)
def test_an_unfitted_encoder_can_be_stored_and_asks_for_examples(name):
    kind, encoder, items = CASES[name]
    blank = load_encoder(Part.from_bytes(create_encoder(kind, encoder, None).to_part().to_bytes()))
    assert not blank.fitted
    with pytest.raises(OpenWorldError, match="teach"):
        blank.encode(codec_for(kind).pack(items).contents)


def test_the_embedding_draws_unseen_items_of_a_class_together(fit):
    fitted = fit("vector", FLAT, LABELS, encoder="deep-svdd")
    vectors, labels = fitted.vectors(DIGITS.data[240:800]), DIGITS.target[240:800]

    def share_within_classes(part):
        return np.mean([part[labels == digit].var(axis=0).sum() for digit in range(10)]) / part.var(axis=0).sum()

    np.testing.assert_array_equal(vectors[:, :64], DIGITS.data[240:800])
    assert share_within_classes(vectors[:, 64:]) < 0.8 * share_within_classes(vectors[:, :64])


@pytest.mark.parametrize("name", CASES)
def test_a_row_that_could_not_be_read_keeps_its_reason(name):
    kind, _, items = CASES[name]
    packed = codec_for(kind).pack([items[0], BadItem("{oops", "not JSON")])
    assert (packed.contents[1], packed.errors) == (b"{oops", {1: "not JSON"})


@pytest.mark.parametrize("kind", ["text", "table", "image", "signal", "vector"])
@pytest.mark.parametrize("items", ["one text", {"a": 1}, None, 3, np.array(3)])
def test_a_single_item_is_no_batch(kind, items):
    with pytest.raises(OpenWorldError, match="in a list"):
        codec_for(kind).pack(items)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("audio", None, None), "text, table, image"),
        (("text", "deep-svdd", None), "Hugging Face"),
        (("text", "./no/such/folder", None), "neither a folder"),
        (("signal", "owner/model", None), "deep-svdd"),
        (("text", None, ["a"]), "table"),
        (("table", None, {"a": "float"}), "number, category, text"),
        (("table", None, "a"), "list of column names"),
    ],
)
def test_a_wrong_choice_names_the_right_ones(arguments, message):
    with pytest.raises(OpenWorldError, match=message):
        create_encoder(*arguments)


def test_the_default_has_a_name():
    assert encoder_name("image", None) == "facebook/dinov2-small"
    assert encoder_name("image", "deep-svdd") == "deep-svdd"


def test_importing_loads_no_heavy_library():
    code = "import sys, openworld.encoders; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "pandas", "scipy", "onnxruntime", "PIL", "huggingface_hub"}.intersection(loaded)
