"""The codec and the encoder for text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from openworld.encoders.base import Encoded, Packed
from openworld.encoders.choices import ENGLISH, MULTILINGUAL
from openworld.encoders.features import STUDIED_ROWS, Block, Pretrained, evenly
from openworld.encoders.packing import a_type, is_data_frame, pack_each
from openworld.encoders.text.boilerplate import own_words
from openworld.encoders.text.language import mostly_english
from openworld.encoders.text.passages import SHORT_LINE, passages_of, repeated_sentences
from openworld.encoders.text.phrases import Phrases
from openworld.encoders.text.recipe import FILES
from openworld.encoders.text.topics import Topics
from openworld.errors import OpenWorldError
from openworld.parts import Part

if TYPE_CHECKING:
    from openworld.encoders.text.model import SentenceModel
    from openworld.encoders.text.reading import Reader

MAX_CHARACTERS = 200_000  # about sixty pages
FOREIGN_SHARE = 0.1  # of the examples; for fewer, the English model's lead on the rest counts for more
SETTLED = 50  # examples tell the language, and which phrases are common
PHRASES_WEIGHT = 1.0

_LEARNED = {"boilerplate", "mean", "presumed", "by_words", "by_meaning", "phrases", "rarities", "is_long"}


class TextCodec:
    """Stores UTF-8."""

    def pack(self, items: Any) -> Packed:
        if is_data_frame(items):
            raise OpenWorldError("a text world takes a list of strings, not a DataFrame; pass its text column")
        return pack_each(items, self._pack_one, "a list of strings")

    def unpack(self, content: bytes) -> str:
        return content.decode()

    def _pack_one(self, item: Any) -> bytes:
        if not isinstance(item, str):
            raise OpenWorldError(f"a text must be a string, not {a_type(item)}")
        if len(item) > MAX_CHARACTERS:
            raise OpenWorldError(f"the text has {len(item):,} characters, and the limit is {MAX_CHARACTERS:,}")
        if not item.strip():
            raise OpenWorldError("the text is empty")
        try:
            return item.encode()
        except UnicodeEncodeError:
            raise OpenWorldError("the text is not valid Unicode: it holds half of a surrogate pair") from None


@dataclass(frozen=True, eq=False)
class TextEncoder(Pretrained):
    """A text's meaning by a sentence model, then its words, then the phrases that the examples have in common."""

    tag = "prose"
    files = FILES

    chooses: bool = False  # the examples may still choose between the English and the multilingual model
    foreign: bool = False  # many examples are in a language that the model does not read
    learned: Mapping[str, np.ndarray] = field(default_factory=dict)
    remembered: dict[str, np.ndarray] = field(default_factory=dict)  # not stored; it spares reading examples twice

    @property
    def learns(self) -> bool:
        return True

    @property
    def blocks(self) -> list[Block]:
        meaning, *words = self._reader.widths
        blocks = [Block("meaning", meaning), *(Block("words", width, optional=True) for width in words)]
        if self._phrases:  # a long text has enough of them to be known by
            blocks.append(Block("phrases", self._phrases.width, float(self.learned["is_long"]), optional=True))
        return blocks

    def choose_model(self, texts: Sequence[str], labels: Sequence[str] | None) -> Self:
        """Once enough examples have chosen, the model changes only when the owner says so."""
        foreign = self.model in (ENGLISH, MULTILINGUAL) and not mostly_english(texts, FOREIGN_SHARE)
        chosen = self
        if self.chooses and (model := MULTILINGUAL if foreign else ENGLISH) != self.model:
            chosen = type(self)(model)
        chooses = self.chooses and len(labels or ()) < SETTLED
        return replace(chosen.pinned(), chooses=chooses, foreign=foreign and chosen.model == ENGLISH)

    def study(self, texts: Sequence[str], labels: Sequence[str] | None) -> Self:
        """Learns the boilerplate, the topics and the phrases of these texts."""
        from openworld.encoders.text.reading import Reader

        texts = [own_words(text) for text in texts]
        boilerplate = repeated_sentences(texts, labels) if labels else []
        reader, mean = Reader(self._model, frozenset(boilerplate), remembered=self.remembered).fit(texts, labels)
        learned = {"boilerplate": np.array(boilerplate, np.uint32), "mean": mean, "presumed": np.array(reader.presumed)}
        if reader.by_words and reader.by_meaning:
            learned |= {"by_words": reader.by_words.directions, "by_meaning": reader.by_meaning.directions}
        if labels and len(texts) >= SETTLED:
            kept = [" ".join(passages_of(text, reader.boilerplate)) for text in texts]
            phrases = Phrases.fit(kept)
            learned |= {"phrases": phrases.marks, "rarities": phrases.rarities}
            learned["is_long"] = np.array(np.median([*map(len, kept)]) > SHORT_LINE)
            learned["mean"] = np.append(mean, PHRASES_WEIGHT * phrases.vectors(kept).mean(axis=0))
        return replace(self, learned=learned)

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """An empty text, which only a table can hold, is the mean of the others."""
        filled = [row for row, text in enumerate(texts) if text]
        own = [own_words(texts[row]) for row in filled]
        found = self._reader.read(own)
        if self._phrases:
            kept = [" ".join(passages_of(text, self._reader.boilerplate)) for text in own]
            found = np.hstack([found, PHRASES_WEIGHT * self._phrases.vectors(kept)])
        if len(filled) == len(texts):
            return found
        vectors = np.zeros((len(texts), found.shape[1]), np.float32)
        vectors[:] = self.learned.get("mean", 0)
        vectors[filled] = found
        return vectors

    def describe(self) -> Mapping[str, str]:
        advice = "; many examples are not in English, so refit with the encoder 'multilingual'" * self.foreign
        reason = ", which reads about fifty languages" * (self.model == MULTILINGUAL)
        return {"text": f"embedded by {self.model}{reason}{advice}"}

    def to_part(self) -> Part:
        names = ("model", "revision", "fingerprint", "chooses", "foreign")
        return Part(self.learned, {"encoder": self.tag, **{name: getattr(self, name) for name in names}})

    @classmethod
    def from_part(cls, part: Part) -> Self:
        return replace(super().from_part(part), learned={name: part.arrays[name] for name in _LEARNED & {*part.arrays}})

    def _fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> Self:
        rows = evenly(np.arange(len(contents)), STUDIED_ROWS).tolist()
        texts = [contents[row].decode() for row in rows]
        chosen = self.choose_model(texts, labels)
        return chosen.study(texts, [labels[row] for row in rows]) if labels else chosen

    def _encode(self, contents: Sequence[bytes]) -> Encoded:
        return Encoded(self.vectors([content.decode() for content in contents]), {})

    @property
    def _model(self) -> SentenceModel:
        from openworld.encoders.text.model import sentence_model

        return sentence_model(self.located)

    @cached_property
    def _reader(self) -> Reader:
        from openworld.encoders.text.reading import Reader

        topics = [Topics(self.learned[name]) if name in self.learned else None for name in ("by_words", "by_meaning")]
        boilerplate = frozenset(self.learned["boilerplate"].tolist() if self.learned else ())
        return Reader(
            self._model, boilerplate, topics[0], topics[1], float(self.learned.get("presumed", 0)), self.remembered
        )

    @cached_property
    def _phrases(self) -> Phrases | None:
        return Phrases(self.learned["phrases"], self.learned["rarities"]) if "phrases" in self.learned else None
