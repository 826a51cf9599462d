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

_OUTCOMES = _words(
    """trace debug info notice warn warning err error errors severe crit critical alert emerg fatal panic
    ok success successful successfully fail fails failure failures fault timeout crash abort deadlock corrupt overflow
    no not never cannot can't couldn't unable without bad good valid invalid illegal unknown
    up down on off open close start stop begin end startup shutdown restart done complete ready busy idle
    full empty low high slow lost found hit miss dead alive broken stale stuck online offline active inactive
    healthy unhealthy available unavailable reachable unreachable allow deny accept reject drop enable disable
    login logout connect disconnect read write send sent receive create update delete add remove retry reset"""
)
_VERB_OR_EXCEPTION = re.compile(r"[a-z]{3,}(?:ed|ing)|.*(?:error|exception)")

MESSAGE_KEY = re.compile(
    r"(?:.*[._])?(?:msg|message|log|event|action|op|operation|level|levelname|lvl|severity|status|state|result"
    r"|outcome|err|error|exception|reason|cause)",
    re.IGNORECASE,
)
NAME_KEY = re.compile(
    r"(?i:.*(?:user|host|name|path|file|url|uri|addr|address|agent|token|email|referr?er|query)|(?:.*[._-])?"
    r"(?:id|uid|uuid|guid|ip|key|login|owner|account|tenant|customer|client|peer|node|pod|thread|session|caller))"
    r"|.*[a-z]I[dD]"
)


def is_outcome(word: str) -> bool:
    """Levels, results and verbs: what a message is there to say."""
    word = word.lower()
    return word in _OUTCOMES or bool(_VERB_OR_EXCEPTION.fullmatch(word))
