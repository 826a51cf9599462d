import pytest
from playwright.sync_api import expect

from benchmarks.browser import settled


def asked(tab):
    return settled(tab).locator(".question").get_attribute("data-key")


def suggestion(tab, key):
    return tab.locator(f"[data-hotkey='{key}'] bdi").inner_text()


def scatter(stage, number):
    """Items between the known classes, which stay doubtful however many of them are labelled."""
    stage.world.ingest(stage.vectors(0, number) * 8 - stage.vectors(0, number) * 7.7)


def test_twenty_items_by_keyboard_under_a_live_stream(stage, visit):
    scatter(stage, 40)
    tab, said = visit(stage.url, "/review"), {}
    with stage.streaming(stage.new_place()):
        for turn in range(20):
            item = asked(tab)
            if turn % 7 == 3:  # every shortcut is in this name
                said[item] = f"sun 1 2 us {turn}"
                tab.keyboard.type(f"n{said[item]}\n")
            else:
                said[item] = suggestion(tab, 1 + turn % 3)
                tab.keyboard.press(str(1 + turn % 3))
    expect(settled(tab).locator(".heading")).to_contain_text("20 answers")
    assert {item.id: item.label for item in stage.world.items(ids=list(said))} == said
    events = stage.world.history(limit=20)
    assert {(event.kind, event.item_count, event.by) for event in events} == {("label", 1, "Ada")}
    for event in events:
        stage.world.undo(event.id)


def test_a_double_or_held_key_labels_one_item(stage, visit):
    scatter(stage, 5)
    tab = visit(stage.url, "/review")
    item, before = asked(tab), stage.world.history()[0].id
    # The second press comes at the worst moment: just as the next question appears.
    tab.evaluate(
        """() => {
            const press = () => document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "1", bubbles: true}));
            const watcher = new MutationObserver(() => (watcher.disconnect(), press()));
            watcher.observe(document.querySelector(".question").parentElement, {childList: true});
        }"""
    )
    tab.keyboard.down("1")
    assert asked(tab) != item
    tab.keyboard.down("1")  # still held
    tab.keyboard.up("1")
    settled(tab)
    assert stage.world.history()[0].id == before + 1
    assert stage.world.item(item).labelled_by == "Ada"
    stage.world.undo()


@pytest.mark.parametrize("first_fails", [False, True])
def test_an_answer_given_while_the_last_is_being_saved(stage, visit, first_fails):
    """It waits its turn and lands on its own item, unless that would hide the failure of the one before."""
    scatter(stage, 5)
    tab = visit(stage.url, "/review")
    first, first_name = asked(tab), suggestion(tab, 1)
    if first_fails:
        stage.world.label([first], first_name := "Cedar", by="Grace")
    with stage.stalled():
        tab.keyboard.press("1")
        expect(tab.locator(".question")).not_to_have_attribute("data-key", first)
        second, second_name = tab.locator(".question").get_attribute("data-key"), suggestion(tab, 2)
        tab.wait_for_selector("body[data-seen=true]", state="attached")
        tab.keyboard.press("2")
    assert (asked(tab) == second) == first_fails
    expect(tab.locator(".notice")).to_contain_text("Grace has already labelled" if first_fails else "Added 1 item")
    labels = [item.label for item in stage.world.items(ids=[first, second])]
    assert labels == [first_name, None if first_fails else second_name]
    for _ in filter(None, labels):
        stage.world.undo()


def test_a_reload_keeps_the_question_and_a_half_typed_name(stage, visit):
    scatter(stage, 5)
    tab = visit(stage.url, "/review")
    item = asked(tab)
    tab.keyboard.type("nhalf")
    stage.new_group(30)
    tab.reload()
    assert asked(tab) == item
    expect(tab.get_by_placeholder("Another or a new class")).to_have_value("half")


def test_two_people_get_different_questions_and_each_undoes_only_their_own(stage, visit):
    scatter(stage, 10)
    ada, grace = (visit(stage.url, "/review", person) for person in ("Ada", "Grace"))
    first, second = asked(ada), asked(grace)
    assert first != second
    ada.keyboard.press("1")
    settled(ada)
    grace.keyboard.press("1")
    settled(grace)
    ada.keyboard.press("u")
    assert asked(ada) == first
    assert [item.labelled_by for item in stage.world.items(ids=[first, second])] == [None, "Grace"]

    ada.keyboard.press("s")
    assert asked(ada) != first
    assert first not in [question.item_id for question in stage.world.questions(100)]
    ada.keyboard.press("u")
    assert asked(ada) == first
    stage.world.undo(by="Grace", only_own=True)
