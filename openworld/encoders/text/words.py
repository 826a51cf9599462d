"""Whole words and sentences in any script, and vectors for words that need no vocabulary."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from icu4py.breakers import SentenceBreaker, WordBreaker

STEM = 6  # letters; beyond them, words mostly differ in their endings

_ASCII_WORD = re.compile(r"\w+(?:'\w+)?|[^\w\s]")
_TITLE = re.compile(r"\b(?:Mrs?|Ms|Dr|St|Nr|[A-Z])\. $")
_OTHER_LETTER = re.compile(r"[^\W\d\x00-\u024f\u1e00-\u1eff]")


def words_of(text: str) -> list[str]:
    """In lower case, with each mark and emoji a word. Scripts without spaces are cut by ICU's dictionaries."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    plain = unicodedata.normalize("NFC", text).casefold().replace("’", "'")
    return [word for word in WordBreaker(plain, "und") if not word.isspace()]


def sentences_of(line: str) -> list[str]:
    """ICU's own list of abbreviations would take fifty times as long as the rest."""
    sentences: list[str] = []
    for part in SentenceBreaker(line, "und"):
        if sentences and _TITLE.search(sentences[-1][-6:]):
            sentences[-1] += part
        else:
            sentences.append(part)
    return [sentence for part in sentences if (sentence := part.strip())]


def in_other_script(word: str) -> bool:
    """Whether it has a letter that is not Latin."""
    return bool(_OTHER_LETTER.search(word))


def spelling(words: Iterable[str], width: int) -> np.ndarray:
    """A unit vector that is near another only as far as the two share words."""
    names = sorted({name for word in words for name in (word, word[:STEM])})
    total = np.sum([code(name, width) for name in names], axis=0)
    return np.asarray(total / np.linalg.norm(total))


@lru_cache(maxsize=8_192)
def code(name: str, width: int) -> np.ndarray:
    """A random unit vector, always the same for a name."""
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(name.encode()).digest(-(-width // 8)), np.uint8))
    return np.asarray((2.0 * bits[:width] - 1) / width**0.5, np.float32)
