import csv
import json
import re

import numpy as np
from playwright.sync_api import expect

from benchmarks.browser import settled
from benchmarks.processes import Server
from openworld import World


def press(tab, text, within=".ow"):
    settled(tab).locator(within).get_by_role("button", name=text, exact=True).first.click()


def answer(tab, text):
    settled(tab).locator("dialog input").fill(text)
    tab.keyboard.press("Enter")


def test_rename_merge_forget_and_fix_a_suspect(stage, visit):
    stage.new_class("Elm")
    stage.new_class("Fir")
    [mistake] = stage.world.teach(stage.vectors(0, 1), ["Elm"])
    tab, notice = visit(stage.url, "/classes?name=Elm"), ".notice.good"

    press(tab, "Move there", f"li[data-key='{mistake}']")
    expect(tab.locator(notice)).to_contain_text("to 'Apple'")
    changed = stage.world.items(status="example", label="Elm", limit=1)[0]
    press(tab, "Change", ".tile")
    answer(tab, "Fir")
    expect(tab.locator(notice)).to_contain_text("to 'Fir'")
    assert stage.world.item(changed.id).label == "Fir"
    press(tab, "Rename")
    answer(tab, "Oak")
    expect(tab.locator(notice)).to_contain_text("Renamed")
    press(tab, "Merge")
    answer(tab, "Fir")
    expect(tab.locator(notice)).to_contain_text("Merged")
    assert stage.world.item(mistake).label == "Apple"
    assert [stage.world.classes().get(name) for name in ("Elm", "Oak", "Fir")] == [None, None, 60]

    press(tab, "Forget")
    press(tab, "Forget", "dialog")
    expect(tab.locator(notice)).to_contain_text("Forgot 'Fir'")
    assert "Fir" not in stage.world.classes()


def test_a_choice_that_someone_else_has_overtaken_changes_nothing(stage, visit):
    stage.new_class("Alder")
    [example] = stage.world.items(status="example", label="Alder", limit=1)
    tab = visit(stage.url, "/classes?name=Alder")
    press(tab, "Change", ".tile")
    settled(tab)
    stage.world.label([example.id], "Birch", by="Grace")
    answer(tab, "Cedar")
    expect(tab.locator("[role=status] .bad")).to_contain_text("Grace has just changed the label")
    stage.world.undo()

    press(tab, "Change", ".tile")
    settled(tab)
    stage.world.rename("Alder", "Aspen")
    press(tab, "Alder", "dialog")
    expect(tab.locator("[role=status] .bad")).to_contain_text("has just been renamed")
    assert "Alder" not in stage.world.classes()


def test_the_stream_finds_and_corrects_a_verdict_and_explains_bad_items(stage, visit):
    stage.world.ingest(stage.vectors(0, 1), ids=["needle"])
    [reason] = stage.world.ingest([[1.0, 2.0]]).errors.values()
    tab = visit(stage.url, "/stream")
    expect(tab.locator("svg.marks")).to_have_count(3)
    with stage.streaming(0):
        tab.get_by_placeholder("Search by id or content").fill("needle")
        tab.keyboard.press("Enter")
        expect(tab.locator(".listing tbody tr")).to_have_count(1)
        press(tab, "Change")
        answer(tab, "Birch")
        expect(tab.locator(".listing")).to_contain_text("labelled by Ada")
        expect(tab.locator(".figures")).to_contain_text(re.compile(r"[1-9]\d* a minute"))
    assert stage.world.item("needle").label == "Birch"
    stage.world.undo()

    tab.get_by_placeholder("Search by id or content").clear()
    press(tab, "Search")
    press(tab, "Bad")
    expect(tab.locator(".listing")).to_contain_text(reason)


def test_a_region_of_the_map_labels_its_unknowns_and_spares_its_examples(stage, visit):
    stage.new_group(30)
    examples = stage.world.classes()
    tab = visit(stage.url, "/map")
    expect(tab.locator(".marks path").nth(50)).to_be_attached()
    box = tab.locator("svg.marks").bounding_box()
    tab.mouse.move(box["x"] + 10, box["y"] + 10)
    tab.mouse.down()
    tab.mouse.move(box["x"] + box["width"] - 10, box["y"] + box["height"] - 10, steps=2)
    tab.mouse.up()
    expect(tab.locator(".picked")).to_be_visible()

    tab.reload()
    press(tab, "none")
    tab.locator(".picked input").first.check()
    ticked = tab.locator(".picked input").first.get_attribute("aria-label")
    tab.get_by_placeholder("Name a new class").fill("from the map")
    tab.keyboard.press("Enter")
    expect(tab.locator("[role=status] .notice")).to_contain_text("Learned 'from the map'")
    assert stage.examples("from the map") == {ticked}
    assert stage.world.classes() == examples | {"from the map": 1}
    stage.world.undo()


