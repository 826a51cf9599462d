"""A sentence model: tokenise, cut into passages, run those of equal length together, and pool."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from tokenizers import Tokenizer

from openworld.encoders.hub import loading, model_folder, read_config
from openworld.encoders.running import run_all, unit_length
from openworld.encoders.text.backends import backend_for
from openworld.encoders.text.lexical import BagOfWords

TOKENIZER, LENGTHS, POOLING = "tokenizer.json", "sentence_bert_config.json", "1_Pooling/config.json"
MAX_PASSAGE = 256  # tokens, for a model that does not say what length it was trained on
CHUNK_TEXTS = 4_096  # tokenised at a time, which bounds the memory that a batch needs


class SentenceModel:
    """Nothing is padded, so a text's vector owes nothing to the others in its batch."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer = _tokenizer(folder)
        positions = read_config(folder, "config.json").get("max_position_embeddings", MAX_PASSAGE)
        trained_on = read_config(folder, LENGTHS).get("max_seq_length") or MAX_PASSAGE
        marked, bare = (self._tokenizer.encode("a", add_special_tokens=marks).ids for marks in (True, False))
        first = marked.index(bare[0])
        self._opening, self._closing = marked[:first], marked[first + len(bare) :]
        self._passage = min(trained_on, positions) - len(marked) + len(bare)
        self._pool = _pooling(folder)
        self._backend = backend_for(folder)
        self._words = BagOfWords(folder) if BagOfWords.suit(folder) else None
        self._width = self._embed_passages(np.array([marked])).shape[-1]

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors. A long text's is the mean of its passages', weighted by their lengths."""
        vectors = np.zeros((len(texts), self._width), np.float32)
        for at in range(0, len(texts), CHUNK_TEXTS):
            batches = self._batches(texts[at : at + CHUNK_TEXTS])
            pooled = run_all(self._embed_passages, [ids for _, ids in batches], self._backend.side_by_side)
            for (rows, ids), passages in zip(batches, pooled, strict=True):
                np.add.at(vectors, at + rows, passages * ids.shape[1])
        return unit_length(vectors)

    def _embed_passages(self, ids: np.ndarray) -> np.ndarray:
        meaning = unit_length(self._pool(self._backend.run(ids)))
        if self._words is None:
            return meaning
        return np.hstack([meaning, self._words.embed(ids[:, len(self._opening) : ids.shape[1] - len(self._closing)])])

    def _batches(self, texts: Sequence[str]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each batch's rows in `texts`, and its token ids."""
        by_length = defaultdict(list)
        for row, encoding in enumerate(self._tokenizer.encode_batch(list(texts), add_special_tokens=False)):
            ids = encoding.ids
            count = max(1, -(-len(ids) // self._passage))
            for part in range(count):
                passage = ids[part * len(ids) // count : (part + 1) * len(ids) // count]
                by_length[len(passage)].append((row, self._opening + passage + self._closing))
        batches = []
        for length, passages in sorted(by_length.items(), reverse=True):
            size = max(1, self._backend.batch_tokens // (length + 2))
            for at in range(0, len(passages), size):
                rows, tokens = zip(*passages[at : at + size], strict=True)
                batches.append((np.array(rows), np.array(tokens, np.int64)))
        return batches


@lru_cache(maxsize=4)
def sentence_model(name: str) -> SentenceModel:
    with loading(name, "text"):
        return SentenceModel(model_folder(name, TOKENIZER, LENGTHS, POOLING))


def _tokenizer(folder: Path) -> Any:
    """One that neither pads nor cuts. From tokenizers 1.0 on, it is the compiled form that encodes."""
    described = Tokenizer.from_str(
        orjson.dumps(read_config(folder, TOKENIZER) | {"padding": None, "truncation": None}).decode()
    )
    return described.compile() if hasattr(described, "compile") else described


def _pooling(folder: Path) -> Callable[[np.ndarray], np.ndarray]:
    """As the model's sentence-transformers settings ask; the mean over tokens without them."""
    config = read_config(folder, POOLING)
    if config.get("pooling_mode_cls_token") or config.get("pooling_mode") == "cls":
        return lambda tokens: tokens[:, 0]
    if config.get("pooling_mode_lasttoken") or config.get("pooling_mode") == "lasttoken":
        return lambda tokens: tokens[:, -1]
    return lambda tokens: tokens.mean(axis=1)
