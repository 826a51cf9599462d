import re

import pytest

from benchmarks.processes import Webhook, wait_until
from openworld import World


@pytest.fixture
def webhook():
    with Webhook() as webhook:
        yield webhook


def raise_alert(world, vectors, name, known="cat"):
    world.ingest(vectors.of(known, 150) + vectors.of(name, 50))
    return world.alerts()[-1]


def test_an_alert_arrives_with_a_link_to_its_group(start, folder, vectors, webhook):
    server = start(folder, notify=[webhook.url], public_url="https://triage.example")
    server.post("/items", items=vectors.of("cat", 200) + vectors.of("fox", 50))  # and nobody asks for alerts
    message = wait_until(lambda: webhook.messages)[0]
    assert f"https://triage.example/?group={server.get('/alerts')[0]['group_id']}" in message["message"]


def test_delivery_is_retried_across_restarts_and_holds_no_other_target_back(start, world, vectors, webhook):
    webhook.refuses = lambda message: True
    with Webhook() as healthy:
        targets = [f"{webhook.url}/s3cr3t-s3cr3t", healthy.url]
        raise_alert(world, vectors, "fox")
        server = start(world.path, notify=targets)
        wait_until(lambda: webhook.refused >= 2 and healthy.messages)
        assert server.stop() == 0

        webhook.refuses = lambda message: False
        server = start(world.path, notify=targets)
        wait_until(lambda: webhook.messages)
        assert server.stop() == 0
        assert len(webhook.messages) == len(healthy.messages) == len(world.alerts())
    assert "s3cr3t" not in server.log.read_text()
    assert server.url in server.log.read_text()


def test_a_burst_becomes_one_message(start, world, vectors, webhook):
    for name in ("fox", "owl", "elk", "bee", "yak", "eel", "emu", "ant"):
        last = raise_alert(world, vectors, name)
    start(world.path, notify=[webhook.url])
    (message,) = wait_until(lambda: webhook.messages)
    assert last.id > 5
    assert f"alerts 1 to {last.id}" in message["title"]
    assert message["message"].count("/?group=") == last.id


def test_users_words_cannot_ping_a_channel(start, tmp_path, vectors, webhook):
    name = "@everyone <!channel> [pay](here)"
    with World.create(tmp_path / "loud", kind="vector") as world:
        world.teach(vectors.of("cat", 100), [name] * 100)
        assert name in raise_alert(world, vectors, "fox").message
    start(tmp_path / "loud", notify=[webhook.url])
    text = wait_until(lambda: webhook.messages)[0]["message"]
    assert "everyone" in text
    assert not re.search(r"[@<\[]", text)


def test_a_dead_recipient_neither_repeats_nor_delays_the_others_alerts(start, world, vectors, webhook):
    def titles(topic):
        return [re.search(r"alerts? [\d to]+", each["title"])[0] for each in webhook.messages if each["topic"] == topic]

    url = f"ntfy://127.0.0.1:{webhook.server_port}/early/dead/late?mode=private"
    webhook.refuses = lambda message: message["topic"] == "dead"
    for number, name in enumerate(["fox", "owl"], 1):
        assert raise_alert(world, vectors, name).id == number
        server = start(world.path, notify=[url])
        wait_until(lambda number=number: len(titles("late")) == number and webhook.refused >= 3 * number)
        assert server.api.get(f"{server.url}/healthz").json() == {"status": "degraded"}
        assert server.stop() == 0

    webhook.refuses = lambda message: False
    start(world.path, notify=[url])
    wait_until(lambda: len(titles("dead")) == 2)
    assert titles("early") == titles("late") == titles("dead") == ["alert 1", "alert 2"]


def test_serving_a_log_from_an_empty_folder_gives_each_template_an_alert_and_a_burst_one_message(
    start, tmp_path, webhook, postgres
):
    def write(messages):
        with (tmp_path / "app.log").open("a") as file:
            file.writelines(f"2024-05-01 12:00:00,000 INFO {message}\n" for message in messages)

    write(f"request {number} served in {number % 90} ms" for number in range(1100))
    news = ["disk sda is full", "certificate has expired", "replica lags behind by minutes"]
    write(news * 2)
    server = start(
        tmp_path / "logs", sources=[str(tmp_path / "app.log")], notify=[webhook.url], database=postgres.new_database()
    )
    (message,) = wait_until(lambda: webhook.messages)
    assert [alert["evidence"]["template"].partition("INFO ")[2] for alert in server.get("/alerts")] == news
    assert all(new in message["message"] for new in news)
    assert (tmp_path / "logs/database.url").exists()
