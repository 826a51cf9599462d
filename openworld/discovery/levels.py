"""Levels of oddness, as p-values."""

ODD = 0.25  # is evidence: much of a new class is accepted as known, but only just
STRANGE = 0.05
FAR = 0.002  # stranger than almost any known item
LEVELS = (FAR, STRANGE, ODD)  # the pool has room for each, so that a flood at one leaves the others alone

BEYOND = 1e-5  # so far past every example that a few such items need no comparison with anything
