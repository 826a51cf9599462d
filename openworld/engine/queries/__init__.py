"""Answers to questions about a world. Nothing here changes items, labels or the model."""
