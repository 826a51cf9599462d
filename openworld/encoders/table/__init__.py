"""Rows of numbers, categories, free text and gaps."""
