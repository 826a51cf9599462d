"""Log lines to the words that tell their messages apart."""
