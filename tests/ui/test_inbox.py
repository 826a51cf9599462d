from playwright.sync_api import expect

from benchmarks.browser import settled
from tests.ui.person import press, told

NAME = "Name a new class"


def open_group(visit, stage, group, **options):
    tab = visit(stage.url, f"/?group={group.id}", **options)
    expect(tab.locator(f"[data-draft=group-{group.id}]")).to_be_visible()
    return tab


def shown(tab, state=""):
    return set(tab.locator(f".picked input{state}").evaluate_all("boxes => boxes.map(box => box.ariaLabel)"))


def name_it(tab, name):
    settled(tab).get_by_placeholder(NAME).fill(name)
    tab.keyboard.press("Enter")


def test_197_of_200_items_are_one_action_and_one_undo(stage, visit):
    _, group = stage.new_group(400)
    tab, events = open_group(visit, stage, group), len(stage.world.history(limit=1000))
    boxes = tab.locator(".picked input")
    expect(boxes).to_have_count(200)
    boxes.nth(1).click()
    boxes.nth(3).click(modifiers=["Shift"])
    ticked = shown(tab, ":checked")
    tab.get_by_placeholder(NAME).fill("bulk")
    tab.locator(".bar button", has_text="Label 197 items").dblclick()

    told(tab, "Learned 'bulk' from 197 items; ")
    told(tab, "earlier unknowns now recognised")
    assert stage.examples("bulk") == ticked
    assert len(stage.world.history(limit=1000)) == events + 1

    settled(tab).locator(".notice button", has_text="Undo").click()
    told(tab, "Undid")
    expect(tab.locator(f"[data-draft=group-{group.id}]")).to_be_visible()
    assert shown(tab, ":checked") == ticked
    assert "bulk" not in stage.world.classes()
    stage.world.label(group.item_ids, "bulk")


def test_new_items_and_reloads_keep_the_ticks_and_the_name(stage, visit):
    place, group = stage.new_group(30)
    tab = open_group(visit, stage, group)
    tab.locator(".picked input").first.uncheck()
    misfits, seen = shown(tab, ":not(:checked)"), shown(tab)
    tab.get_by_placeholder(NAME).press_sequentially("half")

    stage.ingest(place, 20)
    expect(tab.locator(".entries")).to_contain_text("new items")
    tab.keyboard.type("-typ")
    assert (shown(tab), shown(tab, ":not(:checked)")) == (seen, misfits)

    tab.reload()
    expect(tab.get_by_placeholder(NAME)).to_have_value("half-typ")
    assert shown(tab, ":not(:checked)") == misfits

    ticked = shown(tab, ":checked")
    unseen = stage.ingest(place, 20)
    expect(tab.locator(".entries")).to_contain_text("new items")
    name_it(tab, "half-typed")
    told(tab, "Learned 'half-typed'")
    assert stage.examples("half-typed") == ticked
    assert ticked.isdisjoint(unseen)


def test_new_items_do_not_join_a_few_that_were_picked_by_hand(stage, visit):
    place, group = stage.new_group(30)
    tab = open_group(visit, stage, group)
    tab.get_by_role("button", name="none").click()
    tab.locator(".picked input").first.check()
    picked, seen = shown(tab, ":checked"), shown(tab)
    stage.ingest(place, 20)
    tab.get_by_role("button", name="new items").click()
    assert shown(settled(tab)) > seen
    assert shown(tab, ":checked") == picked


def test_the_second_of_two_people_is_told(stage, visit):
    _, group = stage.new_group(30)
    first, second = (open_group(visit, stage, group, person=person) for person in ("Ada", "Grace"))
    name_it(first, "first come")
    told(first, "Learned")
    name_it(second, "too late")
    told(second, "Ada has already labelled", "bad")
    assert "too late" not in stage.world.classes()


def test_a_name_that_differs_only_in_case_offers_the_class(stage, visit):
    stage.new_class("Willow")
    _, group = stage.new_group(30)
    tab = open_group(visit, stage, group)
    ticked = shown(tab)
    name_it(tab, " wILLOW ")
    expect(tab.get_by_role("button", name="Use the existing class")).to_be_focused()
    settled(tab).keyboard.press("Enter")
    told(tab, "to 'Willow'")
    assert ticked <= stage.examples("Willow")
    assert "wILLOW" not in stage.world.classes()


def test_a_dismissed_group_goes_and_the_history_brings_it_back(stage, visit):
    _, group = stage.new_group(30)
    tab = open_group(visit, stage, group)
    press(tab, "none")
    press(tab, "Dismiss")
    told(tab, "No item is ticked", "bad")
    press(tab, "all")
    press(tab, "Dismiss")
    told(tab, "Dismissed")
    assert group.id not in [one.id for one in stage.world.groups()]

    dismissal = stage.world.history()[0]
    stage.new_class("Later")
    tab.get_by_role("link", name="History").click()
    row = settled(tab).locator(f"tr[data-key='{dismissal.id}']")
    expect(row).to_contain_text("Ada")
    row.get_by_text("Undo").click()
    expect(row).to_contain_text("Undone")
    assert group.id in [one.id for one in stage.world.groups()]
    assert "Later" in stage.world.classes()
    press(tab, "Redo", ".listing")
    expect(tab.locator(".listing tbody tr").first.get_by_role("button")).to_have_text("Undo")
    assert group.id not in [one.id for one in stage.world.groups()]


def test_a_colleagues_labels_neither_swap_the_card_nor_close_it_unexplained(stage, visit):
    _, group = stage.new_group(30)
    tab = open_group(visit, stage, group)
    tab.get_by_placeholder(NAME).fill("half")
    stage.world.label(group.item_ids[:2], "Apple", by="Grace")
    expect(tab.locator(".entry.open .badge")).to_have_text("Drift")
    other = open_group(visit, stage, group, person="Grace")
    press(other, "These are still Apple")
    told(other, "to 'Apple'")
    expect(tab.locator(".gone")).to_contain_text("'Apple'")
    expect(tab.get_by_placeholder(NAME)).to_have_value("half")
    for _ in range(2):
        stage.world.undo()
