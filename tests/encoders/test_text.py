import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import snapshot_download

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
    texts = [*TEXTS, "Ünïcode, emoji 🙂 and 数字 123", "word " * 200]
    expected = by_transformers(published, texts, lambda tokens: tokens.mean(0))
    assert (meaning(text.vectors(texts)) * expected).sum(axis=1).min() > 0.997


def test_a_vector_is_exactly_the_same_in_any_batch(text, rng):
    words = " ".join(TEXTS).split()
    texts = [" ".join(rng.choice(words, rng.integers(1, 9))) for _ in range(100)] + ["word " * 600]
    np.testing.assert_array_equal(np.concatenate([text.vectors([one]) for one in texts]), text.vectors(texts))


def test_the_end_of_a_long_text_counts(text):
    opening = "Thank you for reading this message from our office. " * 60
    card, rain = text.vectors([opening + f"{TEXTS[0]}. " * 60, opening + f"{TEXTS[2]} " * 60])
    about_card, about_rain = text.vectors([TEXTS[1], "the weather forecast for Portugal"])
    assert card @ about_card > rain @ about_card + 0.1
    assert rain @ about_rain > card @ about_rain + 0.1


def test_a_text_with_no_tokens_has_a_vector(text):
    assert np.linalg.norm(text.vectors(["\x00\u200b"])) == pytest.approx(1)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [(" \n", "empty"), (None, "not None"), (b"bytes", "string"), ("\ud800", "Unicode"), ("x" * 200_001, "200,000")],
    ids=["blank", "none", "bytes", "surrogate", "long"],
)
def test_bad_texts(refusal, bad, reason):
    assert reason in refusal("text", "fine", bad)


def test_the_multilingual_model_matches_meaning_across_languages(fit):
    fitted = fit("text", encoder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    cards = ["Meine Karte ist noch nicht angekommen", "Mi tarjeta aún no ha llegado", "我的卡还没到"]
    rain = ["Wird es morgen in Lissabon regnen?", "¿Lloverá mañana en Lisboa?", "明天里斯本会下雨吗？"]
    similarity = fitted.vectors(cards + rain) @ fitted.vectors([TEXTS[0], TEXTS[2]]).T
    assert similarity.argmax(axis=1).tolist() == [0, 0, 0, 1, 1, 1]
    assert similarity.max(axis=1).min() > 0.85


def test_a_model_that_has_only_onnx_files(fit, text):
    exported = fit("text", encoder="Xenova/all-MiniLM-L6-v2").vectors(TEXTS)
    assert (exported * meaning(text.vectors(TEXTS))).sum(axis=1).min() > 0.997


def test_another_architecture_in_a_folder_with_its_own_pooling(fit, published, tmp_path, monkeypatch):
    from transformers import AutoModel, AutoTokenizer, DistilBertConfig

    folder = tmp_path / "model"
    AutoModel.from_config(DistilBertConfig(dim=16, n_layers=1, n_heads=2, hidden_dim=16)).save_pretrained(folder)
    AutoTokenizer.from_pretrained(published).save_pretrained(folder)
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    monkeypatch.chdir(tmp_path)
    assert encoder_name("text", "model") == str(folder.resolve())
    expected = by_transformers(folder, TEXTS, lambda tokens: tokens[0])
    np.testing.assert_allclose(fit("text", encoder="model").vectors(TEXTS), expected, atol=1e-5)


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
