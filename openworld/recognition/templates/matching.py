"""Whether a line has the template of one seen before.

Templates are never mined. A line is aligned with its nearest skeletons, and fits one when every difference is a
value: a word where the other has a value, or a word at a place where those neighbours already disagree. So the
answer does not depend on the order in which lines were seen.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Indel

from openworld.recognition.templates.shapes import VALUE, Role, words_of

NEIGHBOURS = 16
SHARED_PER_VARIED = 2  # words that two lines of one template have in common, for each in which they differ
CACHED = 8192


class Match(NamedTuple):
    words: str  # of the skeleton that fits, or else of the nearest
    fits: bool
    similarity: float  # the share of their words that the two have in common


class Gap(NamedTuple):
    """Where two aligned skeletons differ."""

    start: int  # among our words
    ours: str
    theirs: str
    spare_values: int  # how many more they have there than we


class Skeletons:
    """`variety` says, by role, how many different words must have stood in a place for it to take any word."""

    def __init__(self, skeletons: Iterable[str], variety: Mapping[Role, int]) -> None:
        self._variety = variety
        self._by_words: dict[str, str] = {}
        self._choices: list[str] = []
        self._vocabulary: set[str] = {VALUE}
        self._search = lru_cache(CACHED)(self._search_afresh)
        for skeleton in skeletons:
            self.add(skeleton)

    def add(self, skeleton: str) -> None:
        if (words := words_of(skeleton)) not in self._by_words:
            self._by_words[words] = skeleton
            self._choices.append(words)
            self._vocabulary.update(words)
            self._search.cache_clear()

    def match(self, skeleton: str) -> Match:
        if (words := words_of(skeleton)) in self._by_words:
            return Match(words, True, 1.0)
        for unseen in set(words) - self._vocabulary:  # all alike, so an endless supply of them needs one search
            skeleton = skeleton.replace(unseen, chr(Role.of(unseen)))
        return self._search(skeleton)

    def nearest(self, skeleton: str, count: int) -> list[Match]:
        found = process.extract(words_of(skeleton), self._choices, scorer=Indel.normalized_similarity, limit=count)
        return [Match(words, False, similarity) for words, similarity, _ in found]

    def _search_afresh(self, skeleton: str) -> Match:
        words, near = words_of(skeleton), self.nearest(skeleton, NEIGHBOURS)
        alike = (each for each in near if each.similarity >= SHARED_PER_VARIED / (SHARED_PER_VARIED + 1))
        swaps = {each: found for each in alike if (found := _swaps(skeleton, self._by_words[each.words])) is not None}
        seen: dict[int, set[str]] = defaultdict(set)
        for found in swaps.values():
            for place, word in found.items():
                seen[place].add(word)
        for each, found in swaps.items():
            if all(len(seen[place]) >= self._variety[Role.of(words[place])] for place in found):
                return each._replace(fits=True)
        return near[0] if near else Match("", False, 0.0)


def _swaps(ours: str, theirs: str) -> dict[int, str] | None:
    """The words that they have in place of ours, by our place. None if the two differ in more than values could."""
    swaps: dict[int, str] = {}
    for gap in _gaps(ours, theirs):
        if max(gap.ours + gap.theirs) >= chr(Role.FIXED):
            return None
        surplus = len(gap.ours) - len(gap.theirs)
        if surplus and surplus != gap.spare_values:
            return None
        swaps.update(zip(range(gap.start, gap.start + len(gap.ours)), gap.theirs, strict=False))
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
