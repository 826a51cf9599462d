"""Cuts a text into the passages that are read one by one, and learns which sentences are boilerplate."""

import math
import re
import textwrap
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from openworld.encoders.text.words import sentences_of

SHORT_LINE = 200  # bytes; such a line is read whole, as its sentences explain each other
LONGEST = 400  # bytes of a passage, which any model's window holds
MIN_REPEATS, REPEATED_SHARE = 3, 0.01  # of the examples have a sentence, before it can be boilerplate
DEVIATIONS = 3  # from chance, in its spread over the classes, make a sentence telling

_WRAPPED = re.compile(r"\n(?<=.{54}[^\n.!?:]\n)(?=[a-zà-ÿ])")  # a mail program's line break within a sentence
_DIGITS = re.compile(r"\d+")


def passages_of(text: str, boilerplate: Collection[int]) -> list[str]:
    """Short lines and long ones' sentences, each once whatever its numbers. If all is boilerplate, all is kept."""
    passages = []
    for line in _lines(text):
        if boilerplate:
            line = " ".join(sentence for sentence in sentences_of(line) if _mark(sentence) not in boilerplate)
        for sentence in [line] if len(line.encode()) <= SHORT_LINE else sentences_of(line):
            size = len(sentence.encode())
            passages += [sentence] if size <= LONGEST else textwrap.wrap(sentence, LONGEST * len(sentence) // size)
    distinct: dict[int, str] = {}
    for passage in filter(None, passages):
        distinct.setdefault(_mark(passage), passage)
    return list(distinct.values()) or (passages_of(text, ()) if boilerplate else [text])


def repeated_sentences(texts: Sequence[str], labels: Sequence[str]) -> list[int]:
    """Marks of the sentences that come with many texts and say nothing of their class."""
    classes_of: dict[int, Counter[str]] = defaultdict(Counter)
    alone = set()
    for text, label in dict(zip(texts, labels, strict=True)).items():
        marks = {_mark(sentence) for line in _lines(text) for sentence in sentences_of(line)}
        if len(marks) == 1:
            alone |= marks
        for mark in marks:
            classes_of[mark][label] += 1
    sizes, least = Counter(labels), max(MIN_REPEATS, REPEATED_SHARE * len(texts))

    def is_idle(counts: Counter[str]) -> bool:
        """By a G-test: a form's heading that leans to one class is evidence, and stays."""
        rate, freedom = counts.total() / len(labels), len(sizes) - 1
        g = 2 * sum(count * math.log(count / (rate * sizes[label])) for label, count in counts.items())
        return len(counts) > 1 and g < freedom + DEVIATIONS * math.sqrt(2 * freedom)

    common = {mark: counts for mark, counts in classes_of.items() if counts.total() >= least and mark not in alone}
    return sorted(mark for mark, counts in common.items() if is_idle(counts))


def _lines(text: str) -> list[str]:
    return [line for raw in _WRAPPED.sub(" ", text).split("\n") if (line := " ".join(raw.split()))]


def _mark(sentence: str) -> int:
    return zlib.crc32(_DIGITS.sub("0", sentence.casefold()).encode())
