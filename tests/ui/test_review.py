from playwright.sync_api import expect

from benchmarks.browser import settled


def asked(tab):
    return settled(tab).locator(".question").get_attribute("data-item")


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
    expect(tab.locator(".heading")).to_contain_text("20 answers")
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
            watcher.observe(document.querySelector(".question"), {attributeFilter: ["data-item"]});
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


def test_two_people_on_one_question_and_each_undoes_only_their_own(stage, visit):
    scatter(stage, 5)
    ada, grace = (visit(stage.url, "/review", person) for person in ("Ada", "Grace"))
    first, name = asked(ada), suggestion(ada, 1)
    assert asked(grace) == first
    ada.keyboard.press("1")
    settled(ada)
    grace.keyboard.press("2")
    expect(grace.locator(".notice.bad")).to_contain_text("Ada has already labelled")
    assert stage.world.item(first).label == name

    second = asked(grace)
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
