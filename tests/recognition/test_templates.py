"""What makes a line new, and what does not."""

import re
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.log_lines import FORMATS, NEW, USUAL, entries, lines
from openworld import World
from openworld.encoders.log.encoder import LogEncoder
from openworld.encoders.log.masking import masked
from openworld.recognition.templates.recognizer import TemplateRecognizer


def vectors(some):
    return LogEncoder().encode([line.encode() for line in some]).vectors


def is_new(line, taught):
    recognizer = TemplateRecognizer()
    recognizer.learn(vectors(taught), ["usual"] * len(taught))
    return recognizer.recognize(vectors([line])).labels == [None]


@pytest.mark.parametrize("form", FORMATS)
def test_each_new_message_is_announced_once_at_its_first_line(tmp_path, form):
    messages, stream = zip(*islice(entries(USUAL + NEW, seed=3), 1500), strict=True)
    with World.create(tmp_path / "world", kind="log") as world:
        world.teach(lines(1500, form=form, seed=2), ["usual"] * 1500)
        labels = []
        for start in range(0, 1500, 300):
            batch = map(FORMATS[form], stream[start : start + 300])
            labels += world.ingest(list(batch), ids=range(start, start + 300)).labels
            alerts = world.alerts()
    assert labels == [None if message in NEW else "usual" for message in messages]
    assert [min(map(int, alert.item_ids)) for alert in alerts] == sorted(map(messages.index, NEW))
    assert {alert.kind for alert in alerts} == {"new_class"}


@pytest.mark.parametrize(
    ("seen", "again"),
    [
        ("Jun  9 06:06:20 alder cron[1]: pruned cache", "Dec 31 23:59:59 birch cron[22]: pruned cache"),
        ("Jun  9 06:06:20 web-1 su[1]: session closed at last", "Jun  9 06:06:21 elm login[2]: session closed at last"),
        ("[Sun Dec 04 04:47:44 2005] [notice] child up", "[Mon Jan 09 19:15:57 2006] [notice] child up"),
        ("peer 10.0.0.1:80 left", "peer fe80::a:dead:beef left"),
        ("cannot reach 10.0.0.1:6379 now", "cannot reach redis:6379 now"),
        ("peer db.shop.example left", "peer 00:1b:ab:cd:ef:aa left"),
        ("cannot read /etc/a.conf", r"cannot read C:\Users\Ann\notes"),
        ("cannot read /home/ann/a", "cannot read /home/josé/é"),
        ("mail for ann@example.com", "mail for émile@example.org"),
        ("fetched https://a.example/x?q=one", "fetched http://b.example/?page=two&sort=asc"),
        ("freed 2 blocks of 10.5 MB in 3 ms", "freed 1 block of 88 B in 2 min"),
        ("Invalid user admin from 10.0.0.1", "Invalid user testing from 10.0.0.2"),
        ("10:00:00 INFO [main] a.b.Pool: grown", "10:00:01 INFO [IPC Server handler on x] a.b.Pool: grown"),
        ("\x1b[32mINFO\x1b[0m ready", "INFO   ready\r"),
        ('{"msg": "saved", "user": "ann", "fresh": true}', '{"msg":"saved","user":"Bo van Dijk","fresh":false}'),
        ("ERROR boom\n  at a.b(C.java:1)\nCaused by: a.Oops", "ERROR boom\n  at x.y(Z.java:9)\nCaused by: a.Oops: why"),
        ("10:00:00 用户123登录成功", "10:00:01 用户45登录成功"),
    ],
)
def test_values_do_not_make_a_line_new(seen, again):
    assert not is_new(again, [seen])


@pytest.mark.parametrize(
    ("seen", "other"),
    [
        ("Accepted password for ann from 10.0.0.1", "Failed password for ann from 10.0.0.1"),
        ("login for user succeeded", "login for user failed"),
        ("session 12 now", "session expired now"),
        ("worker 12 exited", "worker 12 unexpectedly exited"),
        ("INFO disk check", "ERROR disk check"),
        ("event order.paid for 7", "event order.failed for 7"),
        ('10.0.0.1 - - [01/Jan/2026] "GET /a HTTP/1.1" 200', '10.0.0.1 - - [01/Jan/2026] "PUT /a HTTP/1.1" 200'),
        ('level=info msg="cache warm" took=3ms', 'level=info msg="cache cold" took=3ms'),
        ('{"@t": 1, "@m": "Cache warm"}', '{"@t": 1, "@m": "Cache cold"}'),
        ("ERROR boom\n  at a.b(C.java:1)\nCaused by: a.Oops", "ERROR boom\n  at a.b(C.java:1)\nCaused by: a.Gone"),
        ("10:00:00 用户123登录成功", "10:00:01 用户45登录失败"),
    ],
)
def test_words_that_tell_messages_apart_do(seen, other):
    assert is_new(other, [seen])


def test_a_place_that_has_held_several_words_takes_any_but_an_outcome():
    taught = [f"nightly job {name} at 3" for name in ("billing", "digest", "export", "sitemap", "backup", "reindex")]
    assert is_new("nightly job audit at 3", taught[1:2])
    assert not is_new("nightly job audit at 3", taught)
    assert not is_new("nightly job shipping at 3", taught)
    assert is_new("nightly job failed at 3", taught)


def test_a_word_that_is_a_value_in_one_message_is_one_in_another():
    common = [f"welcome back {name} today" for name in ("ann", "bo", "cy", "di", "eve")]
    assert is_new("password of bo changed", ["password of ann changed"])
    assert not is_new("password of bo changed", ["password of ann changed", *common])


def test_a_short_line_needs_more_variety():
    taught = [f"upgrade {name} 1.0 1.1" for name in ("curl", "git", "less", "make", "perl")]
    assert is_new("upgrade vim 8 9", taught[:3])
    assert not is_new("upgrade vim 8 9", taught)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.permutations(range(60)))
def test_the_order_of_examples_does_not_matter(order):
    taught, probes = vectors(lines(60)), vectors(lines(200, USUAL + NEW, seed=1))
    one, other = TemplateRecognizer(), TemplateRecognizer()
    one.learn(taught, [row % 3 for row in range(60)])
    for half in (order[:30], order[30:]):
        other.learn(taught[half], [row % 3 for row in half])
    ours, theirs = one.recognize(probes), other.recognize(probes)
    assert (ours.labels, ours.closest) == (theirs.labels, theirs.closest)
    assert ours.confidence.tolist() == theirs.confidence.tolist()


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.text("ab 0:=\"'\\/[]{}\n.-é語", min_size=1))
def test_any_line_is_recognised_once_taught(line):
    assert not is_new(line, [line, "something else"])


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.text("ab-_ :1/@é", max_size=30), min_size=1, max_size=5))
def test_masking_is_the_plain_rule(some):
    plain = [re.sub("[ab_-]*[1/@][ab_1/@-]*", "0", line).encode() for line in some]
    assert masked([line.encode() for line in some]) == plain
