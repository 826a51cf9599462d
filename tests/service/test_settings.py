import socket
import sys

import pytest

from openworld import OpenWorldError
from openworld_services.serve import serve
from openworld_services.settings import load_settings


def test_flags_win_over_variables_and_those_over_the_file(tmp_path, monkeypatch):
    (tmp_path / "openworld.toml").write_text('port = 1\nkeep_days = 7\nmax_queue = 1\nnotify = ["json://localhost"]')
    monkeypatch.setenv("OPENWORLD_PORT", "2")
    monkeypatch.setenv("OPENWORLD_MAX_QUEUE", "2")
    monkeypatch.setenv("OPENWORLD_SOURCES", "kafka://a:1,b:2/t -")
    settings = load_settings(tmp_path, port=3, keep_days=None, notify=[])
    assert (settings.port, settings.max_queue, settings.keep_days, settings.host) == (3, 2, 7, "127.0.0.1")
    assert (settings.sources, settings.notify) == (["kafka://a:1,b:2/t", "-"], ["json://localhost"])


@pytest.mark.parametrize(
    ("text", "words"),
    [("prot = 1", "'prot'"), ("port = ", "line 1"), ("keep_days = 0", "greater than 0"), ('host = "0.0.0.0"', "token")],
)
def test_a_bad_file_is_one_line(tmp_path, text, words):
    (tmp_path / "openworld.toml").write_text(text + "\n")
    with pytest.raises(OpenWorldError, match=words):
        load_settings(tmp_path)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"token": "hunter22 and more"}, "'token'"),
        ({"sources": ["amqp://me:hunter22@127.0.0.1/q"]}, "mqtt://HOST"),
        ({"sources": ["redis://:hunter22@127.0.0.1/0"]}, "stream=NAME"),
        ({"sources": ["redis://:hunter22/x@127.0.0.1/0?stream=s"]}, "percent-encode"),
        ({"sources": ["mqtt://me:hunter22@127.0.0.1/t?qos=2"]}, "no option 'qos'"),
        ({"sources": ["mqtt://127.0.0.1/a/#"], "publish": ["mqtt://me:hunter22@127.0.0.1/a/b/c"]}, "come back"),
        ({"sources": ["-", "-"]}, "twice"),
        ({"notify": ["nosuch://hunter22hunter22"]}, "Apprise"),
    ],
)
def test_a_bad_setting_is_refused_at_the_start_without_its_secret(folder, flags, words):
    with pytest.raises(OpenWorldError, match=words) as error:
        serve(folder, port=0, **flags)
    assert "hunter22" not in str(error.value)


def test_a_missing_extra_gives_the_install_command(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    monkeypatch.delitem(sys.modules, "openworld_services.sources.kafka", raising=False)
    with pytest.raises(OpenWorldError, match=r"pip install '\.\[kafka\]'.*git\+"):
        serve(folder, port=0, sources=["kafka://127.0.0.1/t"])


def test_a_port_in_use_is_one_line(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(OpenWorldError, match="--port"):
        serve(folder, port=taken.getsockname()[1])
