"""Decides from a column's name and cells how to treat it."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from openworld.encoders.table.hashing import UNSPACED

Treatment = Literal["number", "category", "text", "ignore"]

ID, MOMENT, COUNTER = "an id, as its values hardly repeat", "a date or time", "a counter"

NEARLY_ALL = 0.9  # of the cells; when this many differ, the next will be new too
TYPO_SHARE = 0.1  # of the numbers; more cells than this that are none are no accident
SCALE_STEPS = 10  # this few different numbers may be the names of grades
MIN_CELLS = 20  # fewer may all differ by chance
MIN_NUMBERED = 5  # unless each has digits in it, like T-1042
TEXT_WORDS = 3  # on average; shorter phrases are names of things
NAMED_TEXT_WORDS = 1.5  # under a name such as "subject"
COUNTER_SPAN = 2  # whole numbers that never repeat, yet fill half their range, were counted out and not measured
EPOCH_SECONDS = (9.4e8, 4.2e9)  # the years 2000 to 2100

_ID_WORDS = frozenset({"id", "uid", "uuid", "guid", "key", "idx", "unnamed", "seq", "sequence", "serial", "rowid"})
_PROSE_WORDS = frozenset({"title", "subject", "summary", "headline", "body", "text", "description", "message"})
_COUNTER_WORDS = frozenset({"index", "row", "no", "nr", "number", "offset"})
_TIME_WORDS = frozenset({"time", "timestamp", "ts", "date", "datetime", "epoch", "at", "created", "updated"})
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_TEXT_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_MOMENT = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d?:\d\d:\d\d(?:\.\d+)?"
    rf"|(?:[a-z]{{3}},? )?(?:\d\d?[-/ ]{_MONTH}[-/ ]\d{{2,4}}|{_MONTH} +\d\d?(?:,? \d{{4}})?))"
    r"(?:[t :,]+\d\d?:\d\d[\d:.,]* ?(?:[ap]m)? ?(?:[a-z]{1,4})? ?(?:[+-]?[\d:]{2,5})?)?"
)


def holds_numbers(numbers: np.ndarray, others: Sequence[str]) -> bool:
    """Whether a column's other cells are typos among its numbers, and not categories like the "5+" after 1 to 4."""
    stray = len(others) <= max(1, TYPO_SHARE * len(numbers)) and len(numbers) > len(others)
    is_a_scale = len(np.unique(numbers)) <= SCALE_STEPS and len(others) > 2 * len(set(others))
    return stray and not is_a_scale


def infer(name: str, values: np.ndarray | Sequence[str]) -> tuple[Treatment, str]:
    """The treatment, and for an ignored column the reason. `values` are its numbers or its words, without gaps."""
    if len(values) == 0:
        return "ignore", "always empty"
    name_words = [word.casefold() for word in _NAME_WORD.findall(name)] or ["" if name.strip() else "unnamed"]
    return _of_numbers(values, name_words) if isinstance(values, np.ndarray) else _of_words(values, name_words)


def _of_words(words: Sequence[str], name_words: Sequence[str]) -> tuple[Treatment, str]:
    if sum(bool(_MOMENT.fullmatch(word)) for word in words) >= NEARLY_ALL * len(words):
        return "ignore", MOMENT
    distinct = len(set(words)) / len(words)
    length = sum(len(_TEXT_WORD.findall(word)) for word in words) / len(words)
    if length >= (NAMED_TEXT_WORDS if name_words[-1] in _PROSE_WORDS else TEXT_WORDS) and distinct > 1 - NEARLY_ALL:
        return "text", ""
    numbered = len(words) >= MIN_NUMBERED and all(any(map(str.isdigit, word)) for word in words)
    if distinct >= NEARLY_ALL and (name_words[-1] in _ID_WORDS or numbered or len(words) >= MIN_CELLS):
        return "ignore", ID
    return "category", ""


def _of_numbers(numbers: np.ndarray, name_words: Sequence[str]) -> tuple[Treatment, str]:
    distinct, many = len(np.unique(numbers)) / len(numbers), len(numbers) >= MIN_CELLS
    low, high = float(numbers.min()), float(numbers.max())
    is_epoch = any(EPOCH_SECONDS[0] <= low / unit and high / unit <= EPOCH_SECONDS[1] for unit in (1, 1e3, 1e6, 1e9))
    looks_like_time = _TIME_WORDS.intersection(name_words) or (many and distinct >= NEARLY_ALL)
    if (is_epoch and looks_like_time) or name_words[-1] in ("timestamp", "date", "datetime"):
        return "ignore", MOMENT
    if (numbers == np.round(numbers)).all():
        if name_words[-1] in _ID_WORDS:
            return ("ignore", ID) if distinct > 0.5 else ("category", "")
        counted = many and high - low < COUNTER_SPAN * len(numbers)
        if distinct == 1 and (counted or name_words[-1] in _COUNTER_WORDS):
            return "ignore", COUNTER
    return "number", ""
