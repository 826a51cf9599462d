"""`openworld demo`: the whole loop on scikit-learn's handwritten digits, with nothing to download."""

import tempfile
import time
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from openworld import World

NAMES = np.array(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
# Digits that are not taught, and the share of the stream that has passed when each starts to appear.
NEWCOMERS = {"six": 0.05, "seven": 0.3, "four": 0.55}
TAUGHT_SHARE = 0.5  # of each other digit
TEST_SHARE = 0.2  # of every digit: never taught or streamed, so that `--headless` measures on unseen images
BATCH = 8
HEAD_START = 0.25  # this share of the stream comes at once, so that the person need not wait for an alert
PAUSE_SECONDS = 2.0  # between batches after that
PERSON = "demo"


@dataclass(frozen=True)
class Digits:
    images: np.ndarray
    names: np.ndarray
    taught: np.ndarray
    stream: np.ndarray  # in order of arrival
    test: np.ndarray


def load_digits(seed: int = 0) -> Digits:
    from sklearn import datasets

    digits, rng = datasets.load_digits(), np.random.default_rng(seed)
    images, names = (255 - digits.images * 255 / 16).astype(np.uint8), NAMES[digits.target]
    lot, starts = rng.random(len(names)), np.array([NEWCOMERS.get(name, 0.0) for name in names])
    test = lot < TEST_SHARE
    taught = (lot > 1 - TAUGHT_SHARE) & (starts == 0)
    by_arrival = np.argsort(rng.uniform(starts, 1))
    return Digits(images, names, np.flatnonzero(taught), by_arrival[~(test | taught)[by_arrival]], np.flatnonzero(test))


def run_demo(*, headless: bool, port: int | None, folder: Path | None, open_browser: bool) -> None:
    digits = load_digits()
    with ExitStack() as stack:
        folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="openworld-demo-")))
        with World.create(folder, kind="image", encoder="deep-svdd") as world:
            known = ", ".join(name for name in NAMES if name not in NEWCOMERS)
            print(f"Teaching {len(digits.taught)} handwritten digits: {known}.", flush=True)
            world.teach(digits.images[digits.taught], digits.names[digits.taught].tolist(), by=PERSON)
            if headless:
                _play(world, digits)
                return
        from openworld_services.serve import serve

        serve(folder, port=port, on_ready=lambda world, url: _present(world, digits, url, open_browser))


def _batches(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + BATCH] for start in range(0, len(rows), BATCH))


def _present(world: World | None, digits: Digits, url: str, open_browser: bool) -> None:
    assert world is not None
    head_start = int(HEAD_START * len(digits.stream))
    world.ingest(digits.images[digits.stream[:head_start]])
    print(f"Open {url} and name the digits that it was never taught. Ctrl-C ends the demo.", flush=True)
    if open_browser:
        webbrowser.open(url)
    for rows in _batches(digits.stream[head_start:]):
        time.sleep(PAUSE_SECONDS)
        world.ingest(digits.images[rows])
    print("All the digits have arrived. The UI stays open until Ctrl-C.", flush=True)


def _play(world: World, digits: Digits) -> None:
    """Answers each alert as a person would: unticks what differs from the majority, and names the rest."""
    from openworld.evaluation.replay import Person

    before, answered, person = _score(world, digits), None, Person(world, digits.names)
    for streamed, rows in zip(count(BATCH, BATCH), _batches(digits.stream)):
        world.ingest(digits.images[rows], ids=rows.tolist())
        for alert in world.alerts(after=answered):
            answered = alert.id
            if event := person.name_group(alert.item_ids):
                seen = min(streamed, len(digits.stream))
                print(f"After {seen} items: {alert.message}\n  {world.event(event).summary}.")
    print(f"\nOn {len(digits.test)} unseen images of all ten digits:\n{'':8}{'accuracy':>10}{'unknown rate':>14}")
    for moment, (accuracy, unknown) in {"before": before, "after": _score(world, digits)}.items():
        print(f"{moment:8}{accuracy:>10.1%}{unknown:>14.1%}")


def _score(world: World, digits: Digits) -> tuple[float, float]:
    labels = world.recognize(digits.images[digits.test]).labels
    return float(np.mean(np.array(labels) == digits.names[digits.test])), labels.count(None) / len(labels)
