"""Strings, through a pretrained sentence model."""
