"""A stored verdict as the feed and the brokers carry it."""

from typing import Any

from openworld.records import Item

_NO_VERDICT = dict.fromkeys(("label", "closest", "novelty", "p_value", "confidence", "model_version"))


def verdict_of(item: Item) -> dict[str, Any]:
    """The fields of an answer to `POST /items`, and the item's time and the model's version."""
    row = {"id": item.id, **(vars(item.verdict) if item.verdict else _NO_VERDICT), "time": item.time}
    if item.error is not None:
        row["error"] = item.error
    if item.metadata:
        row["metadata"] = item.metadata
    return row
