import socket
import socketserver
import threading
from contextlib import suppress
from select import select
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from benchmarks.browser import settled
from benchmarks.processes import Server, wait_until
from tests.ui.person import told


def asked(tab):
    return settled(tab).locator(".question").get_attribute("data-key")


def suggestion(tab, key):
    return tab.locator(f"[data-hotkey='{key}'] bdi").inner_text()


def test_twenty_items_by_keyboard_under_a_live_stream(stage, visit):
    stage.scatter(40)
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
    stage.scatter(5)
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
    stage.scatter(5)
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
    expect(tab.locator("[role=status] .notice")).to_contain_text(
        "Grace has already labelled" if first_fails else "Added 1 item"
    )
    labels = [item.label for item in stage.world.items(ids=[first, second])]
    assert labels == [first_name, None if first_fails else second_name]
    for _ in filter(None, labels):
        stage.world.undo()


def test_a_reload_keeps_the_question_and_a_half_typed_name(stage, visit):
    stage.scatter(5)
    tab = visit(stage.url, "/review")
    item = asked(tab)
    tab.keyboard.type("nhalf")
    stage.new_group(30)
    tab.reload()
    assert asked(tab) == item
    expect(tab.get_by_placeholder("Another or a new class")).to_have_value("half")


def test_two_people_and_a_second_tab_never_meet_and_each_undoes_only_their_own(any_stage, visit):
    world = any_stage.world
    any_stage.scatter(30)
    world.label(any_stage.ingest(0, 1), "Apple", by="Ada")
    ada, grace = (visit(any_stage.url, "/review", person) for person in ("Ada", "Grace"))
    again = ada.context.new_page()
    again.goto("/review")
    tabs, before = (ada, grace, again), world.history()[0]
    expect(ada.locator(".why")).to_contain_text("Your answer")
    settled(ada).keyboard.press("u")
    told(ada, "no answer to undo", "mixed")
    assert world.history()[0] == before

    rounds = []
    for _ in range(3):
        rounds.append([asked(tab) for tab in tabs])
        for tab in tabs:
            tab.keyboard.press("1")
    following = asked(ada)
    settled(grace), settled(again)
    items = world.items(ids=[item for one in rounds for item in one])
    assert [item.labelled_by for item in items] == ["Ada", "Grace", "Ada"] * 3

    ada.keyboard.press("s")
    assert asked(ada) != following
    ada.keyboard.press("u")
    assert asked(ada) == following
    assert [(event.kind, event.undone) for event in world.history()[:2]] == [("undo", False), ("skip", True)]
    ada.keyboard.press("u")
    assert asked(ada) == rounds[-1][0]
    assert [item.labelled_by for item in world.items(ids=rounds[-1])] == [None, "Grace", "Ada"]
    any_stage.undo_answers(before.id)


def test_a_name_typed_ahead_or_without_its_key_fires_no_shortcut(stage, visit):
    stage.scatter(10)
    tab, field = visit(stage.url, "/review"), ".question input[name=name]"
    first, before = asked(tab), stage.world.history()[0].id
    tab.keyboard.type("sumac")
    expect(tab.locator(field)).to_have_value("sumac")
    with stage.stalled():
        tab.keyboard.type("\nnspruce 2")
    assert asked(tab) != first
    expect(tab.locator(field)).to_have_value("spruce 2")
    assert (stage.world.history()[0].id, stage.world.item(first).label) == (before + 1, "sumac")
    stage.world.undo()


class Cable(socketserver.ThreadingTCPServer):
    """Lies between the browser and the server. It can swallow what goes to either, and be cut."""

    daemon_threads = True

    def __init__(self, url):
        self.target, self.deaf, self.whole = urlsplit(url).port, set(), True
        super().__init__(("127.0.0.1", 0), self.relay)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def relay(self, browser, *_):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            ends = {browser: ("server", server), server: ("browser", browser)}
            while self.whole:
                for side in select(list(ends), [], [], 0.05)[0]:
                    name, other = ends[side]
                    if not (data := side.recv(2**16)):
                        return
                    if name not in self.deaf:
                        other.sendall(data)

    def mend(self):
        self.deaf, self.whole = set(), True

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def test_an_answer_is_saved_once_wherever_the_connection_drops(any_stage, visit):
    world, start = any_stage.world, any_stage.world.history()[0].id
    any_stage.scatter(10)
    with Cable(any_stage.url) as cable:
        tab = visit(cable.url, "/review")
        offline = tab.locator(".notice.offline")
        for lost in ("the connection", "the answer", "the reply"):
            item, name, before = asked(tab), suggestion(tab, 1), world.history()[0].id
            if lost == "the connection":
                cable.whole = False
                expect(offline).to_be_visible()
            cable.deaf = {"browser" if lost == "the reply" else "server"}
            tab.keyboard.press("1")
            if lost == "the reply":
                wait_until(lambda item=item: world.item(item).label)
            cable.whole = False
            expect(offline).to_be_visible()
            cable.mend()
            assert asked(tab) != item
            told(tab, "Added 1 item")
            assert (world.item(item).label, world.history()[0].id) == (name, before + 1)

        with Server(world.path, ui=True) as restarted:  # it has never heard of this tab
            item = asked(tab)
            cable.whole, cable.target = False, urlsplit(restarted.url).port
            expect(offline).to_be_visible()
            tab.keyboard.press("1")
            cable.mend()
            expect(tab.locator(".notice.lost")).to_be_visible()
            assert asked(tab)
            assert world.item(item).label is None
    any_stage.undo_answers(start)
