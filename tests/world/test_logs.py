"""A log world, from its first line to a shipped model."""

import random
import string
from itertools import islice

import numpy as np
import pytest

from benchmarks.log_lines import FORMATS, NEW, USUAL, entries, lines
from openworld import OpenWorldError, World
from openworld.discovery import templates
from openworld.encoders.log import usual

PROBES = lines(300, USUAL + NEW, seed=9)
FAILED, DECLINED = NEW[:1], NEW[1:2]


@pytest.fixture
def blank(tmp_path, database):
    with World.create(tmp_path / "world", kind="log", database=database) as world:
        yield world


@pytest.fixture
def log(blank):
    blank.teach(lines(1000), ["usual"] * 1000)
    return blank


def said(world):
    verdicts = world.recognize(PROBES)
    return verdicts.labels, verdicts.closest, verdicts.novelty.tolist(), verdicts.confidence.tolist()


def gibberish(count, seed=0):
    rng = random.Random(seed)
    return [" ".join("".join(rng.choices(string.ascii_lowercase[6:], k=7)) for _ in range(5)) for _ in range(count)]


@pytest.mark.stores("sqlite", "postgresql")
@pytest.mark.parametrize("batch", [170, 1200])
def test_an_empty_world_teaches_itself_its_first_lines_in_one_event(blank, batch):
    stream = lines(1100) + lines(100, FAILED)
    receipts = [blank.ingest(stream[at : at + batch]) for at in range(0, 1200, batch)]
    assert [label for each in receipts for label in each.labels][1000:] == ["usual"] * 100 + [None] * 100
    assert not any(each.repeats for each in receipts)
    assert (blank.classes(), len(blank.verdicts(limit=2000))) == ({"usual": 1000}, 1200)
    assert [event.kind for event in blank.history()] == ["teach"]
    assert [alert.evidence.template for alert in blank.alerts()] == [
        "<*> INFO auth: Failed password for <*> from <*> port <*>"
    ]
    blank.undo()
    blank.ingest(lines(10, seed=1))
    assert blank.classes() == {}


def test_a_quiet_log_does_not_wait_for_a_thousand_lines(blank):
    blank.ingest(lines(100), times=np.arange(100) + 1e9)
    assert blank.classes() == {} and blank.alerts() == []
    assert blank.ingest(lines(1, FAILED), times=[1e9 + 3600]).labels == [None]
    assert blank.classes() == {"usual": 100} and len(blank.alerts()) == 1


def test_first_lines_that_a_person_has_named_keep_their_names(blank):
    (named,) = blank.ingest(lines(1, FAILED)).ids
    blank.label([named], "break-in")
    blank.ingest(lines(1000))
    assert blank.classes() == {"break-in": 1, "usual": 999}


def test_a_group_counts_every_line_over_time_while_holding_few(log):
    for hour in range(6):
        count = 600 if hour == 5 else 100
        log.ingest(lines(count, FAILED, seed=hour), times=[1e9 + 3600 * hour] * count)
        (group,) = log.groups()
    assert (group.evidence.size, len(log.alerts())) == (1100, 1) and len(group.item_ids) < 300
    assert [count for count in group.trend if count] == [100] * 5 + [600]
    log.ingest(lines(1), times=[1e9 + 3600 * 100])
    assert log.group(group.id).trend == [1100] + [0] * 11
    assert group.suggested_name == "Failed password"


@pytest.mark.stores("sqlite", "postgresql")
@pytest.mark.parametrize("name", ["break-in", "usual", "dismissed", "answered"])
def test_a_person_settles_a_template_and_undo_restores_it(log, name):
    log.ingest(lines(20, FAILED) + lines(1, DECLINED))
    (group, other), before = log.groups(), said(log)
    if name == "dismissed":
        log.dismiss(group.id)
    elif name == "answered":
        log.label([log.questions(1)[0].item_id], "usual")
    else:
        log.label(group.item_ids, name)
    assert set(log.ingest(lines(50, FAILED, seed=1)).labels) == {"break-in" if name == "break-in" else "usual"}
    assert [each.id for each in log.groups()] == [other.id]
    assert [alert.open for alert in log.alerts()] == [False, True]
    with World.open(log.path) as again:
        assert said(again) == said(log)
    log.undo()
    assert said(log) == before
    log.ingest(lines(5, FAILED, seed=2))
    assert [alert.open for alert in log.alerts()] == [True, True]


def test_a_restart_does_not_announce_a_template_again(log):
    log.ingest(lines(3, FAILED))
    log.alerts()
    with World.open(log.path) as again:
        again.ingest(lines(30, FAILED, seed=1))
        assert len(again.alerts()) == 1 and again.groups()[0].evidence.size == 33


def test_the_latest_label_takes_a_template_out_of_a_large_class(log):
    first, second = log.ingest(lines(2, USUAL[:1], seed=5)).ids
    for item_id, name in ((first, "reads"), (second, "browsing")):
        log.label([item_id], name)
        log.refit()
        assert log.recognize(lines(5, USUAL[:1], seed=6)).labels == [name] * 5
    assert log.recognize([log.item(first).content]).labels == ["reads"]


def test_labels_can_tell_two_users_apart_though_neither_is_new(blank):
    blank.teach([f"login for user {name} ok" for name in ("root", "ann", "bo")], ["admin", "usual", "usual"])
    assert blank.recognize(["login for user root ok!", "login for user cy ok"]).labels == ["admin", "usual"]


