"""From a text to one vector: its passages' vectors, weighted towards the start and towards what is telling."""

import re
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import batched, islice
from typing import NamedTuple, Self

import numpy as np

from openworld.encoders.running import unit_length
from openworld.encoders.text.model import WORDS_WEIGHT, SentenceModel
from openworld.encoders.text.passages import passages_of
from openworld.encoders.text.topics import FOLDS, Topics
from openworld.encoders.text.words import spelling, words_of

BUDGET = 320  # tokens of a text that the transformer reads: half from the start, and half the most telling of the rest
OPENING = 1_200  # characters of an example, whose words make the topics
FADING = 64  # tokens from the start, where a passage's weight has halved
LEAST_PLACE = 0.25  # of the start's weight, however late a passage comes
WEAK_START = 0.1  # this share of the examples start with a less telling passage than is presumed of any text
TEMPERATURE = 0.04  # a passage this much nearer to a topic weighs e times more
AMPLE = 0.1  # of relevance above the presumed; passages beyond it weigh alike, or one would drown the others
LONG_TOKEN = 10  # characters; no text averages more
CHUNK_TEXTS = 1_024  # read at a time, which bounds the memory that a batch needs
MAX_REMEMBERED = 40_000  # passages

_INSTRUCTIONS = re.compile(r"<!--[^<]{0,2000}?-->")  # of a form, which its reader never sees


class _Passage(NamedTuple):
    text: str
    tokens: list[int]
    weight: float  # by its length and place


@dataclass(frozen=True, eq=False)
class Reader:
    model: SentenceModel
    boilerplate: Collection[int] = frozenset()
    by_words: Topics | None = None  # cheap, and picks the passages of a long text
    by_meaning: Topics | None = None
    presumed: float = 0  # the least relevance of a start, or a footer on a taught subject would hide a new subject
    remembered: dict[str, np.ndarray] = field(default_factory=dict)  # the examples' passages, which are read again

    def fit(self, texts: Sequence[str], labels: Sequence[str] | None) -> tuple[Self, np.ndarray]:
        """With topics if there are classes to tell apart; and the texts' mean vector."""
        if labels is None or len(set(labels)) < 2:
            return self, self.read(texts, remember=True).mean(axis=0)
        cut, folds = [self._passages(text) for text in texts], np.array([_fold(text) for text in texts])
        openings = self.model.tokens([" ".join(passages)[:OPENING] for passages in cut])
        reader = replace(self, by_words=Topics.fit(self.model.words(openings), labels, folds))
        vectors = reader.read(texts, remember=True)
        topics, starts = Topics.fit(vectors, labels, folds), reader.read([passages[0] for passages in cut])
        relevance = np.concatenate([topics.relevance(starts[folds == fold], fold) for fold in range(FOLDS)])
        presumed = float(np.quantile(relevance, WEAK_START))
        return replace(reader, by_meaning=topics, presumed=presumed), vectors.mean(axis=0)

    def read(self, texts: Sequence[str], remember: bool = False) -> np.ndarray:
        """Unit vectors."""
        chunks = [self._read(chunk, remember) for chunk in batched(texts, CHUNK_TEXTS, strict=False)]
        return np.concatenate(chunks) if chunks else np.empty((0, sum(self.widths)), np.float32)

    @cached_property
    def widths(self) -> list[int]:
        """Of the meaning, and of the words if they are kept."""
        return [self.model.width] * (1 + self.model.keeps_words)

    def _read(self, texts: Sequence[str], remember: bool) -> np.ndarray:
        cut = [self._passages(text) for text in texts]
        tokens = iter(self.model.tokens([passage for passages in cut for passage in passages]))
        chosen = [
            self._choose(text, parts, [*islice(tokens, len(parts))]) for text, parts in zip(texts, cut, strict=True)
        ]
        distinct = {passage.text: passage.tokens for passages in chosen for passage in passages}
        vector_of = dict(zip(distinct, self._embed(distinct, remember), strict=True))
        pooled = np.empty((len(texts), sum(self.widths)), np.float32)
        for row, (text, passages) in enumerate(zip(texts, chosen, strict=True)):
            if len(passages) == 1:
                pooled[row] = vector_of[passages[0].text]
                continue
            vectors = np.array([vector_of[passage.text] for passage in passages])
            weights = np.array([passage.weight for passage in passages])
            if self.by_meaning:
                relevance = self.by_meaning.relevance(vectors, _fold(text))
                relevance[0] = max(relevance[0], self.presumed)
                weights *= np.exp(np.minimum(relevance, self.presumed + AMPLE) / TEMPERATURE)
            pooled[row] = weights / weights.sum() @ vectors
        meaning, words = np.hsplit(pooled, [self.model.width])
        return unit_length(np.hstack([unit_length(meaning), WORDS_WEIGHT * unit_length(words)]))

    def _passages(self, text: str) -> list[str]:
        return passages_of(_INSTRUCTIONS.sub("", text).strip() or text, self.boilerplate)

    def _choose(self, text: str, passages: list[str], tokens: list[list[int]]) -> list[_Passage]:
        if len(passages) == 1:
            return [_Passage(passages[0], tokens[0], 1)]
        lengths = np.array([len(ids) + 1 for ids in tokens])
        if self.by_words is None and len(text) <= LONG_TOKEN * self.model.room:  # no passage is known to tell more
            (whole,) = self.model.tokens([text])
            if len(whole) <= self.model.room:
                return [_Passage(text, whole, 1)]
        before = lengths.cumsum() - lengths
        weights = np.sqrt(lengths) * np.maximum(1 / (1 + before / FADING), LEAST_PLACE)
        rows = np.arange(len(passages))
        if lengths.sum() > BUDGET:
            # With no topics, the golden ratio spreads the choice evenly.
            merit = (
                self.by_words.relevance(self.model.words(tokens), _fold(text)) if self.by_words else rows * 0.618 % 1
            )
            order = np.argsort(np.where(before < BUDGET / 2, -np.inf, -merit), kind="stable")
            ranked = lengths[order]
            rows = np.sort(order[ranked.cumsum() - ranked < BUDGET])
        return [_Passage(passages[row], tokens[row], weights[row]) for row in rows.tolist()]

    def _embed(self, passages: dict[str, list[int]], remember: bool) -> np.ndarray:
        new = [text for text in passages if text not in self.remembered]
        meanings = dict(zip(new, self.model.meanings([passages[text] for text in new]), strict=True))
        vectors = np.array([meanings[text] if text in meanings else self.remembered[text] for text in passages])
        if remember and len(self.remembered) < MAX_REMEMBERED:
            self.remembered.update(meanings)
        if self.model.keeps_words:
            vectors = np.hstack([vectors, self.model.words(list(passages.values()))])
        for vector, (text, tokens) in zip(vectors, passages.items(), strict=True):
            if self.model.may_miss_words(text, tokens):
                self._spell_out(text, vector)
        return vectors

    def _spell_out(self, text: str, vector: np.ndarray) -> None:
        """A model makes one vector of all that it cannot read. Such words take their share by their spelling."""
        words = words_of(text)
        readable = dict(zip(words, self.model.reads(words), strict=True))
        if missed := [word for word in words if not readable[word]]:
            share = len(missed) / (len(missed) + sum(readable[word] and word[0].isalnum() for word in words))
            share **= 2  # the model sees past a stray emoji
            length = np.linalg.norm(vector)
            vector[:] = (1 - share) * vector + share * length * spelling(missed, len(vector))


def _fold(text: str) -> int:
    return zlib.crc32(text.encode()) % FOLDS
