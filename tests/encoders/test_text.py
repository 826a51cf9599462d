import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import snapshot_download

from openworld import World
from openworld.encoders import create_encoder, encoder_name
from openworld.errors import OpenWorldError

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["My card has not arrived yet", "I am still waiting for my new card", "Will it rain in Lisbon tomorrow?"]


@pytest.fixture(scope="module")
def text(fit):
    return fit("text")


@pytest.fixture(scope="module")
def published():
    return Path(snapshot_download(DEFAULT, allow_patterns=["*.json", "model.safetensors"]))


@pytest.fixture
def absent_hub():
    """A hub that has no models: its address, and the paths that it was asked for."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def embed_in_a_new_process(model, hub):
    code = f"""
import os, sys
from openworld.encoders import create_encoder
from openworld.errors import OpenWorldError
try:
    print(create_encoder("text", {model!r}, None).encode([b"hello"]).vectors.shape, os.environ["ORT_DISABLE_TELEMETRY"])
except OpenWorldError as error:
    print(error)
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    environment |= {"HF_ENDPOINT": hub, "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True).stdout


def by_transformers(folder, texts, pool):
    import torch
    from transformers import AutoModel, AutoTokenizer

    model, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    with torch.inference_mode():
        tokens = [model(tokenizer(text, return_tensors="pt").input_ids).last_hidden_state[0] for text in texts]
    return torch.nn.functional.normalize(torch.stack([pool(one) for one in tokens])).numpy()


def meaning(vectors):
    return vectors[:, :384] / np.linalg.norm(vectors[:, :384], axis=1, keepdims=True)


def test_the_second_half_of_a_vector_holds_the_words_in_any_order_also_from_a_folder(fit, text, published):
    texts = ["the dog bit the postman", "the postman bit the dog", "the cat bit the postman"]
    vectors = text.vectors(texts)
    np.testing.assert_allclose(vectors[0, 384:], vectors[1, 384:], atol=1e-6)
    assert np.linalg.norm(vectors[0, 384:] - vectors[2, 384:]) > 0.1
    np.testing.assert_array_equal(fit("text", encoder=str(published)).vectors(texts), vectors)


def test_our_graph_agrees_with_transformers(text, published):
    texts = [*TEXTS, "Ünïcode, déjà vu and 123", "word " * 70]
    expected = by_transformers(published, texts, lambda tokens: tokens.mean(0))
    assert (meaning(text.vectors(texts)) * expected).sum(axis=1).min() > 0.99


def test_a_vector_is_exactly_the_same_in_any_batch(text, rng):
    words = " ".join(TEXTS).split()
    texts = [" ".join(rng.choice(words, rng.integers(1, 9))) for _ in range(100)] + ["word " * 600]
    np.testing.assert_array_equal(np.concatenate([text.vectors([one]) for one in texts]), text.vectors(texts))


def test_a_text_with_no_tokens_has_a_vector(text):
    assert np.linalg.norm(text.vectors(["\x00\u200b"])) == pytest.approx(1)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [(" \n", "empty"), (None, "not None"), (b"bytes", "string"), ("\ud800", "Unicode"), ("x" * 200_001, "200,000")],
    ids=["blank", "none", "bytes", "surrogate", "long"],
)
def test_bad_texts(refusal, bad, reason):
    assert reason in refusal("text", "fine", bad)


def test_other_languages_choose_the_model_that_matches_meaning_across_them(fit):
    cards = ["Meine Karte ist noch nicht angekommen", "Mi tarjeta aún no ha llegado", "我的卡还没到"]
    rain = ["Wird es morgen in Lissabon regnen?", "¿Lloverá mañana en Lisboa?", "明天里斯本会下雨吗？"]
    fitted = fit("text", cards + rain, ["card"] * 3 + ["rain"] * 3)
    assert "multilingual" in fitted.encoder.describe()["text"]
    similarity = fitted.vectors(cards + rain) @ fitted.vectors([TEXTS[0], TEXTS[2]]).T
    assert similarity.argmax(axis=1).tolist() == [0, 0, 0, 1, 1, 1]
    assert similarity.max(axis=1).min() > 0.85


def test_a_model_that_has_only_onnx_files(fit, text):
    exported = fit("text", encoder="Xenova/all-MiniLM-L6-v2").vectors(TEXTS)
    assert (exported * meaning(text.vectors(TEXTS))).sum(axis=1).min() > 0.997


@pytest.fixture(scope="module")
def tiny(published, tmp_path_factory):
    """A folder with a small model of another architecture."""
    from transformers import AutoModel, AutoTokenizer, DistilBertConfig

    folder = tmp_path_factory.mktemp("tiny")
    AutoModel.from_config(DistilBertConfig(dim=16, n_layers=1, n_heads=2, hidden_dim=16)).save_pretrained(folder)
    AutoTokenizer.from_pretrained(published).save_pretrained(folder)
    return folder


def with_settings(model, folder, files):
    shutil.copytree(model, folder)
    for name, settings in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(settings))
    return folder


def modules(*kinds):
    return [{"path": f"{n}_{kind}", "type": f"sentence_transformers.models.{kind}"} for n, kind in enumerate(kinds, 1)]


