import pytest

from openworld.discovery.words import telling


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("บัตรถูกขโมย", {"บัตร", "ถูก", "ขโมย"}),
        ("快递丢失", {"快递", "丢失"}),
        ("कार्ड चोरी", {"कार्ड", "चोरी"}),
        ("The card 4a was stolen!\n\nKind regards\nAccounts desk", {"card", "stolen"}),
    ],
)
def test_an_alerts_words_are_whole_and_the_writers_own(text, words):
    assert set(telling([text] * 5, {})) == words
