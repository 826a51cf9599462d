"""Which part of a row is the item, and which are its label, id and time."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, get_args
from unicodedata import normalize

from openworld.errors import OpenWorldError
from openworld.records import Kind

if TYPE_CHECKING:
    from openworld import World

_BOOKMARK = "readers/layout"
_REMEMBERED = ("label", "text", "id", "time", "time_format", "features", "window", "hop", "sample_rate", "order")
WORDED = ("text", "log")  # the kinds whose item is one string
DEFAULT_WINDOW = 1024  # samples: tens of milliseconds of sound or vibration, and a fine enough spectrum
MAX_CHANNELS = 64  # anything wider is a stack of windows, not a recording


def column_key(name: object) -> str:
    """Column names match whatever their case and outer spaces."""
    return normalize("NFC", str(name).strip().casefold())


@dataclass(frozen=True)
class Layout:
    """None means "find it". An empty `label` or `id` means that there is none."""

    kind: Kind | None = None
    label: str | None = None
    text: str | None = None
    id: str | None = None
    time: str | None = None
    time_format: str | None = None  # for strptime; None: ISO 8601 or epoch seconds
    features: tuple[str, ...] | None = None  # the columns that make up the item, in order, unless it is text
    window: int | None = None  # samples
    hop: int | None = None  # samples from one window's start to the next; None: a whole window
    sample_rate: int | None = None
    texts: tuple[str, ...] = ()  # a table's columns that the user has named as prose
    order: tuple[str, ...] = ()  # every column of the file, for exports
    class_name: str | None = None  # the class of every item in the file
    exact_ids: bool = False  # otherwise 1.0 in a column of whole numbers is 1
    required: tuple[str, ...] = ()  # columns that the user has just named, so that their absence is a mistake

    def __post_init__(self) -> None:
        if self.kind not in (None, *get_args(Kind)):
            raise OpenWorldError(f"There is no kind {self.kind!r}. Choose from {', '.join(get_args(Kind))}.")
        for name, samples in (("window", self.window), ("hop", self.hop)):
            if samples is not None and samples < 1:
                raise OpenWorldError(f"The {name} must be at least 1 sample, not {samples}.")

    @classmethod
    def of(cls, world: World) -> Layout:
        """What was chosen for the world's first file, so that later files need no options."""
        saved: dict[str, Any] = dict(world.bookmark(_BOOKMARK) or {})
        saved["features"] = tuple(saved.get("features") or ()) or None
        saved["order"] = tuple(saved.get("order", ()))
        if world.kind == "signal" and (examples := world.items(status="example", limit=1)):
            saved["window"] = examples[0].content.shape[0]
        return cls(kind=world.kind, **saved)

    def remember(self, world: World) -> None:
        world.set_bookmark(_BOOKMARK, {name: value for name, value in asdict(self).items() if name in _REMEMBERED})

    def remember_more(self, world: World) -> None:
        """What only a file can tell a world that began empty."""
        saved = world.bookmark(_BOOKMARK) or {}
        settled = ("sample_rate", *(("label", "text", "id", "order") if self.order and not saved.get("order") else ()))
        if more := {name: value for name in settled if (value := getattr(self, name)) and not saved.get(name)}:
            world.set_bookmark(_BOOKMARK, saved | more)

    def override(self, **choices: Any) -> Layout:
        """With the user's choices, where they are not None. Several columns of `text` make a table."""
        given = {name: value for name, value in choices.items() if value is not None}
        if not isinstance(given.get("text", ""), str):
            texts = tuple(given.pop("text"))
            if len(texts) > 1 and given.get("kind", self.kind) not in (None, "table"):
                raise OpenWorldError("Several columns of text need a world of the kind table.")
            given |= {"kind": "table", "texts": texts} if len(texts) > 1 else {"text": texts[0]} if texts else {}
        return replace(self, **given, required=(*self.required, *Layout(**given).columns))

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that it names."""
        return tuple(filter(None, (self.label, self.text, self.id, self.time, *self.texts, *(self.features or ()))))

    @property
    def expected_names(self) -> set[str]:
        """By which a header is known. Columns that are merely numbered look like data."""
        return {column_key(name) for name in (*self.columns, "label", "text") if not name.isdigit()}

    def table_columns(self, columns: Any) -> Any:
        """`columns` for `World.create`, with what this layout says of them."""
        if self.kind == "table" and self.features:
            return list(self.features)
        return dict.fromkeys(self.texts, "text") | (columns or {}) if self.texts else columns
