"""From the first upload to the downloads, in the browser alone."""

import csv
import io
import zipfile

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from benchmarks.browser import settled
from benchmarks.processes import Server, wait_until
from openworld import World
from tests.ui.person import download, press, told, turn_to, upload

COLUMNS = ["age", "width", "depth", "colour", "Category"]


def table(file, *parts, encoding="utf-8", spoilt=None):
    rng = np.random.default_rng(len(file.name))
    rows = [[*rng.normal((0, at, 0)), "écru", label] for label, at, count in parts for _ in range(count)]
    if spoilt:
        rows[spoilt - 2][1] = "1e999"
    with file.open("w", newline="", encoding=encoding) as opened:
        csv.writer(opened).writerows([COLUMNS, *rows])
    return file


def test_a_newcomer_fails_once_and_then_goes_from_a_file_to_a_named_group(visit, database, tmp_path):
    folder, examples = tmp_path / "world", [("small", 0, 40), ("large", 20, 40)]
    with Server(folder, ui=True, database=database) as server:
        tab = visit(server.url)
        upload(tab, table(tmp_path / "spoilt.csv", *examples, spoilt=61))
        press(tab, "Create the world")
        told(tab, "spoilt.csv, line 61", "bad")
        expect(tab.locator("h1")).to_contain_text("Welcome")
        assert not World.exists(folder)

        upload(tab, table(tmp_path / "examples.csv", *examples))
        press(tab, "Create the world")
        told(tab, "Learned 2 classes from 80 examples")

        upload(tab, table(tmp_path / "stream.csv", ("", 0, 60), ("", 300, 40), encoding="cp1252", spoilt=9))
        tab.get_by_text("How to read it", exact=True).click()
        tab.get_by_role("radiogroup").get_by_text("cp1252").click()
        press(tab, "Add to the stream")
        told(tab, "1 bad. The first bad one is stream.csv, line 9", "mixed")

        head, *rows = csv.reader(download(tab, "Labels, CSV").read_text("utf-8-sig").splitlines())
        assert ([name for name in head if name in COLUMNS], len(rows)) == (COLUMNS, 80)

        turn_to(tab, "Inbox")
        expect(tab.locator(".rows th.unusual").first).to_have_text("width")
        settled(tab).get_by_placeholder("Name a new class").fill("huge")
        tab.keyboard.press("Enter")
        told(tab, "Learned 'huge'")

        turn_to(tab, "Settings")
        tab.get_by_role("combobox", name="depth").select_option("ignore")
        press(tab, "Apply")
        expect(tab.get_by_text("The change is in force.")).to_be_visible()
    with World.open(folder) as world:
        assert (world.database, world.columns()["depth"]) == (database, "ignore")
        assert world.recognize([{"age": 0, "width": 300, "depth": 9999, "colour": "écru"}]).labels == ["huge"]


def photos(file, shades, damaged=None):
    rng = np.random.default_rng(len(file.name))
    with zipfile.ZipFile(file, "w") as archive:
        for name in (f"{folder}/{number}.png" for folder in shades for number in range(12)):
            pixels = rng.integers(0, 50, (12, 12), np.uint8) + shades[name.partition("/")[0]]
            Image.fromarray(pixels).save(photo := io.BytesIO(), "png")
            archive.writestr(name, photo.getvalue()[: 60 if name == damaged else None])
    return file


def test_photos_come_and_go_as_zips_and_can_be_inspected(visit, tmp_path):
    shades = {"good": 0, "light": 200}
    with Server(tmp_path / "world", ui=True) as server:
        tab = visit(server.url)
        for name, damaged in (("spoilt.zip", "light/7.png"), ("examples.zip", None)):
            upload(tab, photos(tmp_path / name, shades, damaged))
            settled(tab).get_by_role("radio", name="deep-svdd").check()
            press(tab, "Create the world")
            told(tab, *([damaged, "bad"] if damaged else ["Learned 2 classes"]))

        upload(tab, photos(tmp_path / "monday.zip", {"monday": 100}))
        expect(tab.locator(".st-key-card_import .primary")).to_have_text("Add to the stream")
        with zipfile.ZipFile(download(tab, "Labels, ZIP")) as archive:
            assert {"labels/good/0.png", "labels/light/7.png"} <= set(archive.namelist())

        turn_to(tab, "Settings")
        tab.get_by_role("radio", name="inspection").check()
        press(tab, "Apply")
        expect(tab.get_by_text("The change is in force.")).to_be_visible()
        turn_to(tab, "Try and import")
        tab.locator(".st-key-card_trial input[type=file]").set_input_files(tmp_path / "monday.zip")
        expect(tab.locator(".inspected img")).to_have_count(3)  # the photo, its heatmap and a good part


def test_a_log_is_usual_and_a_new_message_is_shown_as_its_template(visit, tmp_path):
    lines = [f"Jan  5 10:{n // 60:02}:{n % 60:02} web sshd[{n}]: Accepted key from 10.0.0.{n}" for n in range(200)]
    (tmp_path / "app.log").write_text("\n".join(lines))
    with Server(tmp_path / "world", ui=True) as server:
        tab = visit(server.url)
        upload(tab, tmp_path / "app.log")
        press(tab, "Create the world")
        told(tab, "Learned 1 class")
        with World.open(tmp_path / "world") as world:
            new = [f"Jan  6 09:00:0{n} web kernel: <b>disk</b> {n} has failed after {n}7 tries" for n in range(6)]
            world.ingest(new, times=[1_700_000_000 + 600 * n for n in range(6)])
            turn_to(tab, "Inbox")
            expect(tab.locator(".opened h2")).to_contain_text("has failed after")
            expect(tab.locator(".opened h2 mark").first).to_be_visible()
            expect(tab.locator(".opened")).to_contain_text("6 lines over time")
            press(tab, "Dismiss as usual")
            wait_until(lambda: world.recognize(new[:1]).labels == ["usual"])


def test_a_file_is_taught_as_one_class_and_another_gives_feedback_by_id(stage, visit, tmp_path):
    stage.new_class("Hazel")
    np.save(tmp_path / "more.npy", stage.vectors(stage.new_place(), 12))
    tab = visit(stage.url, "/import")
    upload(tab, tmp_path / "more.npy")
    tab.get_by_placeholder("Or their one class").fill("hazel")
    press(tab, "Teach as examples")
    press(tab, "Use the existing class")
    told(tab, "12 examples of 1 class")
    assert (stage.world.classes()["Hazel"], stage.world.history()[0].by) == (42, "Ada")

    known = {item: name for place, name in enumerate(("Apple", "Birch")) for item in stage.ingest(place, 30)}
    (tmp_path / "known.csv").write_text("id,label\n" + "".join(f"{item},{name}\n" for item, name in known.items()))
    upload(tab, tmp_path / "known.csv")
    press(tab, "Label stored items by id")
    told(tab, "60 items")
    turn_to(tab, "Stream")
    accuracy = stage.world.accuracy()
    expect(tab.locator(".figure").first).to_contain_text(f"from {accuracy.checked} checks")
    expect(tab.locator(".st-key-card_automation .chosen")).to_contain_text("95% or more")
    stage.world.undo()