def test_try_an_item_set_the_rate_and_download(stage, visit):
    tab = visit(stage.url, "/import")
    tab.locator("textarea").fill("1 2 three")
    press(tab, "Try it")
    expect(tab.locator("[role=status] .bad")).to_contain_text("cannot be read")
    tab.locator("textarea").fill(" ".join(map(str, stage.vectors(1, 200).mean(axis=0))))
    press(tab, "Try it")
    expect(tab.locator(".tried h2")).to_have_text("Recognised as Birch")

    tab.get_by_role("link", name="Settings").click()
    tab.get_by_role("slider").press("ArrowRight")
    expect(tab.get_by_text("of recent items would be unknown")).to_be_visible()
    assert stage.world.false_alarm_rate == 0.05
    press(tab, "Set to 7.5%")
    expect(tab.locator(".notice.good")).to_be_visible()
    assert stage.world.false_alarm_rate == 0.075
    press(tab, "Undo", ".notice")
    expect(tab.locator(".notice.good")).to_contain_text("Undid")
    assert stage.world.false_alarm_rate == 0.05

    tab.get_by_role("link", name="Try and import").click()
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Labels, JSON Lines").click()
    rows = [json.loads(line) for line in download.value.path().read_text().splitlines()]
    assert len(rows) == sum(stage.world.classes().values())


def test_a_file_without_labels_is_taught_as_one_class(stage, visit, tmp_path):
    np.save(tmp_path / "more.npy", stage.vectors(stage.new_place(), 12))
    tab = visit(stage.url, "/import")
    tab.locator(".st-key-card_import input[type=file]").set_input_files(tmp_path / "more.npy")
    tab.get_by_placeholder("Or their one class").fill("Hazel")
    press(tab, "Teach as examples")
    expect(tab.locator("[role=status] .notice")).to_contain_text("12 examples of 1 class")
    assert stage.world.classes()["Hazel"] == 12
    assert stage.world.history()[0].by == "Ada"


def test_a_newcomer_goes_from_a_file_to_a_named_group(visit, tmp_path):
    with Server(tmp_path / "world", ui=True) as server:
        tab = visit(server.url)
        (tmp_path / "empty.csv").touch()
        tab.locator("input[type=file]").set_input_files(tmp_path / "empty.csv")
        expect(tab.locator(".empty")).to_contain_text("is empty")

        rng = np.random.default_rng(0)
        rows = {"examples": [("small", 0, 40), ("large", 20, 40)], "stream": [("", 0, 60), ("", 300, 40)]}
        encodings = {"examples": "utf-8", "stream": "cp1252"}
        for name, parts in rows.items():
            with (tmp_path / f"{name}.csv").open("w", newline="", encoding=encodings[name]) as file:
                cells = [[*rng.normal((0, at, 0)), "écru", label] for label, at, count in parts for _ in range(count)]
                csv.writer(file).writerows([["age", "width", "depth", "colour", "label"], *cells])
        tab.locator("input[type=file]").set_input_files(tmp_path / "examples.csv")
        press(tab, "Create the world")
        expect(tab.locator("[role=status] .notice")).to_contain_text("Learned 2 classes from 80 examples")

        tab.locator(".st-key-card_import input[type=file]").set_input_files(tmp_path / "stream.csv")
        press(tab, "Add to the stream")
        expect(tab.locator("[role=status] .bad")).to_contain_text("Choose its encoding")
        tab.get_by_text("How to read it", exact=True).click()
        tab.get_by_role("radiogroup").get_by_text("cp1252").click()
        tab.get_by_role("combobox", name="Column with the classes").wait_for()
        press(tab, "Add to the stream")
        expect(tab.locator("[role=status] .notice")).to_contain_text("Read 100 items")
        tab.get_by_role("link", name="Inbox").click()
        expect(tab.locator(".rows th.unusual").first).to_have_text("width")
        settled(tab).get_by_placeholder("Name a new class").fill("huge")
        tab.keyboard.press("Enter")
        expect(tab.locator("[role=status] .notice")).to_contain_text("Learned 'huge'")
    with World.open(tmp_path / "world") as world:
        assert world.recognize([{"age": 0, "width": 300, "depth": 0, "colour": "écru"}]).labels == ["huge"]
