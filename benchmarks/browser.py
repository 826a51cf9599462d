"""A person at a real Chromium, for the UI's tests and its benchmark."""

import shutil
import threading
import time
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

PATIENCE = 90_000  # milliseconds; only a failure waits this long


@contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        yield browser
        browser.close()


@contextmanager
def repeating(task, seconds):
    """Does the task at a steady pace in the background, as a live stream would."""
    stop = threading.Event()

    def repeat():
        due = time.monotonic()
        while not stop.wait(max(0, (due := due + seconds) - time.monotonic())):
            task()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def new_tab(browser, url, person, **options):
    """In a browser profile of its own, which has been told the person's name unless that is None."""
    context = browser.new_context(**{"base_url": url, "viewport": {"width": 1280, "height": 800}, **options})
    context.set_default_timeout(PATIENCE)
    if person:
        context.add_cookies([{"name": "openworld_person", "value": person, "url": url}])
    return context.new_page()


def settled(tab):
    """Waits until the page shows the outcome of the last action and takes the next."""
    tab.wait_for_selector("body[aria-busy=false]", state="attached")
    return tab