def test_questions_go_to_the_templates_that_keep_coming(log):
    burst, steady = lines(15, FAILED), lines(6, DECLINED)
    log.ingest(burst + [line for each in steady for line in (each, *lines(40))])
    asked = [log.item(question.item_id).content for question in log.questions(2)]
    assert asked[0] in steady and asked[1] in burst


def test_confidence_means_what_it_says_and_follows_the_answers(blank):
    truths, stream = zip(*islice(entries(USUAL + NEW), 900), strict=True)
    stream = [*map(FORMATS["syslog"], stream)]
    blank.teach(stream[:60], truths[:60])
    right, confidence = [], []
    for start in range(60, 900, 60):
        receipt = blank.ingest(stream[start : start + 60], ids=range(start, start + 60))
        right += [closest == truth for closest, truth in zip(receipt.closest, truths[start:], strict=False)]
        confidence += receipt.confidence.tolist()
        for question in blank.questions(1):
            blank.label([question.item_id], truths[int(question.item_id)])
    right, sure = np.array(right), np.array(confidence) >= 0.95
    assert sure.mean() > 0.6 and right[sure].mean() > 0.98
    assert np.mean(confidence) == pytest.approx(right.mean(), abs=0.1)


def test_dismissals_raise_the_chance_that_a_new_line_is_usual(log):
    log.ingest(gibberish(8))
    before = log.recognize(lines(1, FAILED))
    for group in log.groups():
        log.dismiss(group.id)
    after = log.recognize(lines(1, FAILED))
    assert after.labels == [None] and before.confidence[0] < 0.1 < 0.3 < after.confidence[0]


def test_an_erased_line_leaves_no_word_behind(log):
    secret = "ERROR vault: passphrase xylophonic leaked"
    log.ingest([secret], ids=["secret"])
    assert "xylophonic" in log.alerts()[0].message
    log.label(["secret"], "leak")
    log.erase(["secret"])
    log.ingest([secret], ids=["secret"])
    assert log.groups() == [] and "xylophonic" not in repr(log.alerts()) and log.recognize([secret]).labels == [None]
    assert not any(b"xylophonic" in file.read_bytes() for file in log.path.iterdir())


def test_a_shipped_model_gives_the_same_verdicts_and_holds_no_line(log, tmp_path):
    log.label(log.ingest(lines(3, FAILED)).ids, "break-in")
    file = log.backup(tmp_path / "model", model_only=True)
    assert b"password" not in file.read_bytes()
    with World.open(file.parent) as model, World.open(log.path, read_only=True) as reader:
        assert said(model) == said(reader) == said(log)
        with pytest.raises(OpenWorldError, match="read-only"):
            reader.ingest(PROBES)


def test_a_huge_line_and_binary_noise_are_bad_items(log):
    noise = random.Random(0).randbytes(500).decode(errors="replace")
    receipt = log.ingest(["x " * 500_000, noise, "ERROR " + "a=\"[( 'é " * 20_000, *lines(1)])
    assert "limit" in receipt.errors[0] and "binary" in receipt.errors[1]
    assert len(receipt.errors) == 2 and receipt.labels[2:] == [None, "usual"]
    assert len(log.alerts()[0].message) < 600


def test_a_binary_file_raises_few_alerts_and_cannot_be_taught(log):
    noise = random.Random(0).randbytes(100_000).decode(errors="replace").split("\n")
    log.ingest(noise)
    assert len(log.alerts()) <= 5 and not log.ingest(["caf\ufffd \ufffdtat"]).errors
    with pytest.raises(OpenWorldError, match="binary"):
        usual.Thinner().many(noise)


def test_a_template_hides_values_and_no_word_of_its_message(blank):
    blank.teach(lines(1000, form="logfmt"), ["usual"] * 1000)
    blank.ingest(lines(1, DECLINED, "logfmt") + lines(1, ["INFO auth session opened for user {user}"], "logfmt"))
    assert [alert.evidence.template.partition("host=<*> ")[2] for alert in blank.alerts()] == [
        'logger=payments msg="payment declined for" id=<*> amount="<*> EUR"',
        'logger=auth msg="session opened for user" user=<*>',
    ]


def test_endless_new_templates_end_in_one_alert_and_a_bounded_inbox(log, monkeypatch):
    monkeypatch.setattr(templates, "MAX_NEW", 40)
    for seed in range(4):
        assert set(log.ingest(gibberish(30, seed)).labels) == {None}
        alerts = log.alerts()
    assert [alert.kind for alert in alerts] == ["new_class"] * 40 + ["drift"]
    assert len(log.groups()) == 40


def test_thinning_copes_with_endless_names_and_refuses_endless_templates(monkeypatch):
    monkeypatch.setattr(usual, "FREE_WORDINGS", 20)
    monkeypatch.setattr(usual, "MAX_WORDINGS", 50)
    thinner = usual.Thinner()
    assert sum(thinner.many([f"welcome back {words[:7]} today" for words in gibberish(500)])) == 20
    with pytest.raises(OpenWorldError, match="kinds of message"):
        thinner.many(gibberish(100))


def test_a_log_world_has_one_model(tmp_path):
    with pytest.raises(OpenWorldError, match="matches templates"):
        World.create(tmp_path / "world", kind="log", model="goad")
