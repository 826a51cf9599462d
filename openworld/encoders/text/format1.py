"""Text as worlds of format 1 read it, which they do until their owner changes the encoder."""

from collections.abc import Sequence
from itertools import batched

import numpy as np

from openworld.encoders.base import Encoded
from openworld.encoders.features import Pretrained
from openworld.encoders.hub import SAFETENSORS, read_config
from openworld.encoders.running import unit_length
from openworld.encoders.text.recipe import LENGTHS, POOLING, TOKENIZER, Recipe

WINDOW = 256  # tokens, for a model that does not say
CHUNK_TEXTS = 4_096
ENGLISH_ORIGIN = "nreimers/MiniLM-L6-H384-uncased"


class PassageMeanEncoder(Pretrained):
    """The mean of a text's equal passages, with no prompt and no layer after the pooling."""

    tag = "text"
    files = (TOKENIZER, LENGTHS, POOLING)

    def _encode(self, contents: Sequence[bytes]) -> Encoded:
        chunks = [self._vectors(chunk) for chunk in batched(map(bytes.decode, contents), CHUNK_TEXTS, strict=False)]
        return Encoded(np.concatenate(chunks or [self._vectors([])]), {})

    def _vectors(self, texts: Sequence[str]) -> np.ndarray:
        from openworld.encoders.text.model import sentence_model

        folder = self.located.folder
        config, pooling = read_config(folder, "config.json"), read_config(folder, POOLING)
        window = read_config(folder, LENGTHS).get("max_seq_length") or WINDOW
        switches = {"cls": "pooling_mode_cls_token", "lasttoken": "pooling_mode_lasttoken"}
        modes = (mode for mode, on in switches.items() if pooling.get(on) or pooling.get("pooling_mode") == mode)
        recipe = Recipe(min(window, config.get("max_position_embeddings", WINDOW)), (next(modes, "mean"),))
        model = sentence_model(self.located, recipe)

        owners, passages = [], []
        for row, ids in enumerate(model.tokens(texts)):
            count = max(1, -(-len(ids) // model.room))
            owners += [row] * count
            passages += [ids[part * len(ids) // count : (part + 1) * len(ids) // count] for part in range(count)]
        found = model.meanings(passages)
        if config.get("_name_or_path") == ENGLISH_ORIGIN and (folder / SAFETENSORS).exists():
            found = np.hstack([found, model.words(passages)])
        lengths = np.array([len(ids) + recipe.window - model.room for ids in passages], np.float32)
        vectors = np.zeros((len(texts), found.shape[1]), np.float32)
        np.add.at(vectors, np.array(owners, int), found * lengths[:, None])
        return unit_length(vectors)
