"""What a reader of files needs to know about logs: whether a file is one, and where an entry ends."""

import re
from collections.abc import Sequence

MONTH = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
LEVEL = "TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL"
_STAMP = r"\d\d[:.]\d\d[:.]\d\d|\d:\d\d:\d\d|\b\d{6} \d{6}\b|\b1\d{9}\b|^\[ *\d+\.\d{3,6}\]"
_OPENS_A_LINE = re.compile(rf"{_STAMP}|\b(?:{LEVEL})\b|\b(?:level|lvl)=")
_LEVEL_KEY = re.compile(r'"(?:@l|log\.level|level(?:name)?|lvl|severity|logger(?:_name)?)" ?:', re.IGNORECASE)
_MESSAGE_KEY = re.compile(r'"(?:@mt?|msg|message|event|log)" ?:', re.IGNORECASE)
_CONTAINER_KEYS = re.compile(r'"log":.*"stream":')
_TIME_KEY = re.compile(r'"(?:@t|@timestamp|ts|time|timestamp|asctime|t)" ?:', re.IGNORECASE)
_CONTINUATION = re.compile(
    r"[ \t]+(?![ \t]|\d+[-/:.]\d|\[ *\d)"  # indented, unless that only pads a time
    r"|Traceback \(most recent call last\)|During handling of the above|The above exception was"
    r"|Caused by: |Suppressed: |\.\.\. \d+ (?:more|common)|at [\w$.<>/]+ ?\("
    r"|(?:[\w$]+\.)*[\w$]*(?:Error|Exception|Throwable|Interrupt|Exit|Timeout)(?<!^Error)(?::|\s*$)"
    r"|(?:[a-z_]\w*\.)+[A-Z]\w*(?:: |\s*$)"
    r"|goroutine \d+ \[|created by \S+|[\w./*()-]+\.\w+\(.*\)\s*$|[}\])]+[,;]?\s*$"
)
OPENING = 80  # characters, within which a line has its time or level


def looks_like_log(first_lines: Sequence[str]) -> bool:
    """Whether most entries open with a time or a level. Ask only of a file that has no header row."""
    entries = [line for line in first_lines if line.strip() and not continues(line)]
    return 2 * sum(map(_is_entry, entries)) > len(entries)


def continues(line: str) -> bool:
    """Whether this line, with its indentation, belongs to the entry before it, as a stack trace does."""
    return bool(_CONTINUATION.match(line, 0, 300))


def _is_entry(line: str) -> bool:
    if not line.lstrip().startswith("{"):
        return bool(_OPENS_A_LINE.search(line, 0, OPENING))
    line = line[:2000]
    signs = (bool(key.search(line)) for key in (_LEVEL_KEY, _MESSAGE_KEY, _TIME_KEY))
    return all(signs) or bool(_CONTAINER_KEYS.search(line))  # a table's rows may well have two of the three
