"""Versions of the encoder and the model: fitting them, storing them and swapping them in."""
