"""What English and the common log formats say of a word before anything is learned."""

import re

from openworld.encoders.log.entries import MONTH


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


CALENDAR = _words(
    f"""{MONTH.replace("|", " ")} January February March April June July August September October November December
    Mon Tue Wed Thu Fri Sat Sun Monday Tuesday Wednesday Thursday Friday Saturday Sunday AM PM
    UTC GMT BST CET CEST EET EEST WET WEST MSK IST JST KST AEST AEDT EST EDT CST CDT MST MDT PST PDT"""
)
CONSTANTS = _words("true false null none nil nan")
PREPOSITIONS = _words("for by from as on in at of with")
PERSONS = _words("user username account host hostname")  # a name may follow, and surely does after a preposition
DOUBTS = _words("invalid illegal unknown")  # or after one of these
AUXILIARIES = _words("is was has had does did will could")
BEFORE_A_VERB = _words("cannot can't couldn't not") | {f"{word} to" for word in ("failed", "unable", "trying")}
UNITS = _words(
    """b kb mb gb tb pb kib mib gib tib byte bytes bit bits k m g hz khz mhz ghz kbps mbps gbps usd eur gbp
    ns us µs ms msec s sec secs second seconds min mins minute minutes h hour hours day days"""
)

_OUTCOMES = _words(
    """trace debug info notice warn warning err error errors severe crit critical alert emerg fatal panic
    ok success successful successfully fail fails failure failures fault timeout crash abort deadlock corrupt overflow
    no not never cannot can't couldn't unable without bad good valid invalid illegal unknown
    up down on off open close start stop begin end startup shutdown restart done complete ready busy idle
    full empty low high slow lost found hit miss dead alive broken stale stuck online offline active inactive
    healthy unhealthy available unavailable reachable unreachable allow deny accept reject drop enable disable
    login logout connect disconnect read write send sent receive create update delete add remove retry reset
    succeed finish passed refuse decline cancel kill terminate expire exceed timed blocked locked unlock
    grant revoke skip forbidden unauthorized degrade recover"""
)
_HTTP_METHODS = _words("GET POST PUT PATCH DELETE HEAD OPTIONS")
_INFLECTED = re.compile(r"([a-z]{2,})(?:ed|ing)")
_VERB = re.compile(r"[A-Za-z][a-z]{2,}(?:ed|ing)|[A-Z]{3,}(?:ED|ING)")

MESSAGE_KEY = re.compile(
    r"(?:.*[._])?(?:msg|message|log|event|action|op|operation|level|levelname|lvl|severity|status|state|result"
    r"|outcome|err|error|exception|reason|cause|text(?:payload)?)|@[lmx]t?",
    re.IGNORECASE,
)
PART_KEY = re.compile(r"logger(?:_name)?|component|module|service|app", re.IGNORECASE)
NAME_KEY = re.compile(
    r"(?i:.*(?:user|host|name|path|file|url|uri|addr|address|agent|token|email|referr?er|query|subject|title)"
    r"|(?:.*[._-])?"
    r"(?:id|uid|uuid|guid|ip|key|login|owner|account|tenant|customer|client|peer|node|pod|thread|session|caller))"
    r"|.*[a-z]I[dD]"
)


def is_outcome(word: str) -> bool:
    """Levels, results and exceptions: what a message is there to say."""
    if word in _HTTP_METHODS:
        return True
    word = word.lower().replace("_", ".").rpartition(".")[2]  # "login_failed", "order.cancelled"
    stem = found[1] if (found := _INFLECTED.fullmatch(word)) else word
    spellings = {word, stem, f"{stem}e", stem[:-1], f"{stem[:-1]}y"} if found else {word}  # closed, stopped, denied
    return not _OUTCOMES.isdisjoint(spellings) or word.endswith(("error", "exception"))


def looks_like_verb(word: str) -> bool:
    return bool(_VERB.fullmatch(word))
