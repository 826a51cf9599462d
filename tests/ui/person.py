"""What a person does in a tab."""

from playwright.sync_api import expect

from benchmarks.browser import settled


def press(tab, text, within=".ow"):
    settled(tab).locator(within).get_by_role("button", name=text, exact=True).first.click()


def answer(tab, text):
    settled(tab).locator("dialog input").fill(text)
    tab.keyboard.press("Enter")


def turn_to(tab, title):
    settled(tab).get_by_role("link", name=title).click()
    expect(tab.locator("h1")).to_have_text(title)


def upload(tab, file):
    """Into the page's last upload box, which is the one that imports."""
    box = tab.locator(":is(.st-key-card_file, .st-key-card_import)")
    box.locator("input[type=file]").set_input_files(file)
    expect(box).to_contain_text(file.name)


def told(tab, text, tone="good"):
    expect(tab.locator(f"[role=status] .notice.{tone}")).to_contain_text(text)


def download(tab, title):
    with tab.expect_download() as started:
        tab.get_by_role("button", name=title).click()
    return started.value.path()
