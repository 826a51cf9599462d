"""Teaching a log without labels."""

from collections import defaultdict

from openworld.encoders.log.encoder import LogCodec
from openworld.encoders.log.masking import masked
from openworld.encoders.log.tokens import shape_of
from openworld.recognition.templates.shapes import skeleton_of, words_of

USUAL = "usual"
LINES_PER_TEMPLATE = 10  # one would do for the model; a person browsing the class wants a few


class Thinner:
    """Says which lines are worth teaching: the first few with the same words, and none that is a bad item."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = defaultdict(int)

    def __call__(self, line: str) -> bool:
        return self.many([line])[0]

    def many(self, lines: list[str]) -> list[bool]:
        """Many times quicker than a call for each."""
        packed = LogCodec().pack(lines)
        shapes = map(shape_of, masked(packed.contents))
        return [place not in packed.errors and self._is_wanted(shape) for place, shape in enumerate(shapes)]

    def _is_wanted(self, shape: str) -> bool:
        words = words_of(skeleton_of(shape))
        self._counts[words] += 1
        return self._counts[words] <= LINES_PER_TEMPLATE
