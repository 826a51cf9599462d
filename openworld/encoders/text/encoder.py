"""The codec and the encoder for text."""

from collections.abc import Sequence
from typing import Any

from openworld.encoders.base import Encoded, Packed
from openworld.encoders.features import Pretrained
from openworld.encoders.packing import a_type, is_data_frame, pack_each
from openworld.errors import OpenWorldError

MAX_CHARACTERS = 200_000  # about sixty pages; every one of them is read, which takes seconds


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


class TextEncoder(Pretrained):
    """Unit-length sentence embeddings from a Hugging Face model or a folder."""

    tag = "text"

    def _encode(self, contents: Sequence[bytes]) -> Encoded:
        from openworld.encoders.text.model import sentence_model

        return Encoded(sentence_model(self.model).embed([content.decode() for content in contents]), {})
