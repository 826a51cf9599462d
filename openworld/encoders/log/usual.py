"""Teaching a log without labels."""

from collections import Counter

from openworld.encoders.log.encoder import LogCodec
from openworld.encoders.log.masking import masked
from openworld.encoders.log.tokens import shape_of
from openworld.errors import OpenWorldError
from openworld.recognition.templates.matching import MANY, Skeletons
from openworld.recognition.templates.shapes import WordRole, skeleton_of, words_of

USUAL = "usual"
LINES_PER_TEMPLATE = 10  # one would do for the model; a person browsing the class wants a few
FREE_WORDINGS = 3000  # beyond which a line needs a new template to be taught, and not only new words
MAX_WORDINGS = 20_000
STRAY_ERRORS = 10


class Thinner:
    """Says which lines are worth teaching: the first few with the same words, and none that is a bad item."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._taught = Skeletons((), dict.fromkeys(WordRole, MANY), ())  # stricter than the model will be

    def many(self, lines: list[str]) -> list[bool]:
        packed = LogCodec().pack(lines)
        if len(packed.errors) > max(len(lines) // 2, STRAY_ERRORS):
            raise OpenWorldError(f"Most of these lines cannot be read: {next(iter(packed.errors.values()))}.")
        shapes = map(shape_of, masked(packed.contents))
        return [place not in packed.errors and self._is_wanted(shape) for place, shape in enumerate(shapes)]

    def _is_wanted(self, shape: str) -> bool:
        words = words_of(skeleton := skeleton_of(shape))
        if words not in self._counts:
            if len(self._counts) >= FREE_WORDINGS and self._taught.fitting(skeleton):
                return False
            if len(self._counts) >= MAX_WORDINGS:
                raise OpenWorldError(
                    f"These lines hold more than {MAX_WORDINGS:,} kinds of message, which is too many to be usual. "
                    "If they are prose and not a log, use a text world."
                )
            self._taught.add(skeleton)
        self._counts[words] += 1
        return self._counts[words] <= LINES_PER_TEMPLATE
