"""Tells whether examples need the multilingual model."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from openworld.encoders.text.boilerplate import own_words
from openworld.encoders.text.words import in_other_script

SAMPLE = 300  # texts
OPENING = 300  # characters of each
MIN_WORDS = 3  # fewer, in Latin letters, could be any language
ENGLISH_ODDS = 0.1  # a text is foreign when English is this unlikely beside the likeliest language
# Common in English and in no other large language, so most English texts need no closer look.
_ENGLISH = re.compile(r"\b(?:the|and|with|not|how|what|you|this|that|from|when|have|it|can|does|why)\b", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]{2,}")


def mostly_english(texts: Sequence[str], foreign_share: float) -> bool:
    """Whether less than this share of the texts is clearly in another language."""
    sample = [own_words(text)[:OPENING] for text in texts[:: len(texts) // SAMPLE + 1]]
    allowed = foreign_share * len(sample)
    doubtful = [text for text in sample if not _ENGLISH.search(text)]
    return not doubtful or len(doubtful) < allowed or sum(map(_foreign, doubtful)) < allowed


def _foreign(text: str) -> bool:
    words = _WORD.findall(text)
    if 2 * sum(len(word) for word in words if in_other_script(word)) > sum(map(len, words)):
        return True
    if len(words) < MIN_WORDS:
        return False
    chances = dict(_identifier().rank(" ".join(words).lower()))
    return bool(chances["en"] < ENGLISH_ODDS * max(chances.values()))


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
