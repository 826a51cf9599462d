import io
import shutil
import wave

import numpy as np
import pytest
import soundfile
from PIL import Image

from openworld import World
from openworld.errors import BadItem, OpenWorldError
from openworld.readers import (
    Layout,
    Source,
    create_world,
    infer_layout,
    ingest_file,
    is_labelled,
    read_records,
    teach_file,
)

RAMP = np.arange(100, dtype=np.int16)


def wav(samples, rate=8000):
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((samples[0].size, 2, rate, 0, "NONE", ""))
        sound.writeframes(samples.astype("<i2").tobytes())
    return file.getvalue()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.fixture
def photos(tmp_path):
    for name, shade in (("007", 20), ("light", 220)):
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number in range(3):
            Image.new("L", (16, 16), shade + number).save(tmp_path / "photos" / name / f"{number}.PNG")
    for clutter in ("README.txt", "007/Thumbs.db", "007/._0.png"):
        (tmp_path / "photos" / clutter).write_text("not data")
    return tmp_path / "photos"


@pytest.mark.parametrize("zipped", [False, True])
def test_subfolders_are_classes(photos, tmp_path, zipped):
    path = shutil.make_archive(tmp_path / "upload", "zip", tmp_path, "photos") if zipped else photos
    with create_world(tmp_path / "world", Source.from_path(path), encoder="deep-svdd") as world:
        assert (world.kind, world.classes()) == ("image", {"007": 3, "light": 3})
        files = {item.metadata["file"] for item in world.items(status="example", label="007")}
        assert files == {"007/0.PNG", "007/1.PNG", "007/2.PNG"}


def test_a_corrupt_image_is_one_bad_item(photos, tmp_path):
    with create_world(tmp_path / "world", Source.from_path(photos), encoder="deep-svdd") as world:
        (photos / "007" / "0.PNG").write_bytes(b"\x89PNG cut short")
        (receipt,) = ingest_file(world, Source.from_path(photos))
        assert list(receipt.errors) == [0]
        assert receipt.closest[1:] == ["007"] * 2 + ["light"] * 3
        assert world.item(receipt.ids[0]).metadata["file"] == "007/0.PNG"


def test_a_text_file_in_a_folder_is_one_item(tmp_path):
    (tmp_path / "spam").mkdir()
    (tmp_path / "spam" / "1.txt").write_text("Dear friend,\n\nyou have won.\n")
    source = Source.from_path(tmp_path)
    (record,) = read_records(source, infer_layout(source))
    assert (record.item, record.label) == ("Dear friend,\n\nyou have won.", "spam")


STEREO = np.stack([RAMP, -RAMP], axis=1)


@pytest.mark.parametrize(
    ("name", "data", "scale"),
    [
        ("a.wav", wav(STEREO), 2**15),
        ("tall.npy", npy(STEREO), 1),
        ("wide.npy", npy(STEREO.T), 1),
        ("a.csv", "time,x,y\n" + "".join(f"{i / 8},{i},{-i}\n" for i in RAMP), 1),
    ],
    ids=["wav", "tall", "wide", "csv"],
)
@pytest.mark.parametrize(("hop", "starts"), [(None, [0, 32, 64]), (20, [0, 20, 40, 60]), (50, [0, 50])])
def test_a_recording_is_cut_into_windows(read, name, data, scale, hop, starts):
    records = read(name, data, kind="signal", window=32, hop=hop)
    assert [record.metadata["start"] for record in records] == starts
    np.testing.assert_array_equal([r.item * scale for r in records], [STEREO[at : at + 32] for at in starts])


def test_windows_run_on_across_the_blocks_of_a_long_recording(read):
    samples = np.arange(200_000, dtype=np.float32)
    records = read("a.npy", npy(samples), window=1000)
    np.testing.assert_array_equal([record.item for record in records], samples.reshape(-1, 1000))


def test_no_window_spans_two_labels_and_a_bad_sample_spoils_one(read):
    rows = [f"{'?' if i == 9 else i},{'calm' if i < 20 else 'rough'}\n" for i in range(36)]
    records = read("a.csv", "x,label\n" + "".join(rows), kind="signal", window=8)
    assert [(record.label, record.metadata["start"]) for record in records] == [
        ("calm", 0),
        ("calm", 8),
        ("rough", 20),
        ("rough", 28),
    ]
    assert [isinstance(record.item, BadItem) for record in records] == [False, True, False, False]


def test_rows_that_are_windows_already_stay_whole(read):
    windows = np.arange(96.0).reshape(3, 32)
    for window in (None, 32):
        records = read("a.npy", npy(windows), kind="signal", window=window)
        np.testing.assert_array_equal([record.item for record in records], windows)


def test_a_recording_shorter_than_a_window_is_a_bad_item(read):
    (record,) = read("a.wav", wav(RAMP))
    assert "100 samples" in record.item.reason


