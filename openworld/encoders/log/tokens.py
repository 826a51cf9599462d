"""Reads a masked line word by word, and gives each word the role that its place suggests."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from openworld.encoders.log import vocabulary
from openworld.encoders.log.entries import MONTH
from openworld.recognition.templates.shapes import MAX_TOKENS, VALUE, Role

CACHED = 16_384
LONGEST_NAME = 3  # words; more within quotes are a sentence

_WORD = r"[^\W\d][\w$]*+(?:[-.'][^\W\d][\w$]*+)*+"
_TOKEN = re.compile(
    rf"""(?P<value>
        (?:[0a-fA-F]{{1,4}}::?){{2,}}[0a-fA-F]{{0,4}}\b  # a time, or a MAC or IPv6 address
      | (?:[a-z]++:(?=0))??(?<![a-z])0\?[^\s"]*+ | (?:https?|wss?|ftp|file):0(?:[:?][^\s"]*+)?  # a URL
      | (?:\b[A-Z]:|(?<!\S)\\)\\[^\s"]*+  # a Windows path
      | "0\ \((?:[^"()]*+\)[^"]*+)"  # a browser's description of itself
      | 0(?:[:,]0)*+ | (?<!\S)-(?!\S))
    | (?:"(?P<json_key>[^"\s]++)"\s*+:\s*+ | (?P<key>{_WORD})=) (?:"(?P<quoted>(?:[^"\\]|\\.)*+)"? | (?=(?P<bare>\w)))?
    | \\[nrt]
    | (?P<word>{_WORD})""",
    re.VERBOSE,
)
_SYSLOG_HOST = re.compile(
    rf"(?:<0>)?(?:(?:{MONTH}) +0 0:0:0 |(?<=>)0 0(?::0)+ |0:0:0:0 (?=\S+ \S+: )|0:0:0 (?=\S+ \S+\[0\]: ))(?=[^\W\d])"
)
_HOST_OR_FILE = re.compile(r"[^.]+(?:\.[^.]+)+\.[a-z]+|[^.]+\.(?:[a-z]{1,4}|local|internal)|[a-f]{6,}|[A-F]{6,}")


class Token(NamedTuple):
    code: str
    start: int
    end: int


@lru_cache(CACHED)
def shape_of(masked_line: bytes) -> str:
    return "".join([token.code for token in tokens_of(masked_line.decode(errors="replace"))])


def tokens_of(line: str) -> list[Token]:
    host = _SYSLOG_HOST.match(line)
    return list(islice(_scan(line, 0, len(line), host.end() if host else -1), MAX_TOKENS))


def _scan(line: str, start: int, end: int, host_at: int = -1) -> Iterator[Token]:
    before = previous = key = ""
    for found in _TOKEN.finditer(line, start, end):
        if word := found["word"]:
            if found.start() == host_at and not vocabulary.is_outcome(word):
                code = VALUE
            elif key:
                code = _code_of_field(key, word)
            else:
                code = _code(word, _role_after(before, previous, line[found.start() - 1] in "'\""))
            yield Token(code, *found.span())
            before, previous, key = previous, word.lower(), ""
        elif found["value"]:
            yield Token(VALUE, *found.span())
            before = previous = key = ""
        elif name := found["key"] or found["json_key"]:
            yield Token(Role.FIXED.code(name), *found.span("key" if found["key"] else "json_key"))
            before, previous, key = "", "", name if found["bare"] else ""
            if found["quoted"]:
                yield from _quoted(line, name, *found.span("quoted"))


def _quoted(line: str, key: str, start: int, end: int) -> Iterator[Token]:
    """A message is read as a line is. Any other string is one token, however many words it has."""
    text = line[start:end].partition("\\n")[0]  # what follows is a stack trace
    end, words = start + len(text), text.split()
    if vocabulary.MESSAGE_KEY.fullmatch(key):
        is_prose = not re.fullmatch(_WORD, text)
    else:
        is_prose = not vocabulary.NAME_KEY.fullmatch(key) and ("0" in text or len(words) > LONGEST_NAME)
    yield from _scan(line, start, end) if is_prose else [Token(_code_of_field(key, text), start, end)]


def _role_after(before: str, previous: str, in_quotes: bool) -> Role:
    if previous in vocabulary.PERSONS and (before in vocabulary.PREPOSITIONS or before in vocabulary.DOUBTS):
        return Role.NAME
    return (
        Role.SLOT if in_quotes or previous in vocabulary.PERSONS or previous in vocabulary.PREPOSITIONS else Role.WORD
    )


@lru_cache(CACHED)
def _code(word: str, role: Role) -> str:
    if word in vocabulary.CALENDAR or _HOST_OR_FILE.fullmatch(word):
        return VALUE
    return (Role.FIXED if role != Role.NAME and vocabulary.is_outcome(word) else role).code(word)


@lru_cache(CACHED)
def _code_of_field(key: str, value: str) -> str:
    if vocabulary.MESSAGE_KEY.fullmatch(key) or vocabulary.is_outcome(key):
        return Role.FIXED.code(value)
    is_name = vocabulary.NAME_KEY.fullmatch(key) or value.lower() in vocabulary.CONSTANTS
    return _code(value, Role.NAME if is_name else Role.SLOT)
