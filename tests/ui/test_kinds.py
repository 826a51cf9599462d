"""Worlds of other kinds than the shared one. Tables are in test_pages.py, and images in test_demo.py."""

import sqlite3
from contextlib import closing

import numpy as np
from playwright.sync_api import expect

from benchmarks.browser import settled
from benchmarks.processes import Server
from openworld import World

# The images point at this server itself, so a page that did render them would fetch nothing from elsewhere.
MARKUP = '**b** :red[r] $x$ ![i](/bait.png) <img src="/bait.png" onerror="throw 1"> </form></script> &amp; "q"'


def turn_to(tab, title):
    tab.get_by_role("link", name=title).click()
    expect(tab.locator("h1")).to_have_text(title)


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
                expect(tab.get_by_text(one).first).to_be_visible()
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


def test_signals_drift_and_a_damaged_world(visit, tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "world"

    def tones(*pitches):
        return np.sin(np.reshape(pitches, (-1, 1)) * np.arange(256)) + 0.1 * rng.normal(size=(len(pitches), 256))

    with World.create(folder, kind="signal") as world:
        world.teach(tones(*[0.3] * 60, *[0.6] * 60), ["low"] * 60 + ["high"] * 60)
        world.ingest(tones(*[0.3, 0.6] * 300))
        for _ in range(30):  # a loose cable: every window gets louder by its own amount, in its own bands
            noise = np.fft.irfft(rng.normal(size=(50, 129)) * np.exp(rng.normal(size=(50, 129))))
            world.ingest(tones(*[0.3, 0.6] * 25) + noise)
            if drifts := [alert for alert in world.alerts() if alert.kind == "drift"]:
                break
    [drift, *_] = drifts
    with Server(folder, ui=True) as server:
        tab = visit(server.url, f"/?group={drift.group_id}" if drift.group_id else f"/?alert={drift.id}")
        header = tab.locator(".opened > header")
        expect(header).to_contain_text(drift.message)
        expect(header.locator(".badge")).to_have_text("Drift")
        expect(tab.locator(".bar .primary")).to_contain_text("Add to")
        expect(tab.locator(".picked .tile").first.locator("svg.wave, svg.spectrum")).to_have_count(2)

        with closing(sqlite3.connect(next(folder.glob("*.db")), timeout=60)) as database, database:
            database.execute("update items set content = x'00' where position = (select max(position) from items)")
        turn_to(tab, "Stream")
        expect(tab.locator(".empty")).to_contain_text("This could not be shown")
        assert "Traceback" not in tab.content()
        assert "Traceback" in server.log.read_text()


def test_a_stale_or_mistyped_address_still_shows_a_page(stage, visit):
    tab = visit(stage.url, "/?group=no-such")
    expect(tab.locator(".notice")).to_contain_text("no longer open")
    tab.goto("/stream?before=99999999999999999999999&period=x&show=y")
    expect(tab.locator(".listing tbody tr")).to_have_count(25)
