"""How quickly the UI answers in a real Chromium, on a large world under a live stream, and whether its memory is flat.

python -m benchmarks.ui [--items N] [--classes N] [--soak SECONDS] [--world FOLDER]
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.browser import chromium, new_tab, repeating, settled
from benchmarks.processes import Server
from openworld import World

WIDTH = 64
EXAMPLES = 40  # per class
NEW_CLASSES = 5  # in the stream only, so that the inbox has groups
NEW_SHARE = 0.02
BATCH = 10_000
HISTORY_DAYS = 30
STREAM_TICK = 0.2  # seconds between the live stream's requests
ROUNDS = 3
PRESSES = 20
ANSWERS = {
    "Number key to next question": {},
    "Number key to label saved and learned": {"until_saved": True},
    "Enter on a new class's name to next question": {"typed": True},
}
# Each page, and the part of it that is drawn last.
PAGES = {
    "Review": ".question",
    "Classes": ".classes",
    "Stream": "body:has(.st-key-card_share .marks) .listing .line",
    "Map": ".st-key-card_map .mark-symbol path",
    "History": ".listing .summary",
    "Try and import": "[data-testid=stDownloadButton]",
    "Inbox": "body:has(.entries) .picked",
}
# Timed inside the page, from a real click or key press to the end of the frame that shows its result.
STOPWATCH = """([event, selector]) => {
    window.stopwatch = new Promise((resolve) => addEventListener(event, ({timeStamp}) => {
        const stop = () => resolve(performance.now() - timeStamp);
        const look = () => document.querySelector(selector) ? setTimeout(stop) : requestAnimationFrame(look);
        requestAnimationFrame(look);
    }, {once: true, capture: true}));
}"""


class Blobs:
    """Gaussian classes. The last few are never taught."""

    def __init__(self, classes):
        self.classes = classes
        self.centres = np.random.default_rng(0).normal(size=(classes + NEW_CLASSES, WIDTH))
        self.rng = np.random.default_rng(1)

    def of(self, classes):
        return (self.centres[classes] + 0.5 * self.rng.normal(size=(len(classes), WIDTH))).astype(np.float32)

    def traffic(self, count):
        new = self.classes + self.rng.integers(NEW_CLASSES, size=count)
        return self.of(np.where(self.rng.random(count) < NEW_SHARE, new, self.rng.integers(self.classes, size=count)))


def build(folder, blobs, items):
    with World.create(folder, kind="vector") as world:
        classes = np.repeat(np.arange(blobs.classes), EXAMPLES)
        world.teach(blobs.of(classes), [f"class {number}" for number in classes])
        times = np.linspace(time.time() - HISTORY_DAYS * 86_400, time.time(), items)
        for start in range(0, items, BATCH):
            some = times[start : start + BATCH].tolist()
            world.ingest(blobs.traffic(len(some)), times=some)
        world.alerts()


def live_stream(server, blobs, rate):
    count = max(1, round(rate * STREAM_TICK))
    return repeating(lambda: server.post("/items", items=blobs.traffic(count).tolist()), STREAM_TICK)


def timed(tab, event, selector, cause):
    tab.evaluate(STOPWATCH, [event, selector])
    cause()
    tab.wait_for_selector(selector, state="attached")  # unlike the stopwatch, this gives up
    return tab.evaluate("window.stopwatch")


def turn_to(tab, page):
    return timed(tab, "click", PAGES[page], settled(tab).get_by_role("link", name=page).click)


def answer(tab, *, typed=False, until_saved=False):
    item = settled(tab).locator(".question").get_attribute("data-key")
    if typed:
        tab.keyboard.type(f"nclass {item}")
    outcome = f".question:not([data-key='{item}'])" + (" + template" if until_saved else "")
    return timed(tab, "keydown", outcome, lambda: tab.keyboard.press("Enter" if typed else "1"))


def tour(tab):
    """An answer on the way makes the other pages work from a changed model, as they do in real use."""
    times = {}
    for page in PAGES:
        times[page] = turn_to(tab, page)
        if page == "Review":
            answer(tab)
    return times


def soak(tab, server, seconds):
    """The server's resident megabytes, each second."""
    turn_to(tab, "Stream")
    status, sizes = Path(f"/proc/{server.process.pid}/status"), []
    for _ in range(seconds):
        tab.wait_for_timeout(1000)
        sizes.append(int(status.read_text().partition("VmRSS:")[2].split()[0]) / 1024)
    return sizes


def measure(folder, blobs, options):
    with Server(folder, ui=True) as server, chromium() as browser, live_stream(server, blobs, options.rate):
        status, tab = server.get("/status"), new_tab(browser, server.url, "benchmark")
        print(f"{status['items']:,} items, {status['classes']:,} classes, {options.rate} more items a second\n")
        tab.goto("/")
        tab.wait_for_selector(PAGES["Inbox"])
        cold = tab.evaluate("performance.now()")
        rounds = [tour(tab) for _ in range(1 + ROUNDS)]
        print(f"| Page | First visit (ms) | Median of {ROUNDS} more (ms) |\n| --- | ---: | ---: |")
        print(f"| The whole UI, into an empty browser cache | {cold:.0f} | |")
        for page in PAGES:
            print(f"| {page} | {rounds[0][page]:.0f} | {statistics.median(one[page] for one in rounds[1:]):.0f} |")

        turn_to(tab, "Review")
        print(f"\n| {PRESSES} presses each | Median (ms) | 90th percentile (ms) |\n| --- | ---: | ---: |")
        for title, manner in ANSWERS.items():
            median, slow = np.percentile([answer(tab, **manner) for _ in range(PRESSES)], [50, 90])
            print(f"| {title} | {median:.0f} | {slow:.0f} |", flush=True)

        if options.soak:
            fifths = [np.median(part) for part in np.array_split(soak(tab, server, options.soak), 5)]
            print("\n| Server memory (MB) | 1st fifth | 2nd | 3rd | 4th | 5th |\n| --- |" + " ---: |" * 5)
            print(f"| {options.soak} s on the Stream page |", *(f"{size:.0f} |" for size in fifths))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--classes", type=int, default=500)
    parser.add_argument("--rate", type=int, default=100, help="items a second in the live stream")
    parser.add_argument("--soak", type=int, default=600, help="seconds on the live page; 0 leaves that out")
    parser.add_argument("--world", type=Path, help="build the world here, or reuse it; a copy is measured")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measured = Path(scratch) / "world"
        built = options.world or measured
        if not World.exists(built):
            build(built, Blobs(options.classes), options.items)
        if built != measured:
            shutil.copytree(built, measured)
        with World.open(measured) as world:
            blobs = Blobs(len(world.classes()))
        blobs.rng = np.random.default_rng(2)  # so that the live stream repeats no stored item
        measure(measured, blobs, options)


if __name__ == "__main__":
    main()
