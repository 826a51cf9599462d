"""A sentence model: tokenise passages, run those of equal length together, and pool."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from tokenizers import Tokenizer

from openworld.encoders.hub import ModelFiles, loading, read_config
from openworld.encoders.running import run_all, unit_length
from openworld.encoders.text.backends import backend_for
from openworld.encoders.text.recipe import TOKENIZER, Recipe
from openworld.encoders.text.words import in_other_script

WORDS_WEIGHT = 0.7  # beside a sentence vector of length 1, which makes words a third of a squared distance
ENGLISH_WORDS = 2594865646  # a checksum by which the English model is known, wherever it is copied or saved again
OTHER_SCRIPTS = 0.1  # of its vocabulary; a model with less has only their letters, and spells their words out


class SentenceModel:
    """Nothing is padded, so a passage's vector owes nothing to the others in its batch."""

    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self.recipe, self._folder, self._backend = recipe, folder, backend_for(folder)
        described = read_config(folder, TOKENIZER) | {"padding": None, "truncation": None}
        self._tokenizer, self._unknown = _compiled(described), _unknown_id(described["model"])
        marked, bare = (self._tokenizer.encode("a", add_special_tokens=marks).ids for marks in (True, False))
        first = marked.index(bare[0])
        self._opening, self._closing = marked[:first], marked[first + len(bare) :]
        self.room = recipe.window - len(marked) + len(bare)  # for a passage's tokens
        prompt = len(self._opening) + len(self.tokens([""])[0])
        self._unpooled = prompt if recipe.prompt and not recipe.pools_prompt else 0
        self.width = self._run(np.array([self._opening + self.tokens(["a"])[0] + self._closing])).shape[1]

    @cached_property
    def keeps_words(self) -> bool:
        """Whether `words` belong in a vector. They would part a multilingual model's languages."""
        table = self._backend.words
        return table is not None and not self.recipe.layers[1:] and zlib.crc32(table[:8].tobytes()) == ENGLISH_WORDS

    def tokens(self, passages: Sequence[str]) -> list[list[int]]:
        texts = [self.recipe.prompt + passage for passage in passages]
        return self._ids([text.lower() for text in texts] if self.recipe.lower_case else texts)

    def meanings(self, passages: Sequence[list[int]]) -> np.ndarray:
        """Unit vectors, as the publisher makes them."""
        by_length = defaultdict(list)
        for row, ids in enumerate(passages):
            by_length[min(len(ids), self.room)].append(row)
        batches = []
        for length, rows in sorted(by_length.items(), reverse=True):
            size = max(1, self._backend.batch_tokens // (length + 2))
            batches += [rows[at : at + size] for at in range(0, len(rows), size)]

        def run(rows: list[int]) -> np.ndarray:
            return self._run(np.array([self._opening + passages[row][: self.room] + self._closing for row in rows]))

        vectors = np.empty((len(passages), self.width), np.float32)
        for rows, pooled in zip(batches, run_all(run, batches, self._backend.side_by_side), strict=True):
            vectors[rows] = pooled
        return vectors

    def words(self, passages: Sequence[list[int]]) -> np.ndarray:
        """Sums of the model's word embeddings, each weighted by its length, which is least for common words.

        They cost next to nothing, and keep the one rare word that a sentence vector blurs.
        """
        table = self._backend.words
        if table is None:
            return np.zeros((len(passages), 0), np.float32)
        sums = np.zeros((len(passages), table.shape[1]), np.float32)
        for row, ids in enumerate(passages):
            embedded = table[ids].astype(np.float32, copy=False)
            sums[row] = np.sqrt(np.vecdot(embedded, embedded)) @ embedded
        return WORDS_WEIGHT * unit_length(sums)

    def may_miss_words(self, passage: str, ids: list[int]) -> bool:
        return not passage.isascii() or self._unknown in ids

    def reads(self, words: Sequence[str]) -> list[bool]:
        """Whether each word is in a vocabulary and a script that the model knows."""
        return [
            bool(ids) and self._unknown not in ids and not (in_other_script(word) and self._latin_only)
            for word, ids in zip(words, self._ids(words), strict=True)
        ]

    @cached_property
    def _latin_only(self) -> bool:
        model = read_config(self._folder, TOKENIZER)["model"]
        if "max_input_chars_per_word" not in model:  # only WordPiece spells its vocabulary in plain letters
            return False
        return sum(map(in_other_script, model["vocab"])) < OTHER_SCRIPTS * len(model["vocab"])

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self._tokenizer.encode_batch(list(texts), add_special_tokens=False)]

    def _run(self, ids: np.ndarray) -> np.ndarray:
        tokens = self._backend.run(ids.astype(np.int64))
        return self.recipe.pool(tokens[:, min(self._unpooled, ids.shape[1] - 1) :])


@lru_cache(maxsize=4)
def sentence_model(files: ModelFiles, recipe: Recipe | None = None) -> SentenceModel:
    with loading(files.name, "text"):
        return SentenceModel(files.folder, recipe or Recipe.read(files.folder))


def _compiled(described: dict[str, Any]) -> Any:
    """From tokenizers 1.0 on, it is the compiled form that encodes."""
    tokenizer = Tokenizer.from_str(orjson.dumps(described).decode())
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _unknown_id(model: dict[str, Any]) -> int | None:
    found: int | None = model["unk_id"] if "unk_id" in model else model["vocab"].get(model.get("unk_token"))
    return found
