import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import snapshot_download
from PIL import Image
from sklearn.datasets import load_digits, load_sample_images
from sklearn.metrics import roc_auc_score

from openworld import World
from openworld.encoders import codec_for

CODEC = codec_for("image")
TEMPLE, FLOWER = load_sample_images().images
SMALL = np.ascontiguousarray(TEMPLE[::20, ::20])


def file_of(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def stored(item):
    packed = CODEC.pack([item])
    assert packed.errors == {}
    return CODEC.unpack(packed.contents[0])


def png_claiming(width, height):
    data = file_of(Image.new("L", (1, 1)))
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize("pixels", [SMALL, SMALL[:, :, 0], TEMPLE])
def test_an_image_is_the_same_however_it_comes(tmp_path, pixels):
    image, path = Image.fromarray(pixels), tmp_path / "image.png"
    image.save(path)
    packed = CODEC.pack([pixels, pixels.tolist(), image, path, str(path), path.read_bytes()])
    assert packed.errors == {}
    assert len(set(packed.contents)) == 1
    assert image.size == pixels.shape[1::-1]


def test_a_small_image_is_kept_exactly_and_a_photo_compactly():
    np.testing.assert_array_equal(stored(SMALL), SMALL)
    photo = Image.fromarray(TEMPLE).resize((2000, 1500))
    assert len(CODEC.pack([photo]).contents[0]) < 100_000
    assert stored(photo).shape == (384, 512, 3)


def test_exif_rotation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned a quarter clockwise
    np.testing.assert_array_equal(stored(file_of(Image.fromarray(np.rot90(SMALL)), exif=exif)), SMALL)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_are_scaled_and_not_clipped(format):
    deep = SMALL[:, :, 0].astype(np.uint16) * 257
    np.testing.assert_array_equal(stored(file_of(Image.fromarray(deep), format)), SMALL[:, :, 0])
    np.testing.assert_array_equal(stored(deep), SMALL[:, :, 0])


@pytest.mark.parametrize(("lowest", "gain"), [(0, 16), (1000, 1), (29_000, 3), (65_000, 2)])
def test_sixteen_bits_of_a_narrow_range_keep_their_content(lowest, gain):
    frame = lowest + gain * TEMPLE[::8, ::8, 0].astype(np.uint16)
    frame[0, :2] = 0, 65_535  # stuck pixels
    for item in (frame, file_of(Image.fromarray(frame), "TIFF")):
        assert len(np.unique(stored(item))) > 150
        assert np.corrcoef(stored(item)[1:].ravel(), frame[1:].ravel())[0, 1] > 0.999


def test_a_heic_photo_is_read_upright():
    pixels = stored(Path(__file__).with_name("red_above_blue.heic"))  # held on its side, as phones do
    assert pixels.shape == (64, 32, 3)
    np.testing.assert_allclose(pixels[[8, 56], 16], [[200, 30, 30], [30, 30, 200]], atol=12)


def test_what_is_transparent_becomes_white():
    assert stored(np.array([[[9, 9, 9, 0], [9, 9, 9, 255]]], np.uint8)).tolist() == [[[255] * 3, [9] * 3]]
    assert stored(Image.new("LA", (1, 1), (9, 0))).tolist() == [[255]]
    assert stored(file_of(Image.new("P", (1, 1)), transparency=0)).tolist() == [[[255] * 3]]


@pytest.mark.parametrize("mode", ["1", "P", "CMYK", "YCbCr"])
def test_other_modes_are_read(mode):
    assert stored(Image.fromarray(SMALL).convert(mode)).mean() == pytest.approx(SMALL.mean(), abs=5)


def test_bad_images(refusal, tmp_path):
    for bad, reason in [
        (b"not an image", "damaged"),
        (file_of(Image.fromarray(TEMPLE), "JPEG")[:5000], "truncated"),
        (tmp_path / "absent.png", "No such file"),
        (png_claiming(12_000, 12_000), "limit is 120,000,000 pixels"),
        (png_claiming(100_000, 100_000), "limit of 120,000,000 pixels"),
        (SMALL / 255, "uint8"),
        ([[1, 2], [3]], "one length"),
        ([[300]], "0 to 255"),
        (np.zeros((0, 5), np.uint8), "empty"),
        (np.zeros((3, 8, 8), np.uint8), "shape"),
        (None, "not None"),
    ]:
        assert reason in refusal("image", SMALL, bad)


def test_photos_of_any_size_and_mode_are_known_by_their_subject(fit):
    fitted = fit("image")
    other_view = Image.fromarray(TEMPLE[40:, 60:]).convert("L").resize((200, 150))
    assert fitted.distance(TEMPLE, other_view) < 0.7 * fitted.distance(TEMPLE, FLOWER)


def test_our_graph_agrees_with_transformers(fit):
    import torch
    from transformers import AutoModel

    pixels = np.ascontiguousarray(FLOWER[100:324:4, 200:424:4])
    scaled = np.asarray(Image.fromarray(pixels).resize((168, 168), Image.Resampling.BICUBIC)) / 255
    inputs = torch.tensor((scaled - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float().permute(2, 0, 1)
    folder = snapshot_download("facebook/dinov2-small", allow_patterns=["*.json", "model.safetensors"])
    with torch.inference_mode():
        expected = AutoModel.from_pretrained(folder)(inputs[None]).pooler_output[0].numpy()
    assert fit("image").vectors([pixels])[0] @ expected / np.linalg.norm(expected) > 0.995


@pytest.mark.parametrize("architecture", ["vit", "resnet"])
def test_another_architecture_in_a_folder(fit, tmp_path, architecture):
    import torch
    from transformers import AutoModel, ResNetConfig, ViTConfig

    torch.manual_seed(0)
    config = {
        "vit": ViTConfig(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=32),
        "resnet": ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1]),
    }[architecture]
    AutoModel.from_config(config).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text('{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}')
    fitted = fit("image", encoder=str(tmp_path))
    assert fitted.vectors([SMALL]).shape == (1, 16)
    assert fitted.distance(SMALL, FLOWER) > fitted.distance(SMALL, TEMPLE)


def test_a_model_without_a_class_token_is_pooled_as_its_publisher_does(fit, tmp_path):
    import torch
    from transformers import SwinConfig, SwinModel

    model = SwinModel(SwinConfig(image_size=32, embed_dim=8, depths=[1, 1], num_heads=[1, 2], window_size=4)).eval()
    model.save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text('{"image_mean": [0, 0, 0], "image_std": [1, 1, 1]}')
    pixels = np.ascontiguousarray(TEMPLE[:320:10, :320:10])
    with torch.inference_mode():
        expected = model(torch.tensor(pixels / 255).float().permute(2, 0, 1)[None]).pooler_output[0].numpy()
    ours = fit("image", encoder=str(tmp_path)).vectors([pixels])[0]
    np.testing.assert_allclose(ours, expected / np.linalg.norm(expected), atol=1e-5)


def test_the_pixel_encoder_takes_mixed_sizes_and_forgives_a_shift(fit):
    fitted = fit("image", [TEMPLE, FLOWER, SMALL, SMALL[:, :, 0], SMALL[:1, :1]], encoder="deep-svdd")
    assert fitted.distance(TEMPLE, TEMPLE[15:, 15:]) < fitted.distance(TEMPLE, FLOWER) / 2


def test_one_digit_taught_tells_the_others_apart(tmp_path):
    digits = load_digits()
    images = (digits.images * 15).astype(np.uint8)
    with World.create(tmp_path / "world", kind="image", encoder="deep-svdd") as world:
        taught = images[:1000][digits.target[:1000] == 3]
        world.teach(taught, ["3"] * len(taught))
        assert roc_auc_score(digits.target[1000:] != 3, world.recognize(images[1000:]).novelty) > 0.9
