"""Worlds of other kinds than the shared one. Tables, photos and logs are in test_files.py."""

import sqlite3
from contextlib import closing

import numpy as np
from playwright.sync_api import expect

from benchmarks.browser import settled
from benchmarks.processes import Server
from openworld import World
from tests.ui.person import told, turn_to

# The images point at this server itself, so a page that did render them would fetch nothing from elsewhere.
MARKUP = '**b** :red[r] $x$ ![i](/bait.png) <img src="/bait.png" onerror="throw 1"> </form></script> &amp; "q"'


def test_markup_in_items_classes_and_names_shows_as_typed(visit, tmp_path):
    text, known, new = (f"{start} {MARKUP}" for start in ("My parrot has flown away", "known", "new"))
    with World.create(tmp_path / "world", kind="text") as world:
        world.teach([f"Please refund my {n} euros" for n in range(25)], [known] * 25, by=MARKUP)
        parrots = [text, *(f"My parrot has flown away {n} times {MARKUP}" for n in range(25))]
        world.ingest(parrots, ids=[f"{n} {MARKUP}" for n in range(26)], metadata=[{MARKUP: MARKUP}] * 26)
        world.ingest([f"Please refund my {n} euros" for n in range(10)] + [[MARKUP]])
    with Server(tmp_path / "world", ui=True) as server:
        tab, requests = visit(server.url, color_scheme="dark"), []

        def check(*texts):
            for one in texts:
                expect(tab.get_by_text(one).filter(visible=True).first).to_be_visible()
            assert tab.locator("img[src*=bait], .katex").count() == 0

        tab.on("request", lambda request: requests.append(request.url))
        check(MARKUP, known)
        turn_to(tab, "Review")
        check(MARKUP, known)
        turn_to(tab, "Inbox")
        settled(tab).get_by_placeholder("Name a new class").fill(new)
        tab.keyboard.press("Enter")
        check(f"Learned '{new}'")
        turn_to(tab, "Classes")
        check(known, new)
        turn_to(tab, "Stream")
        check(known, new)
        turn_to(tab, "Map")
        tab.locator(".marks .mark-symbol path").first.hover(force=True)
        check(f"Example of {known}")
        turn_to(tab, "History")
        check(new)
        turn_to(tab, "Try and import")
        tab.locator("textarea").fill(text)
        tab.get_by_role("button", name="Try it").click()
        check(new)
    assert not [url for url in requests if "bait" in url]


def test_drift_is_not_offered_as_a_new_class(visit, tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "world"
    centres, classes = 3 * rng.normal(size=(4, 16)), np.arange(200) % 4
    with World.create(folder, kind="vector") as world:
        world.teach(centres[classes] + rng.normal(size=(200, 16)), classes)
        for noise in [1] * 3 + [1.6] * 12:  # a third of the items scatter in every direction
            world.ingest(centres[classes] + rng.normal(size=(200, 16)) * rng.choice([1, 1, noise], size=(200, 1)))
            if drifts := [alert for alert in world.alerts() if alert.kind == "drift"]:
                break
    [drift, *_] = drifts
    with Server(folder, ui=True) as server:
        tab = visit(server.url, f"/?group={drift.group_id}" if drift.group_id else f"/?alert={drift.id}")
        header = tab.locator(".opened > header")
        expect(header.locator(".badge")).to_have_text("Drift")
        tab.get_by_role("button", name="Dismiss").click()
        settled(tab).get_by_text("Closed lately").click()
        expect(tab.locator(".closed")).to_contain_text("It was dismissed.")
        expect(tab.get_by_role("button", name="Undo")).to_be_visible()


def test_signals_are_drawn_and_a_damaged_one_shows_no_traceback(visit, tmp_path):
    folder = tmp_path / "world"
    with World.create(folder, kind="signal") as world:
        world.ingest(np.sin(np.outer([0.3, 0.6], np.arange(256))))
    with Server(folder, ui=True) as server:
        tab = visit(server.url, "/stream")
        expect(tab.locator(".listing svg:is(.wave, .spectrum)")).to_have_count(4)
        with closing(sqlite3.connect(next(folder.glob("*.db")), timeout=60)) as database, database:
            database.execute("update items set content = x'00' where position = (select max(position) from items)")
        expect(tab.locator(".empty")).to_contain_text("This could not be shown")
        assert "Traceback" not in tab.content()
        assert "Traceback" in server.log.read_text()


def test_a_stale_or_mistyped_address_still_shows_a_page(stage, visit):
    tab = visit(stage.url, "/?group=no-such")
    told(tab, "no longer open", "mixed")
    tab.goto("/stream?before=99999999999999999999999&period=x&show=y")
    expect(tab.locator(".listing tbody tr")).to_have_count(25)