@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        ({"pooling_mode_cls_token": True}, lambda tokens: tokens[0]),
        ({"pooling_mode": "max"}, lambda tokens: tokens.max(0).values),
        ({"pooling_mode": "weightedmean"}, lambda tokens: sum((n + 1) * one for n, one in enumerate(tokens))),
        ({"pooling_mode": ["lasttoken", "mean"]}, lambda tokens: tokens.new([*tokens[-1], *tokens.mean(0)])),
    ],
)
def test_a_folder_is_pooled_as_it_says(fit, tiny, tmp_path, monkeypatch, settings, pool):
    folder = with_settings(tiny, tmp_path / "model", {"1_Pooling/config.json": settings})
    monkeypatch.chdir(tmp_path)
    assert encoder_name("text", "model") == str(folder.resolve())
    expected = by_transformers(folder, TEXTS, pool)
    np.testing.assert_allclose(fit("text", encoder="model").vectors(TEXTS), expected, atol=1e-5)


def test_a_prompt_and_a_dense_layer_are_applied(fit, tiny, tmp_path, rng):
    files = {
        "modules.json": modules("Pooling", "Dense"),
        "config_sentence_transformers.json": {"prompts": {"topic": "the topic: "}, "default_prompt_name": "topic"},
        "1_Pooling/config.json": {"pooling_mode": "mean", "include_prompt": False},
        "2_Dense/config.json": {"activation_function": "torch.nn.modules.activation.Tanh"},
    }
    folder, matrix = with_settings(tiny, tmp_path / "model", files), rng.standard_normal((4, 16), np.float32)
    safetensors.numpy.save_file({"linear.weight": matrix}, folder / "2_Dense/model.safetensors")
    prompted = [f"the topic: {text}" for text in TEXTS]
    expected = by_transformers(folder, prompted, lambda tokens: (tokens.new(matrix) @ tokens[4:].mean(0)).tanh())
    np.testing.assert_allclose(fit("text", encoder=str(folder)).vectors(TEXTS), expected, atol=1e-5)


def test_e5_gets_the_prompt_that_its_card_asks_for(fit, tiny, tmp_path):
    folder = with_settings(tiny, tmp_path / "e5-small-v2", {})
    expected = by_transformers(folder, [f"query: {text}" for text in TEXTS], lambda tokens: tokens.mean(0))
    np.testing.assert_allclose(fit("text", encoder=str(folder)).vectors(TEXTS), expected, atol=1e-5)


@pytest.mark.parametrize(("kind", "reason"), [("LSTM", "module LSTM"), ("Pooling", "no 1_Pooling/config.json")])
def test_a_model_that_cannot_be_followed_is_refused_by_name(fit, tiny, tmp_path, kind, reason):
    folder = with_settings(tiny, tmp_path / "odd", {"modules.json": modules(kind)})
    with pytest.raises(OpenWorldError, match=rf"odd.*{reason}"):
        fit("text", encoder=str(folder)).vectors(TEXTS)


def test_a_world_refuses_other_files_until_it_is_refitted(tiny, tmp_path):
    folder = with_settings(tiny, tmp_path / "model", {})
    with World.create(tmp_path / "world", kind="text", encoder=str(folder)) as world:
        world.teach(TEXTS, ["card", "card", "rain"])
    weights = safetensors.numpy.load_file(tiny / "model.safetensors")
    safetensors.numpy.save_file({name: -one for name, one in weights.items()}, folder / "model.safetensors")
    with World.open(tmp_path / "world") as world:
        with pytest.raises(OpenWorldError, match="not those that made"):
            world.recognize(["Where is my card?"])
        world.refit(encoder=str(folder))
        assert world.recognize([TEXTS[2].upper()]).labels == ["rain"]


def test_an_incomplete_cache_is_not_accepted(text, published, absent_hub, tmp_path, monkeypatch):
    text.vectors(TEXTS)
    repository = published.parents[1]
    shutil.copytree(repository, tmp_path / repository.name, copy_function=os.symlink, ignore=lambda *_: ["1_Pooling"])
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    assert "cannot download" in embed_in_a_new_process(DEFAULT, absent_hub[0])


def test_a_folder_without_a_usable_model_says_what_is_wrong(published, tmp_path):
    with pytest.raises(OpenWorldError, match=r"no config\.json, no model\.safetensors"):
        create_encoder("text", str(tmp_path), None)
    for name in ("config.json", "tokenizer.json"):
        (tmp_path / name).symlink_to(published / name)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(OpenWorldError, match="download it again"):
        create_encoder("text", str(tmp_path), None).encode([b"hello"])
    with pytest.raises(OpenWorldError, match=r"no preprocessor_config\.json"):
        create_encoder("image", str(tmp_path), None).encode([])


def test_a_cached_model_loads_without_the_network_or_telemetry(text, absent_hub):
    text.vectors(TEXTS)
    hub, requests = absent_hub
    assert embed_in_a_new_process(DEFAULT, hub) == "(1, 768) 1\n"
    assert requests == []


def test_a_model_that_cannot_be_downloaded_points_to_a_folder(absent_hub):
    (message,) = embed_in_a_new_process("nobody/nothing", absent_hub[0]).splitlines()
    assert "cannot download the model 'nobody/nothing'" in message
    assert "--local-dir FOLDER" in message
