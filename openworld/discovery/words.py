"""The words that set a group of texts apart."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import log

from openworld.encoders.text.boilerplate import own_words
from openworld.encoders.text.words import in_other_script, words_of

WORDS = 5
MIN_SHARE = 0.2  # of the group's texts
MIN_LIFT = 2.5  # times as common as elsewhere
RARE = 0.01  # the share assumed for a word that was not met elsewhere

# In any language the comparison with other texts removes most such words; a small group can still favour one.
_FUNCTION_WORDS = frozenset(
    words_of(
        """
        about after again all already also am an and any anything are as at back be because been before being but by
        can can't cannot could did didn't do does doesn't doing don't for from get getting go going got had has hasn't
        have haven't hello help her here hi him his how i'd i'll i'm i've if in into is isn't it it's its just know let
        like make me more much my need no not now of off on one or our out please see she should so some someone
        something still tell than thanks that the their them then there these they think this to too try tried up us use
        used using want was wasn't way we were what what's when where which who why will with won't would yet you your
        """
    )
)


def shares(texts: Iterable[str]) -> dict[str, float]:
    """The share of the texts in which each word appears."""
    each = [set(_words(text)) for text in texts]
    return {word: count / len(each) for word, count in Counter(word for words in each for word in words).items()}


def telling(texts: Sequence[str], elsewhere: Mapping[str, float]) -> list[str]:
    """Ranked by what each adds to the divergence of these texts from the rest."""
    lifts = {word: (share, share / (elsewhere.get(word, 0) + RARE)) for word, share in shares(texts).items()}
    scores = {w: share * log(lift) for w, (share, lift) in lifts.items() if share >= MIN_SHARE and lift >= MIN_LIFT}
    chosen: list[str] = []
    for word in sorted(scores, key=lambda word: (-scores[word], word)):
        if not any(word.startswith(other) or other.startswith(word) for other in chosen):  # "atm" and "atms"
            chosen.append(word)
    return chosen[:WORDS]


def name_from(words: Sequence[str], texts: Sequence[str]) -> str | None:
    """The two most telling words, in the order in which people write them."""
    pair = list(words[:2])
    orders = Counter(tuple(dict.fromkeys(word for word in _words(text) if word in pair)) for text in texts)
    return "_".join(pair[::-1] if orders[*pair[::-1]] > orders[*pair] else pair) or None


def _words(text: str) -> list[str]:
    """Whole ones in any script, of the writer's own."""
    words = [word for word in words_of(own_words(text).replace("_", " ")) if word not in _FUNCTION_WORDS]
    spelled = [word for word in words if word[0].isalpha() and not any(map(str.isdigit, word))]
    return [word for word in spelled if len(word) > 1 or in_other_script(word)]
