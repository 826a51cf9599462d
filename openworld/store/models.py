"""Model snapshots: a manifest per version, over parts that versions share."""

from collections.abc import Collection, Mapping

import orjson
from sqlalchemy import Connection, select

from openworld.parts import Part, digest_of
from openworld.store.bulk import delete_among, select_among
from openworld.store.schema import parts, snapshots

Manifest = dict[str, str]  # a part's name → its digest

KEPT_VERSIONS = 12  # so that a run of undos restores earlier verdicts exactly; beyond it, classes are relearned


def manifest(db: Connection, version: int) -> Manifest | None:
    """None when it has been dropped or is damaged."""
    data = db.scalar(select(snapshots.c.manifest).where(snapshots.c.version == version))
    try:
        return dict(orjson.loads(data or b""))
    except ValueError, TypeError:
        return None


def intact_parts(db: Connection, digests: Collection[str]) -> dict[str, Part]:
    rows = select_among(db, select(parts), parts.c.digest, digests)
    return {
        digest: Part.from_bytes(data) for digest, data in rows if isinstance(data, bytes) and digest_of(data) == digest
    }


def save(db: Connection, version: int, named: Mapping[str, Part]) -> None:
    by_digest = {part.digest: part for part in named.values()}
    present = {row.digest for row in select_among(db, select(parts.c.digest), parts.c.digest, by_digest)}
    for digest in by_digest.keys() - present:
        db.execute(parts.insert(), {"digest": digest, "data": by_digest[digest].to_bytes()})
    listing = orjson.dumps({name: part.digest for name, part in named.items()})
    db.execute(snapshots.insert(), {"version": version, "manifest": listing})
    if version % KEPT_VERSIONS == 0:
        drop_before(db, version - KEPT_VERSIONS)


def drop_all(db: Connection) -> None:
    db.execute(snapshots.delete())
    db.execute(parts.delete())


def drop_before(db: Connection, version: int) -> None:
    if not db.execute(snapshots.delete().where(snapshots.c.version < version)).rowcount:
        return
    kept = db.scalars(select(snapshots.c.version)).all()
    needed = {digest for each in kept for digest in (manifest(db, each) or {}).values()}
    delete_among(db, parts.c.digest, set(db.scalars(select(parts.c.digest))) - needed)
