"""Whether a line has the template of one seen before.

Templates are never mined. A line is aligned with its nearest skeletons, and fits one when every difference is a
value: a word where the other has a value, a word at a place where those neighbours already disagree, or two words
that are both values elsewhere. So the answer does not depend on the order in which lines were seen.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Indel

from openworld.recognition.templates.shapes import VALUE, WordRole, words_of

NEIGHBOURS = 16
ALIKE = 2 / 3  # the share of their words that two lines of one template have in common
SHORT = 0.4  # the same for short lines, which may differ at one place only, and need as much variety there as a verb
MANY = 5  # different words at one place, which makes them values everywhere
CACHED = 8192

_VERB, _FIXED = chr(WordRole.VERB), chr(WordRole.FIXED)
_NOT_FIXED = re.compile(f"[^{_FIXED}-\U0010ffff]")


class Match(NamedTuple):
    words: str  # of a skeleton
    similarity: float  # the share of their words that the two have in common


class Gap(NamedTuple):
    """Where two aligned skeletons differ."""

    start: int  # among our words
    ours: str
    theirs: str
    spare_values: int  # how many more they have there than we


def values_among(wordings: Iterable[str]) -> frozenset[str]:
    """The words, in every role, that take turns with many others in lines that are otherwise the same."""
    places: dict[tuple[str, str], set[str]] = defaultdict(set)
    for words in wordings:
        for place, word in enumerate(words):
            if word < _FIXED and len(words) > 1:
                places[words[:place], words[place + 1 :]].add(word)
    varied = (words for words in places.values() if len(words) >= MANY and sum(w < _VERB for w in words) >= MANY)
    values = set().union(*varied)
    return frozenset(role.recast(word) for word in values for role in (WordRole.SLOT, WordRole.WORD, WordRole.VERB))


def nearest(words: str, choices: list[str], count: int, at_least: float = 0) -> list[Match]:
    found = process.extract(words, choices, scorer=Indel.normalized_similarity, limit=count, score_cutoff=at_least)
    return [Match(choice, similarity) for choice, similarity, _ in found]


class Skeletons:
    """`variety` says, by role, how many different words must have stood in a place for it to take any word."""

    def __init__(self, skeletons: Iterable[str], variety: Mapping[WordRole, int], values: Collection[str]) -> None:
        self._variety, self._values = variety, values
        self._by_words: dict[str, str] = {}
        self._by_fixed: dict[str, list[str]] = {}
        self._vocabulary: set[str] = {VALUE, *values}
        self._search = lru_cache(CACHED)(self._search_afresh)
        for skeleton in skeletons:
            self.add(skeleton)

    def add(self, skeleton: str) -> None:
        if (words := words_of(skeleton)) not in self._by_words:
            self._by_words[words] = skeleton
            self._by_fixed.setdefault(_NOT_FIXED.sub("", words), []).append(words)
            self._vocabulary.update(words)
            self._search.cache_clear()

    def fitting(self, skeleton: str) -> list[Match]:
        """Those of its template, nearest first."""
        if (words := words_of(skeleton)) in self._by_words:
            return [Match(words, 1.0)]
        return self._search(self.anonymous(skeleton))

    def anonymous(self, skeleton: str) -> str:
        """With all unseen words of a role alike, so that an endless supply of them needs one search."""
        for unseen in set(skeleton) - self._vocabulary:
            skeleton = skeleton.replace(unseen, chr(WordRole.of(unseen)))
        return skeleton

    def _search_afresh(self, skeleton: str) -> list[Match]:
        words = words_of(skeleton)
        near = nearest(words, self._by_fixed.get(_NOT_FIXED.sub("", words), []), NEIGHBOURS, SHORT)
        swaps = {each: found for each in near if (found := _swaps(skeleton, self._by_words[each.words])) is not None}
        swaps = {each: found for each, found in swaps.items() if each.similarity >= ALIKE or len(found) == 1}
        seen: dict[int, set[str]] = defaultdict(set)
        for found in swaps.values():
            for place, theirs in found.items():
                seen[place].add(theirs)

        def is_value(place: int, theirs: str, is_short: bool) -> bool:
            if words[place] in self._values and (theirs in self._values or theirs == VALUE):
                return True
            role = WordRole.VERB if is_short else WordRole.of(words[place])
            return sum(word < _VERB for word in seen[place]) >= self._variety[role]

        return [each for each in swaps if all(is_value(*swap, each.similarity < ALIKE) for swap in swaps[each].items())]


def _swaps(ours: str, theirs: str) -> dict[int, str] | None:
    """What they have in place of our words, by our place. None if the two differ in more than values could."""
    swaps: dict[int, str] = {}
    for gap in _gaps(ours, theirs):
        surplus = len(gap.ours) - len(gap.theirs)
        if max(gap.ours + gap.theirs) >= _FIXED or (surplus and surplus != gap.spare_values):
            return None
        for place, (word, other) in enumerate(zip_longest(gap.ours, gap.theirs, fillvalue=VALUE), gap.start):
            if word == VALUE and other >= _VERB:
                return None
            if word >= _VERB or VALUE not in (word, other):
                swaps[place] = other
    return swaps


def _gaps(ours: str, theirs: str) -> Iterator[Gap]:
    our_words, their_words = words_of(ours), words_of(theirs)
    our_places, their_places = _places(ours), _places(theirs)
    here = there = 0
    for block in Indel.editops(our_words, their_words).as_matching_blocks():
        if (block.a, block.b) != (here, there):
            our_values = our_places[block.a + 1] - our_places[here] - (block.a - here)
            their_values = their_places[block.b + 1] - their_places[there] - (block.b - there)
            yield Gap(here, our_words[here : block.a], their_words[there : block.b], their_values - our_values)
        here, there = block.a + block.size, block.b + block.size


def _places(skeleton: str) -> list[int]:
    """Of its words, between one before its start and one after its end."""
    return [-1, *(place for place, code in enumerate(skeleton) if code != VALUE), len(skeleton)]
