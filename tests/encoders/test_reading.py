"""Text as people send it: with footers, at length, in other scripts, and in several fields."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from openworld import World
from openworld.encoders.text.boilerplate import own_words

DATA = Path(__file__).parents[2] / "data"
TICKETS = pd.read_csv(DATA / "tickets.csv")
FRESH, TAUGHT = TICKETS[::10], TICKETS.drop(TICKETS.index[::10])
ASKED = "My parcel has not come.\nWhere is it?"
ADVERT = "\n\nAcme Ltd, 12 High Street. Winner of the 2024 Small Business Award. Follow us for news!"
SMALL_TALK = [
    f"{who} {did} {where}."
    for who in ("My aunt", "The children", "A neighbour", "We")
    for did in ("had fish for lunch", "saw a heron", "flew a kite", "painted the sunset", "sang old songs")
    for where in ("on the coast", "in the hills", "by the lake")
]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with World.create(tmp_path_factory.mktemp("tickets") / "world", kind="text") as world:
        world.teach(TAUGHT.text, TAUGHT.label)
        yield world


@pytest.mark.parametrize(
    "form",
    [
        "Hi team,\r\n\r\n{}\r\n\r\nThanks,\r\nBo Li\r\nHead of Sales",
        "{} Kind regards Accounts desk",
        "{}\n\nMit freundlichen Grüßen\nEva Roth",
        "{}\n-- \nBo",
        "{}\n\nSent from my iPhone",
        "{}\n\nThis email and any files\nare confidential. If it reached you by mistake, delete it.",
        "CAUTION: This email originated from outside the company.\n\n{}",
        "{}\n\nOn Mon, 3 May 2021 at 10:00, Help <help@example.com>\nwrote:\n> Reset your password.",
        "On 3 May 2021, Help wrote:\n> Reset your password.\n\n{}",
        "{}\n\nFrom: Help\nSent: Monday\nTo: Bo\n\nReset your password.",
    ],
)
def test_boilerplate_is_taken_away(form):
    assert own_words(form.format(ASKED)) == ASKED


@pytest.mark.parametrize(
    "text",
    [
        "Thanks!",
        "Hi,\nThanks\nfor nothing, my parcel is lost",
        "> all of it is quoted",
        "I want to unsubscribe. Is my address confidential?",
        "Photos sent from my iphone never arrive",
        "It fails:\n>>> import parcel\nImportError",
    ],
)
def test_what_the_writer_said_stays(text):
    assert text.endswith(own_words(text)) and len(own_words(text)) >= len(text) - len("Hi,\n")


@pytest.mark.parametrize("after", [ADVERT, " ".join(["", *SMALL_TALK])], ids=["unfamiliar footer", "pages more"])
def test_what_follows_the_start_does_not_change_a_verdict(world, after):
    plain, padded = (world.recognize([text + end for text in FRESH.text]).labels for end in ("", after))
    assert np.mean(np.equal(plain, padded)) > 0.9


@pytest.mark.parametrize("before", [3, 57])
def test_the_telling_sentence_is_found(world, before):
    buried = [" ".join([*SMALL_TALK[:before], text, *SMALL_TALK[-3:]]) for text in FRESH.text]
    assert np.mean(world.recognize(buried).closest == FRESH.label) > 0.7


def test_a_sentence_that_comes_with_every_class_is_learned_as_boilerplate(fit):
    footer = " Never share your password or your invoice."
    texts = [text + footer * (row % 3 == 0) for row, text in enumerate(TAUGHT.text[::3])]
    assert (
        fit("text", texts, list(TAUGHT.label[::3])).distance("Where is my parcel?", f"Where is my parcel?{footer}") == 0
    )


def test_texts_that_the_model_cannot_read_stay_apart(world):
    texts = ["👍", "😡", "บัตรของฉันถูกขโมย", "วันนี้อากาศดีมาก", "моя карта украдена", "сегодня хорошая погода", "x" * 150]
    vectors = world.embed(texts)
    assert np.triu(vectors @ vectors.T, 1).max() < 0.3
    alike = world.embed(["👍👍", "บัตรของฉันถูกขโมยไป", "моя карта была украдена"])
    assert (alike @ vectors.T).argmax(axis=1).tolist() == [0, 2, 4]
    assert np.vecdot(*world.embed(["Where is my parcel?", "Where is my parcel? 😡"])) > 0.85


def test_a_world_that_began_in_english_keeps_its_model_and_says_so(fit):
    english = fit("text", TAUGHT.text[:50], list(TAUGHT.label[:50]))
    german = [f"Meine Bestellung Nummer {number} ist noch nicht angekommen" for number in range(9)]
    encoder, _ = english.encoder.fit(english.pack(german), ["delivery"] * 9)
    assert "all-MiniLM" in encoder.describe()["text"] and "'multilingual'" in encoder.describe()["text"]


def test_a_row_is_read_for_the_meaning_of_each_field(tmp_path, rng):
    """The telling field is now one and now the other, beside a category that tells nothing."""

    def rows(tickets):
        first, queues = rng.random(len(tickets)) < 0.5, rng.choice(["web", "mail", "phone"], len(tickets))
        texts = zip(np.where(first, tickets.text, None), np.where(first, "", tickets.text), queues, strict=True)
        return [{"title": title, "body": body, "queue": queue} for title, body, queue in texts]

    with World.create(tmp_path / "world", kind="table") as world:
        world.teach(rows(TAUGHT), TAUGHT.label)
        assert world.columns() == {"body": "text", "queue": "category", "title": "text"}
        assert "MiniLM" in world.describe_input()["(model)"]
        assert np.mean(world.recognize(rows(FRESH)).closest == FRESH.label) > 0.8
        odd = {"title": "The volcano on the island erupted", "body": "", "queue": "web"}
        assert next(iter(world.explain(odd).unusual_columns)) == "title"
