"""The token's form, in a real browser."""

import re
import ssl
from urllib.parse import urlsplit

from playwright.sync_api import expect

from benchmarks.browser import new_tab, settled
from benchmarks.processes import Relay
from openworld import World

TOKEN = "correct-horse-battery"


def sign_in(tab, token=TOKEN):
    tab.get_by_label("Enter this server's token.").fill(token)
    tab.get_by_role("button", name="Sign in").click()
    settled(tab)  # which takes the websocket


def tls_proxy(url, certificate):
    """As nginx does unless told otherwise, it puts the server's own address in `Host`."""
    tls, behind = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), urlsplit(url)
    tls.load_cert_chain(certificate)
    return Relay(behind.port, lambda data: re.sub(rb"\nHost: [^\r]+", f"\nHost: {behind.netloc}".encode(), data), tls)


def test_two_tabs_sign_in_behind_a_tls_proxy(browser, start, folder, certificate, postgres):
    World.move(folder, postgres.new_database())
    with tls_proxy(start(folder, token=TOKEN, ui=True).url, certificate) as proxy:
        first = new_tab(browser, url := f"https://localhost:{proxy.port}", "Ada", ignore_https_errors=True)
        second = first.context.new_page()
        for tab in (first, second):
            tab.goto("/?alert=1")
        for tab in (first, second):
            sign_in(tab)
            assert tab.url.startswith(url)
        assert [cookie["secure"] for cookie in first.context.cookies() if cookie["httpOnly"]] == [True]
        first.context.close()


def test_an_open_page_says_that_the_token_has_changed(browser, start, folder):
    server = start(folder, token=TOKEN, ui=True)
    tab = new_tab(browser, server.url, "Ada")
    tab.goto("/")
    sign_in(tab)
    server.kill()
    start(folder, token="another", ui=True, port=urlsplit(server.url).port)
    expect(tab.get_by_text("You are signed out.")).to_be_visible()
    tab.reload()
    sign_in(tab, "another")
    tab.context.close()
