"""A template as a person reads it."""

import re
from collections.abc import Collection, Sequence

from openworld.encoders.log.entries import LEVEL
from openworld.encoders.log.masking import masked
from openworld.encoders.log.tokens import shape_of, tokens_of
from openworld.encoders.log.vocabulary import PREPOSITIONS
from openworld.recognition.templates.shapes import MAX_TOKENS, VALUE, WordRole, skeleton_of

MARK = "<*>"
MAX_LENGTH = 500
NAME_WORDS, NAME_LENGTH = 6, 60

_MESSAGE_FIELD = re.compile(r'\b(?:msg|message|event)(?:=|": ?)"([^"]*)')
_HEADER = re.compile(rf"^(?:.{{0,80}}?(?::| -|\]) |.{{0,80}}?\b(?:{LEVEL}) )(?=.*\w)")
_MARK_AFTER_PREPOSITION = re.compile(rf" (?:to|{'|'.join(PREPOSITIONS)}) <\*>")
_MARKS_IN_A_ROW = re.compile(r"<\*>(?:[ :,]*<\*>)+")


def template_of(entries: Sequence[bytes], values: Collection[str]) -> str:
    """The first entry, with a mark for each value and for each word that another entry lacks.

    `values` are the words known to be variable. They count only where values often stand, lest a message be hidden.
    """
    first, *others = masked(entries)
    line, shapes = first.decode(errors="replace"), set(map(shape_of, others))
    pieces, tokens, done = [], tokens_of(line), 0
    for code, start, end in tokens:
        is_value = skeleton_of(code) == VALUE or (code in values and WordRole.of(code) != WordRole.WORD)
        if is_value or not all(code in shape for shape in shapes):
            pieces += [line[done:start], MARK]
            done = end
    pieces.append(line[done:] if len(tokens) < MAX_TOKENS else line[done : tokens[-1].end] + "…")
    text = _MARKS_IN_A_ROW.sub(MARK, " ".join("".join(pieces).split()))
    return text if len(text) <= MAX_LENGTH else text[: MAX_LENGTH - 1] + "…"


def name_for(template: str) -> str | None:
    """The opening words of its message."""
    field = _MESSAGE_FIELD.search(template)
    words: list[str] = []
    for clause in _MARK_AFTER_PREPOSITION.split(field[1] if field else _HEADER.sub("", template)):
        if len(words) < 2:
            words += re.findall(r"[^\W\d][\w.'-]*", clause)
    return " ".join(words[:NAME_WORDS])[:NAME_LENGTH].strip(" .'-") or None
