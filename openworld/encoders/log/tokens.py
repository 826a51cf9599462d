"""Reads a masked line word by word, and gives each word the role that its place suggests."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from openworld.encoders.log import vocabulary
from openworld.encoders.log.entries import LEVEL, MONTH
from openworld.recognition.templates.shapes import MAX_TOKENS, VALUE, WordRole, words_of

CACHED = 16_384
LONGEST_NAME = 3  # words; more within quotes may be a sentence
HEADER = 300  # characters, within which a host or a thread is named

_WORD = r"[^\W\d][\w$]*+(?:[-.'][^\W\d][\w$]*+)*+"
_ACCENTED = "[\xc0-\u052f]"  # Latin, Greek and Cyrillic letters, which masking leaves behind
_TOKEN = re.compile(
    rf"""(?P<value>
        (?:[0a-fA-F]{{1,4}}::?){{2,}}[0a-fA-F]{{0,4}}\b  # a time, or a MAC or IPv6 address
      | (?:[a-z]++:(?=0))??(?<![a-z])0\?[^\s"]*+ | (?:https?|wss?|ftp|file):0(?:[:?][^\s"]*+)?  # a URL
      | (?:\b[A-Z]:|(?<!\S)\\)\\[^\s"]*+  # a Windows path
      | "0\ \((?:[^"()]*+\)[^"]*+)"  # a browser's description of itself
      | 0(?:,0|{_ACCENTED}[\w.-]*+)*+ | (?<!\S)-(?!\S))
    | (?:"(?P<json_key>[^"\s]++)"\s*+:\s*+ | (?P<key>{_WORD})=) (?:"(?P<field>(?:[^"\\]|\\.)*+)"? | (?=(?P<bare>\w)))?
    | (?<=[\w:]\ )(?P<quote>\\?["'])(?P<quoted>[^"'\\]{{1,200}}+)(?P=quote)
    | \\[nrt]
    | (?P<word>{_WORD})""",
    re.VERBOSE,
)
_LOGGER = r"(?:\S+ +- |- |0: |[\w$]+\.[\w.$]+ *:? )"
_HOST_OR_THREAD = re.compile(
    rf"""(?:\b(?:{MONTH})\ +0\ 0:0:0\ | ^<0>0\ 0(?::0)+\ | ^0:0:0:0\ (?=\S+\ \S+:\ ) | ^0:0:0\ (?=\S+\ \S+\[0\]:\ ))
        (?P<host>{_WORD}|0)(?=\ )
    | \b(?:{LEVEL})\ +(?:0\ ---\ )?\[(?P<after_level>.+?)\]\ +(?-x:{_LOGGER})
    | \[(?P<before_level>[^][]++)\]\ +(?:{LEVEL})\ +(?-x:{_LOGGER})""",
    re.VERBOSE,
)
_PROGRAM = re.compile(rf" ({_WORD})(?=(?:\(\w+\))?(?:\[0\])?: | 0 )")
_IDENTIFIER = re.compile(
    r"[^.]+(?:\.[^.]+)+\.[a-z]+|[^.]+\.(?:[a-z]{1,4}|local|internal)"  # a host or a file
    r"|[a-f]{6,}|[A-F]{6,}|[^0\u0530-\U0010ffff]*0[^\u0530-\U0010ffff]*"
)


class Token(NamedTuple):
    code: str
    start: int
    end: int


@lru_cache(CACHED)
def shape_of(masked_line: bytes) -> str:
    return "".join([token.code for token in tokens_of(masked_line.decode(errors="replace"))])


def tokens_of(line: str) -> list[Token]:
    tokens = _scan(line, 0, len(line))
    header = _HOST_OR_THREAD.search(line, 0, HEADER)
    if header and _role_of(header["host"] or "", WordRole.WORD) == WordRole.WORD:
        start, end = header.span(header.lastgroup or 0)
        named = [Token(VALUE, start, end)]
        if header["host"] and (program := _PROGRAM.match(line, end)):
            named.append(Token(WordRole.PROGRAM.code(program[1]), *program.span(1)))
        tokens = chain(_scan(line, 0, start), named, _scan(line, named[-1].end, len(line)))
    return list(islice(tokens, MAX_TOKENS))


def _scan(line: str, start: int, end: int) -> Iterator[Token]:
    before = previous = key = ""
    for found in _TOKEN.finditer(line, start, end):
        if word := found["word"]:
            if key:
                yield Token(_code_of_field(key, word), *found.span())
            elif previous != VALUE or word.lower() not in vocabulary.UNITS:
                in_quotes = found.start() > start and line[found.start() - 1] in "'\""
                yield Token(_code(word, _role_after(before, previous, word, in_quotes)), *found.span())
            before, previous, key = previous, word.lower(), ""
        elif found["value"]:
            yield Token(VALUE, *found.span())
            before, previous, key = "", VALUE, ""
        elif found["quoted"]:
            yield _as_one(line, *found.span("quoted"), min(_role_after(before, previous, "", True), WordRole.SLOT))
            before = previous = key = ""
        elif name := found["key"] or found["json_key"]:
            yield Token(WordRole.FIXED.code(name), *found.span("key" if found["key"] else "json_key"))
            before, previous, key = "", "", name if found["bare"] else ""
            if found["field"]:
                yield from _field(line, name, *found.span("field"))


def _as_one(line: str, start: int, end: int, role: WordRole) -> Token:
    """A quotation is one token, however many words it has."""
    words = words_of("".join(token.code for token in _scan(line, start, end)))
    if len(words) < 2:
        return Token((words and (words if words >= chr(WordRole.VERB) else role.recast(words))) or VALUE, start, end)
    says_something = role != WordRole.NAME and (max(words) >= chr(WordRole.VERB) or len(words) > LONGEST_NAME)
    return Token((WordRole.VERB if says_something else role).code(words), start, end)


def _field(line: str, key: str, start: int, end: int) -> Iterator[Token]:
    """A message is read as a line is. Any other string is one token."""
    text = line[start:end].partition("\\n")[0]  # what follows is a stack trace
    end, words = start + len(text), text.split()
    if vocabulary.MESSAGE_KEY.fullmatch(key):
        is_prose = not re.fullmatch(_WORD, text)
    else:
        is_prose = not vocabulary.NAME_KEY.fullmatch(key) and ("0" in text or len(words) > LONGEST_NAME)
    yield from _scan(line, start, end) if is_prose else [Token(_code_of_field(key, text), start, end)]


def _role_after(before: str, previous: str, word: str, in_quotes: bool) -> WordRole:
    if previous in vocabulary.PERSONS:
        goes_on = word in vocabulary.AUXILIARIES or vocabulary.is_outcome(word)  # "login for user failed"
        if before in vocabulary.DOUBTS or (before in vocabulary.PREPOSITIONS and not goes_on):
            return WordRole.NAME
    if in_quotes or previous in vocabulary.PERSONS or previous in vocabulary.PREPOSITIONS:
        return WordRole.SLOT
    return WordRole.WORD if vocabulary.BEFORE_A_VERB.isdisjoint([previous, f"{before} {previous}"]) else WordRole.VERB


def _role_of(word: str, by_place: WordRole) -> WordRole:
    if by_place == WordRole.NAME or word in vocabulary.PERSONS:
        return by_place if by_place == WordRole.NAME else WordRole.WORD
    return (
        WordRole.FIXED
        if vocabulary.is_outcome(word)
        else WordRole.VERB
        if vocabulary.looks_like_verb(word)
        else by_place
    )


@lru_cache(CACHED)
def _code(word: str, by_place: WordRole) -> str:
    if word in vocabulary.CALENDAR or (_IDENTIFIER.fullmatch(word) and not vocabulary.is_outcome(word)):
        return VALUE
    return _role_of(word, by_place).code(word.removesuffix("s") if len(word) > 3 else word)  # "1 item", "2 items"


@lru_cache(CACHED)
def _code_of_field(key: str, value: str) -> str:
    if vocabulary.MESSAGE_KEY.fullmatch(key) or _role_of(key, WordRole.WORD) > WordRole.WORD:
        return WordRole.FIXED.code(value)
    if vocabulary.PART_KEY.fullmatch(key):
        return _code(value, WordRole.WORD)
    is_name = vocabulary.NAME_KEY.fullmatch(key) or value.lower() in vocabulary.CONSTANTS
    return _code(value, WordRole.NAME if is_name else WordRole.SLOT)
