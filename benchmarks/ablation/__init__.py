"""What each mechanism buys: the figures with it switched off, on data that did not choose it."""
