"""Which words a text uses, as a vector. A sentence model blurs the one rare word that often tells a class."""

from pathlib import Path

import numpy as np
import safetensors

from openworld.encoders.hub import SAFETENSORS, read_config
from openworld.encoders.running import unit_length

WEIGHT = 0.7  # beside a sentence vector of length 1, which makes words a third of a squared distance
# The origin that the default model names, wherever it is copied. Words would part a multilingual model's languages.
ENGLISH_MINILM = "nreimers/MiniLM-L6-H384-uncased"


class BagOfWords:
    """The sum of the model's own word embeddings, each weighted by its length, which is least for common words."""

    @staticmethod
    def suit(folder: Path) -> bool:
        named = read_config(folder, "config.json").get("_name_or_path")
        return bool(named == ENGLISH_MINILM) and (folder / SAFETENSORS).exists()

    def __init__(self, folder: Path) -> None:
        with safetensors.safe_open(folder / SAFETENSORS, "numpy") as weights:
            self._table = weights.get_tensor("embeddings.word_embeddings.weight")

    def embed(self, ids: np.ndarray) -> np.ndarray:
        """From (passages, length) ids."""
        words = self._table[ids]
        lengths = np.sqrt(np.vecdot(words, words))
        return np.asarray(WEIGHT * unit_length((words * lengths[..., None]).sum(axis=1)))
