import re
import subprocess
import sys
from collections import Counter

import numpy as np
from playwright.sync_api import expect

from benchmarks.browser import settled
from openworld import World
from openworld_services.demo import NEWCOMERS, load_digits, run_demo
from tests.ui.person import told


def test_headless_demo_learns_the_new_digits(tmp_path, capsys):
    run_demo(headless=True, port=None, folder=tmp_path / "demo", open_browser=False)
    rows = re.findall(r"^(?:before|after) +([\d.]+)% +([\d.]+)%$", capsys.readouterr().out, re.MULTILINE)
    (accuracy_before, unknown_before), (accuracy_after, unknown_after) = np.array(rows, float)
    assert accuracy_after > accuracy_before + 10
    assert unknown_after < unknown_before - 10
    with World.open(tmp_path / "demo") as world:
        assert set(NEWCOMERS) <= set(world.classes())


def count_sixes(items, digits):
    sixes = {image.tobytes() for image in digits.images[digits.names == "six"]}
    return sum(item.content.tobytes() in sixes for item in items)


def test_from_alert_to_naming_to_recognition(visit, tmp_path):
    command = [sys.executable, "-m", "openworld_services.cli", "demo", "--no-browser", "--port", "0", "--folder"]
    digits = load_digits()
    sixes = digits.images[digits.test[digits.names[digits.test] == "six"]]
    with subprocess.Popen([*command, tmp_path / "demo"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = next(line.split()[1] for line in demo.stdout if line.startswith("Open "))
            with World.open(tmp_path / "demo") as world:
                assert Counter(world.recognize(sixes).labels)[None] > len(sixes) / 2
                alert = max(world.alerts(), key=lambda one: count_sixes(world.items(ids=one.item_ids), digits))
                tab = visit(url, f"/?group={alert.group_id}", person=None)
                expect(tab.locator(".opened header")).to_contain_text("New class")
                expect(tab.locator(".picked img").first).to_be_visible()

                tab.get_by_placeholder("Name a new class").fill("six")
                tab.keyboard.press("Enter")
                settled(tab).get_by_label("Your name", exact=True).fill("Grace")
                tab.keyboard.press("Enter")

                told(tab, "Learned 'six'")
                assert world.history()[0].by == "Grace"
                assert Counter(world.ingest(sixes).labels)["six"] > len(sixes) / 2
                tab.reload()
                expect(tab.locator(".person")).to_contain_text("Grace")
        finally:
            demo.terminate()
