"""One immutable version of everything that turns an item into a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import ClassVar, Self

import numpy as np

from openworld.encoders import codec_for, load_encoder
from openworld.encoders.base import Codec, Encoded, Encoder
from openworld.engine.copies import Copies, hash_of
from openworld.errors import NotFoundError
from openworld.parts import Part, digest_of
from openworld.recognition import Recognizer, Verdicts
from openworld.recognition.templates.recognizer import TemplateRecognizer
from openworld.store.classes import ClassRow
from openworld.store.head import WorldSettings
from openworld.store.items import ItemRow
from openworld.wording import quoted

ID_LENGTH = 8  # of a class, in hexadecimal digits; every item stores two
_MODEL = "model/"


def blank_recognizer(settings: WorldSettings, false_alarm_rate: float) -> Recognizer:
    kind = TemplateRecognizer if settings.kind == "log" else Recognizer
    return kind(false_alarm_rate=false_alarm_rate, model=settings.model)


def without_errors(encoded: Encoded) -> np.ndarray:
    return np.delete(encoded.vectors, [*encoded.errors], axis=0) if encoded.errors else encoded.vectors


@dataclass(frozen=True, eq=False)
class Encoding:
    """An encoder, and what it was fitted on."""

    PARTS: ClassVar = {"encoder", "fit"}

    encoder: Encoder
    examples: int = 0  # how many there were at the time
    seen: frozenset[str] = frozenset()  # ids of the items that shaped it in any way
    trained: frozenset[str] = frozenset()  # ids of those that its network trained on

    @cached_property
    def parts(self) -> dict[str, Part]:
        fit = {"examples": self.examples, "seen": sorted(self.seen), "trained": sorted(self.trained)}
        fit["pieces"] = digest_of(" ".join(sorted(self.encoder.pieces)).encode())  # so that this part changes with them
        return {"encoder": self.encoder.to_part(), "fit": Part(meta=fit), **self.encoder.pieces}

    @classmethod
    def from_parts(cls, parts: Mapping[str, Part]) -> Self:
        fit = parts["fit"].meta
        encoding = cls(
            load_encoder(parts["encoder"], parts), fit["examples"], frozenset(fit["seen"]), frozenset(fit["trained"])
        )
        encoding.__dict__["parts"] = {name: parts[name] for name in (*cls.PARTS, *encoding.encoder.pieces)}
        return encoding

    @cached_property
    def version(self) -> int:
        """Equal encoders share a version, so a refit that changes nothing leaves every stored vector valid."""
        return int(self.parts["encoder"].digest[:15], 16)

    def is_current(self, row: ItemRow) -> bool:
        return row.vector is not None and row.encoder_version == self.version

    def vectors_of(self, rows: Sequence[ItemRow]) -> Encoded:
        """The stored vectors where they are this encoder's, and fresh ones for the rest."""
        current = [place for place, row in enumerate(rows) if self.is_current(row)]
        if not current:
            return self.encoder.encode([row.content for row in rows])
        stored = np.frombuffer(b"".join(rows[place].vector or b"" for place in current), "<f4").reshape(
            len(current), -1
        )
        if len(current) == len(rows):
            return Encoded(stored, {})
        stale = np.setdiff1d(np.arange(len(rows)), current).tolist()
        fresh = self.encoder.encode([rows[place].content for place in stale])
        vectors = np.empty((len(rows), stored.shape[1]), np.float32)
        vectors[current], vectors[stale] = stored, fresh.vectors
        return Encoded(vectors, {stale[place]: cause for place, cause in fresh.errors.items()})

    def encodable(self, rows: Sequence[ItemRow]) -> tuple[list[ItemRow], np.ndarray]:
        """The rows that this encoder accepts, and their vectors. An earlier encoder may have accepted others."""
        if not rows or not self.encoder.fitted:
            return [], np.empty((0, 0), np.float32)
        encoded = self.vectors_of(rows)
        return [row for place, row in enumerate(rows) if place not in encoded.errors], without_errors(encoded)

    def to_store(self, vectors: np.ndarray) -> list[bytes | None]:
        if self.encoder.verbatim:
            return [None] * len(vectors)
        return [vector.tobytes() for vector in vectors.astype("<f4", copy=False)]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Nothing changes a snapshot's recognizer: learning works on a copy.

    The recognizer, the store and discovery know a class by its id. It gets its name here, on the way out.
    """

    settings: WorldSettings
    encoding: Encoding
    recognizer: Recognizer
    copies: Copies = field(default_factory=Copies)
    version: int = 0  # this and `classes` are set as it is published
    classes: Mapping[str, ClassRow] = field(default_factory=dict)

    @cached_property
    def parts(self) -> dict[str, Part]:
        model = {_MODEL + name: part for name, part in self.recognizer.to_parts().items()}
        return self.encoding.parts | self.copies.parts | model

    @property
    def codec(self) -> Codec:
        return codec_for(self.settings.kind, self.settings.encoder)

    @staticmethod
    def recognizer_from(parts: Mapping[str, Part], false_alarm_rate: float) -> Recognizer:
        model = {name.removeprefix(_MODEL): part for name, part in parts.items() if name.startswith(_MODEL)}
        kind = TemplateRecognizer if TemplateRecognizer.wrote(model) else Recognizer
        return kind.from_parts(model, false_alarm_rate=false_alarm_rate)

    def untaught(self, encoding: Encoding) -> Self:
        """Without examples, but with what answers have shown of its confidence."""
        blank = self.recognizer.copy()
        blank.learn([], [], replacing=blank.classes)
        return replace(self, encoding=encoding, recognizer=blank, copies=Copies())

    def with_rate(self, rate: float) -> Self:
        recognizer = self.recognizer.copy()
        recognizer.false_alarm_rate = rate
        return replace(self, recognizer=recognizer)

    def recognize(self, vectors: np.ndarray, contents: Sequence[bytes]) -> Verdicts:
        """The model's verdicts, except that a copy of an example is whatever a person last called it."""
        verdicts = self.recognizer.recognize(vectors)
        for place, owner, agreement in self.copies.look_up(contents):
            verdicts.labels[place] = verdicts.closest[place] = self.by_hash[owner]
            verdicts.novelty[place], verdicts.p_values[place] = 0, 1
            verdicts.confidence[place] = verdicts.margins[place] = agreement
        return verdicts

    @cached_property
    def by_hash(self) -> dict[int, str]:
        return {hash_of(class_id): class_id for class_id in self.recognizer.classes}

    @cached_property
    def ids(self) -> dict[str, str]:
        """Of the classes that exist, by name."""
        return {self.classes[class_id].name: class_id for class_id in self.recognizer.classes}

    @cached_property
    def heirs(self) -> dict[str, str]:
        """For each class that exists or was merged into one that does, that one's id."""
        heirs = {class_id: class_id for class_id in self.ids.values()}
        rows = self.classes.items()
        while merged := {key: heirs[row.successor] for key, row in rows if key not in heirs and row.successor in heirs}:
            heirs |= merged
        return heirs

    @cached_property
    def names(self) -> dict[str, str]:
        """Of every class there has been, by id. A merged one goes by its heir's name."""
        return {class_id: self.classes[self.heirs.get(class_id, class_id)].name for class_id in self.classes}

    def named[V: Verdicts](self, verdicts: V) -> V:
        labels, closest = ([key and self.names[key] for key in keys] for keys in (verdicts.labels, verdicts.closest))
        return replace(verdicts, labels=labels, closest=closest)

    def lineage(self, name: str) -> list[str]:
        """The ids of this class and of those merged into it. With no such class, of the bygone ones of that name."""
        among = self.heirs if name in self.ids else self.classes
        return [class_id for class_id in among if self.names[class_id] == name]

    def id_of(self, name: str) -> str:
        if name not in self.ids:
            raise NotFoundError(f"There is no class {quoted(name)}; list the classes to see their names.")
        return self.ids[name]

    def ids_for(self, names: Sequence[str]) -> tuple[list[str], dict[str, str]]:
        """An id for each name, and the names of the new ones. Made from the name, so that no order matters."""
        ids, new = dict(self.ids), {}
        for name in set(names) - ids.keys():
            tries = (digest_of(f"{attempt} {name}".encode())[:ID_LENGTH] for attempt in count())
            ids[name] = next(class_id for class_id in tries if class_id not in self.classes and class_id not in new)
            new[ids[name]] = name
        return [ids[name] for name in names], new
