import json

import httpx2
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from benchmarks.processes import Server
from openworld import World

TOKEN = "correct-horse-battery"
BROWSER = {"accept": "text/html"}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    """With the real UI."""
    folder = tmp_path_factory.mktemp("locked") / "world"
    World.create(folder, kind="vector").close()
    with Server(folder, token=TOKEN, ui=True) as server:
        yield server


def opens_websocket(server, **headers):
    try:
        with connect(f"ws{server.url[4:]}/_stcore/stream", additional_headers=headers, proxy=None):
            return True
    except InvalidStatus:
        return False


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:1"}, 200),
        ({"host": "[::1]:1"}, 200),
        ({"host": "localhost:1", "origin": "http://localhost:1"}, 200),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 200),
        ({"host": "rebound.example"}, 403),
        ({"host": "127.0.0.1.example"}, 403),
        ({"host": "localhost:1", "origin": "http://localhost:2"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "image"}, 403),
    ],
)
def test_a_web_page_cannot_drive_a_server_without_a_token(server, headers, status):
    assert server.api.get("/status", headers=headers).status_code == status


@pytest.mark.parametrize("path", ["/", "/api/v1/status", "/metrics", "/docs", "/media/a.png", "/_stcore/health"])
def test_everything_needs_the_token(locked, path):
    for headers in ({}, BROWSER, {"authorization": "Bearer wrong"}, {"authorization": b"Bearer \xe9"}):
        assert httpx2.get(locked.url + path, headers=headers).status_code == 401
    assert locked.api.get(locked.url + path).status_code == (404 if "media" in path else 200)


def test_only_the_health_check_is_open(locked):
    assert httpx2.get(f"{locked.url}/healthz").json() == {"status": "ok"}


def test_signing_in_keeps_the_link_and_opens_the_websocket(locked):
    with httpx2.Client(base_url=locked.url, headers=BROWSER, follow_redirects=True) as browser:
        assert "Try again" in browser.post("/?group=3", data={"token": "wrong"}).text
        page = browser.post("/?group=3", data={"token": TOKEN})
        assert (page.status_code, page.url) == (200, f"{locked.url}/?group=3")
        assert page.headers["x-frame-options"] == "SAMEORIGIN"
        cookie = page.request.headers["cookie"]
    assert TOKEN not in cookie + locked.log.read_text()
    assert opens_websocket(locked, cookie=cookie, origin=locked.url)
    assert not opens_websocket(locked, origin=locked.url)
    assert not opens_websocket(locked, cookie=cookie, origin="http://localhost:1")


def test_streamlit_sends_no_usage_statistics(locked):
    from streamlit.proto.BackMsg_pb2 import BackMsg
    from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

    headers = {"authorization": f"Bearer {TOKEN}"}
    with connect(f"ws{locked.url[4:]}/_stcore/stream", additional_headers=headers, proxy=None) as socket:
        socket.send(BackMsg(rerun_script={}).SerializeToString())
        messages = (ForwardMsg.FromString(data) for data in socket)
        session = next(message.new_session for message in messages if message.HasField("new_session"))
    assert not session.config.gather_usage_stats


def test_the_log_stays_json_beside_streamlit(locked):
    assert json.loads(locked.log.read_text().splitlines()[0])["event"] == "serving"
