"""The token's form, in a real browser."""

import re
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from select import select
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from benchmarks.browser import chromium, new_tab, settled
from benchmarks.processes import program

TOKEN = "correct-horse-battery"


@pytest.fixture(scope="module")
def browser():
    if not program("chromium"):
        pytest.skip("chromium is not installed")
    with chromium() as browser:
        yield browser


def sign_in(tab, token=TOKEN):
    tab.get_by_label("Enter this server's token.").fill(token)
    tab.get_by_role("button", name="Sign in").click()
    settled(tab)  # which takes the websocket


class TlsProxy(socketserver.ThreadingTCPServer):
    """As nginx does unless told otherwise, it puts the server's own address in `Host`."""

    daemon_threads = True

    def __init__(self, url, certificate):
        behind = urlsplit(url)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificate)

        def relay(client, *_):
            with (
                suppress(OSError),
                tls.wrap_socket(client, server_side=True) as outer,
                socket.create_connection((behind.hostname, behind.port)) as inner,
            ):
                while data := (side := select([outer, inner], [], [])[0][0]).recv(2**16):
                    data = re.sub(rb"\r\nHost: [^\r]+", f"\r\nHost: {behind.netloc}".encode(), data)
                    (inner if side is outer else outer).sendall(data)

        super().__init__(("127.0.0.1", 0), relay)
        self.url = f"https://localhost:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def test_two_tabs_sign_in_behind_a_tls_proxy(browser, start, folder, certificate):
    with TlsProxy(start(folder, token=TOKEN, ui=True).url, certificate) as proxy:
        first = new_tab(browser, proxy.url, "Ada", ignore_https_errors=True)
        second = first.context.new_page()
        for tab in (first, second):
            tab.goto("/?alert=1")
        for tab in (first, second):
            sign_in(tab)
            assert tab.url.startswith(proxy.url)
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
