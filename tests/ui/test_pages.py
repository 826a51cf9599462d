import json
import re

from playwright.sync_api import expect

from benchmarks.browser import settled
from tests.ui.person import answer, download, press, told, turn_to


def test_rename_merge_forget_and_fix_a_suspect(stage, visit):
    stage.new_class("Elm")
    stage.new_class("Fir")
    mistake, oddity = (stage.world.teach(stage.vectors(place, 1), ["Elm"])[0] for place in (0, 1))
    tab = visit(stage.url, "/classes?name=Elm")

    press(tab, "Move there", f"li[data-key='{mistake}']")
    told(tab, "to 'Apple'")
    press(tab, "It is right", f"li[data-key='{oddity}']")
    expect(tab.get_by_text("Suspect labels")).to_have_count(0)
    assert stage.world.item(oddity).label == "Elm"
    changed = stage.world.items(status="example", label="Elm", limit=1)[0]
    press(tab, "Change", ".tile")
    answer(tab, "Fir")
    told(tab, "to 'Fir'")
    assert stage.world.item(changed.id).label == "Fir"
    press(tab, "Rename")
    answer(tab, "Birch")
    expect(tab.locator("dialog .reason")).to_contain_text("'Birch'")
    expect(tab.locator("dialog input")).to_have_value("Birch")
    answer(tab, name := "👨‍👩‍👧 می‌روم")
    told(tab, f"'{name}'")
    press(tab, "Merge")
    answer(tab, "Fir")
    told(tab, "Merged")
    assert stage.world.item(mistake).label == "Apple"
    assert [stage.world.classes().get(one) for one in ("Elm", name, "Fir")] == [None, None, 61]

    press(tab, "Forget")
    press(tab, "Forget", "dialog")
    told(tab, "Forgot 'Fir'")
    assert "Fir" not in stage.world.classes()


def test_a_choice_that_someone_else_has_overtaken_changes_nothing(stage, visit):
    stage.new_class("Alder")
    [example] = stage.world.items(status="example", label="Alder", limit=1)
    tab = visit(stage.url, "/classes?name=Alder")
    press(tab, "Change", ".tile")
    settled(tab)
    stage.world.label([example.id], "Birch", by="Grace")
    answer(tab, "Cedar")
    expect(tab.locator("dialog .reason")).to_contain_text("Grace has just changed the label")
    tab.keyboard.press("Escape")
    stage.world.undo()

    press(tab, "Change", ".tile")
    settled(tab)
    stage.world.rename("Alder", "Aspen")
    press(tab, "Alder", "dialog")
    expect(tab.locator("dialog .reason")).to_contain_text("has just been renamed")
    assert "Alder" not in stage.world.classes()


def test_the_stream_finds_and_corrects_a_verdict_and_explains_bad_items(stage, visit):
    stage.world.ingest(stage.vectors(0, 1), ids=["needle"])
    [reason] = stage.world.ingest([[1.0, 2.0]]).errors.values()
    tab = visit(stage.url, "/stream")
    expect(tab.locator("svg.marks")).to_have_count(3)
    with stage.streaming(0):
        tab.get_by_placeholder("Search by id or content").fill("needle ")
        tab.keyboard.press("Enter")
        expect(tab.locator(".listing tbody tr")).to_have_count(1)
        expect(tab.locator(".listing .id")).to_have_text("needle")
        press(tab, "Change")
        answer(tab, "Birch")
        told(tab, "Added 1 item")
        press(tab, "Change")
        answer(tab, "Birch")
        told(tab, "already")
        expect(tab.locator(".listing")).to_contain_text("labelled by Ada")
        expect(tab.locator(".figures")).to_contain_text(re.compile(r"[1-9]\d* a minute"))
    assert stage.world.item("needle").label == "Birch"
    stage.world.undo()

    tab.get_by_placeholder("Search by id or content").clear()
    press(tab, "Search")
    settled(tab).get_by_role("combobox", name="Class").select_option("Cedar")
    expect(tab.locator(".verdict > .chip")).to_have_text(["Cedar"] * 25)
    tab.go_back()
    expect(tab.get_by_role("combobox", name="Class")).to_have_value("")
    press(tab, "Bad")
    expect(tab.locator(".listing")).to_contain_text(reason)


def test_a_region_of_the_map_labels_its_unknowns_and_spares_its_examples(stage, visit):
    stage.new_group(30)
    tab = visit(stage.url, "/map")
    expect(tab.locator(".marks path").nth(50)).to_be_attached()
    box = tab.locator("svg.marks").bounding_box()
    tab.mouse.move(box["x"] + 10, box["y"] + 10)
    tab.mouse.down()
    tab.mouse.move(box["x"] + box["width"] - 10, box["y"] + box["height"] - 10, steps=2)
    tab.mouse.up()
    expect(tab.locator(".picked")).to_be_visible()

    selected = tab.locator(".picked .id").all_inner_texts()
    stage.new_class("A colleague's")
    examples = stage.world.classes()
    tab.get_by_test_id("stMainMenu").get_by_role("button").click()
    tab.get_by_text("Dark").click()
    expect(tab.locator(".mark-text text").first).to_have_css("fill", "rgb(233, 235, 239)")
    tab.reload()
    expect(tab.locator(".picked .id")).to_have_text(selected)
    press(tab, "none")
    tab.locator(".picked input").first.check()
    ticked = tab.locator(".picked input").first.get_attribute("aria-label")
    tab.get_by_placeholder("Name a new class").fill("from the map")
    tab.keyboard.press("Enter")
    told(tab, "Learned 'from the map'")
    assert stage.examples("from the map") == {ticked}
    assert stage.world.classes() == examples | {"from the map": 1}
    stage.world.undo()
    tab.goto("/history")
    expect(tab.locator(".stApp")).to_have_css("color-scheme", "dark")


def test_try_an_item_set_the_rate_and_download(stage, visit):
    tab = visit(stage.url, "/import")
    tab.locator("textarea").fill("1 2 three")
    press(tab, "Try it")
    told(tab, "three", "bad")
    tab.locator("textarea").fill(" ".join(map(str, stage.vectors(1, 200).mean(axis=0))).replace(".", ","))
    press(tab, "Try it")
    expect(tab.locator(".tried h2")).to_have_text(re.compile(r"Recognised as Birch [\d.]+% sure"))

    turn_to(tab, "Settings")
    tab.get_by_role("slider").press("ArrowRight")
    expect(tab.get_by_text("of recent items would be unknown")).to_be_visible()
    assert stage.world.false_alarm_rate == 0.05
    press(tab, "Set to 7.5%")
    expect(tab.locator(".notice.good")).to_be_visible()
    assert stage.world.false_alarm_rate == 0.075
    press(tab, "Undo", ".notice")
    told(tab, "Undid")
    assert stage.world.false_alarm_rate == 0.05

    turn_to(tab, "Try and import")
    rows = [json.loads(line) for line in download(tab, "Labels, JSON Lines").read_text().splitlines()]
    assert len(rows) == sum(stage.world.classes().values())