def test_a_world_remembers_its_window_and_sample_rate(tmp_path):
    hum = 9000 * np.sin(np.arange(2000) / 3)
    taught = Source.from_bytes("hum.wav", wav(hum))
    with create_world(tmp_path / "world", taught, Layout(window=64, class_name="normal")) as world:
        assert world.classes() == {"normal": 31}
        (receipt,) = ingest_file(world, Source.from_bytes("later.wav", wav(hum[:200])))
        assert (receipt.closest, receipt.errors) == (["normal"] * 3, {})
        with pytest.raises(OpenWorldError, match=r"44100 Hz.*8000 Hz"):
            list(ingest_file(world, Source.from_bytes("fast.wav", wav(hum, 44100))))


@pytest.mark.parametrize(
    ("files", "labels"),
    [
        ("train/cat/1.png train/dog/1.png Test/cat/1.png val/dog/1.png", ["cat", "cat", "dog", "dog"]),
        ("train/1.png car/1.png mask/1.png", ["car", "mask", "train"]),
        ("train/1.png test/1.png", [None, None]),
        ("cat/train/1.png cat/test/1.png dog/day1/1.png", ["cat", "cat", "dog"]),
        ("nut/train/good/1.png nut/test/crack/1.png nut/ground_truth/crack/1_mask.png", ["crack", "good"]),
        ("crack/1.jpg crack/1.png good/1.png good/1_mask.png good/2.HEIC good/a.pdf", ["crack", "good", "good"]),
        ("Data/Images/Normal/1.JPG Data/Images/Anomaly/1.JPG Data/Masks/Anomaly/1.png", ["Anomaly", "Normal"]),
        ("MT_Crack/Imgs/1.jpg MT_Crack/Imgs/1.png MT_Free/Imgs/2.jpg", ["MT_Crack", "MT_Free"]),
        ("images/train/cat/1.png images/test/dog/1.png", ["dog", "cat"]),
        ("ok/1.png ko/1.png ko/1_GT.png gt/ko/1.bmp", ["ko", "ok"]),
        ("cat/1.jpg cat/1.png cat/2.png", ["cat", "cat", "cat"]),
    ],
)
def test_a_data_sets_layout_gives_its_classes_and_the_rest_is_counted(tmp_path, files, labels):
    for name in files.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"x")
    source = Source.from_path(tmp_path)
    assert [record.label for record in read_records(source, Layout(kind="image"))] == labels
    assert sum(int(note.split()[2]) for note in source.notes.values()) == len(files.split()) - len(labels)


@pytest.mark.parametrize(
    ("files", "encoder"),
    [
        ("train/good/1.png test/good/1.png test/crack/1.png", "inspection"),
        ("ok/1.png ko/1.png ko/1_mask.png", "inspection"),
        ("train/good/1.png train/bad/1.png", None),
        ("cat/1.png cat/1_mask.png", None),
    ],
)
def test_an_inspection_set_calls_for_its_encoder(tmp_path, files, encoder):
    for name in files.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"x")
    infer_layout(source := Source.from_path(tmp_path))
    assert source.encoder == encoder


@pytest.mark.parametrize(("name", "encoder"), [("monday", None), ("Good", "inspection")])
def test_a_zip_of_one_folder_has_no_class_unless_it_holds_good_parts(photos, tmp_path, name, encoder):
    (photos / "light").rename(photos / name)
    source = Source.from_path(shutil.make_archive(tmp_path / "upload", "zip", photos, name))
    assert (is_labelled(source, infer_layout(source)), source.encoder) == (bool(encoder), encoder)


def test_a_world_that_began_empty_takes_its_first_rate_and_reads_gsm(tmp_path):
    hum = 9000 * np.sin(np.arange(6400) / 3)
    soundfile.write(tmp_path / "call.wav", hum / 2**15, 8000, "GSM610")
    with World.create(tmp_path / "world", kind="signal") as world:
        assert teach_file(
            world, Source.from_path(tmp_path / "call.wav"), Layout("signal", class_name="hum")
        ).classes == {"hum": 6}
        with pytest.raises(OpenWorldError, match=r"16000 Hz.*8000 Hz"):
            list(ingest_file(world, Source.from_bytes("fast.wav", wav(hum, 16000))))


def test_a_photo_moved_to_another_folder_is_a_correction(photos, tmp_path):
    with create_world(tmp_path / "world", Source.from_path(photos), encoder="deep-svdd") as world:
        before, moved = world.classes(), min((photos / "light").glob("[!.]*.*"))
        (photos / "grey").mkdir()
        moved.rename(photos / "grey" / moved.name)
        assert "Corrected: 1 example" in str(teach_file(world, Source.from_path(photos)))
        assert world.classes() == before | {"light": before["light"] - 1, "grey": 1}
        shutil.copy(photos / "grey" / moved.name, moved)
        teach_file(world, Source.from_path(photos))
        assert world.classes() == before | {"grey": 1}
