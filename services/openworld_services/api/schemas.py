"""The bodies of requests and answers, and their limits. Most answers are the library's own records."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import AliasChoices, AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from openworld.records import Alert, Item, Kind, Verdict

MAX_BODY_BYTES = 64 * 2**20  # 8,000 vectors of 384 numbers as JSON, or ten photos from a phone
MAX_BATCH = 10_000  # items in a request; a larger batch is no faster, and holds the others up
MAX_PAGE = 10_000  # records in an answer
MAX_ID = 2**31 - 1  # of a group, an alert or an event: what an integer column holds
MAX_POSITION = 2**63 - 1
MAX_NAME = 1_000  # characters in an id or a name before the world, which has its own limits, sees it

# Numbers are taken as names and ids, as in the library. PostgreSQL cannot store NUL.
Text = Annotated[str, Field(max_length=MAX_NAME, pattern=r"^[^\x00]*$", coerce_numbers_to_str=True)]
Texts = Annotated[list[Text], Field(min_length=1, max_length=100 * MAX_BATCH, fail_fast=True)]
Rate = Annotated[float, Field(gt=0, lt=1)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a mistyped "id" must not silently cost a client its idempotence


class Signed(Body):
    by: Text | None = Field(default=None, description="Who did it, for the history")


class Items(Body):
    items: list[Any] = Field(
        max_length=MAX_BATCH,
        description="Text and log: strings. Table: objects. Vector and signal: arrays of numbers, or base64 of "
        "little-endian float32. Image: base64 of the file, or nested arrays. Never a path or a URL.",
    )

    @model_validator(mode="after")
    def _one_each(self) -> Self:
        for name, values in self:
            if isinstance(values, list) and len(values) != len(self.items):
                raise ValueError(f"there are {len(self.items)} items and {len(values)} {name}")
        return self


class ItemsToKeep(Items):
    metadata: list[Any] | None = Field(default=None, description="Objects that ride along, and are never features")


class Ingest(ItemsToKeep):
    """A bad item, id, time or metadata makes that item bad, and the rest go on."""

    ids: list[Any] | None = Field(default=None, description="Strings. An id that is sent again is stored once.")
    times: list[Any] | None = Field(default=None, description="ISO 8601 or epoch seconds; by default, now")


class Teach(ItemsToKeep, Signed):
    labels: list[Text] = Field(max_length=MAX_BATCH, fail_fast=True)
    ids: list[Text] | None = Field(default=None, max_length=MAX_BATCH)


class OneItem(Body):
    item: Any


class Skip(Signed):
    item_id: Text


class Erase(Body):
    item_ids: Texts


class Label(Signed):
    item_ids: Texts
    name: Text | Texts = Field(validation_alias=AliasChoices("name", "names"), description="One for all, or one each")
    left_out: list[Text] = Field(default=[], description="Items that you saw not to be of the class")
    expected: dict[str, Text | None] | None = Field(
        default=None, description="By id, the label that you saw, or null for none. Answers 409 if one has changed"
    )


class Confirm(Signed):
    item_ids: Texts


class Dismiss(Signed):
    left_out: list[Text] = Field(default=[], description="Items that may still be asked about")


class Rename(Signed):
    old: Text
    new: Text


class Merge(Signed):
    names: list[Text] = Field(min_length=1, max_length=MAX_BATCH, fail_fast=True)
    into: Text


class Forget(Signed):
    name: Text


class Undo(Signed):
    event_id: int | None = Field(default=None, ge=1, le=MAX_ID, description="By default, the latest not yet undone")
    only_own: bool = Field(default=False, description="Look only at the events of `by`")


class FalseAlarmRate(Signed):
    false_alarm_rate: Rate


class Prune(Body):
    older_than: AwareDatetime


class Encoding(Body):
    encoder: Text | None = Field(default=None, description="One of GET /encoders. A model or a folder takes the CLI")
    columns: list[Text] | dict[Text, Text] | None = None


class NewWorld(Encoding):
    kind: Kind
    model: Text = "cap"
    false_alarm_rate: Rate = 0.05


class VerdictRow(BaseModel):
    id: str
    label: str | None = Field(description="Null for an unknown, and for a bad item")
    closest: str | None
    novelty: float | None
    p_value: float | None
    confidence: float | None = Field(description="The chance that `closest` is right")
    error: str | None = Field(default=None, description="Only on a bad item")
    metadata: dict[str, Any] | None = None


class VerdictRows(BaseModel):
    verdicts: list[VerdictRow]


class FeedRow(VerdictRow):
    time: datetime
    model_version: int | None


class Feed(BaseModel):
    verdicts: list[FeedRow]
    alerts: list[Alert]
    cursor: str = Field(description="Send this next time")


class ItemPage(BaseModel):
    items: list[Item]
    next: int | None = Field(description="The next page's `before`, or its `after` if you gave one; null at the end")


class Explanation(BaseModel):
    content: Any
    verdict: Verdict
    scores: dict[str, float]
    nearest: list[Item]
    unusual_columns: dict[str, float]
    heatmap: list[list[float]] | None = Field(description="Inspection: a grid over the photo, from 0 (good) to 1")
    reference: Item | None = Field(description="Inspection: the most similar good part")


class Ids(BaseModel):
    ids: list[str]


class Vectors(BaseModel):
    vectors: list[list[float]]
