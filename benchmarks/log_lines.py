"""An invented shop's log, in several formats. `python -m benchmarks.log_lines` writes the samples in data/ again."""

import argparse
import json
import random
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

USUAL = """\
INFO api GET {path} returned {status} in {duration}
INFO api POST {path} returned {status} in {duration}
DEBUG cache cache hit for key {key}
DEBUG cache cache miss for key {key}
INFO auth Accepted password for {user} from {address} port {number}
INFO orders order {id} created by {user} with {items}
INFO payments payment {id} captured for {amount}
INFO auth session closed for user {user}
INFO search searching for "{query}" gave {number} results
DEBUG db checked out connection {number} to {host}
INFO mail sent receipt to {email} in {duration}
INFO orders order {id} shipped to {city}
INFO storage uploaded {file} ({size}) to bucket {bucket}
INFO jobs starting job {job}
INFO jobs job {job} finished in {duration}
WARN db slow query on table {table} took {duration}
INFO auth Invalid user {user} from {address}
INFO stock reserved {items} in warehouse {city}
WARN api client {address} is near its rate limit
INFO api health check ok
DEBUG jobs heap is {size} of {size} after collection
INFO orders refund {id} approved by {user}
WARN mail delivery to {email} deferred, next attempt in {duration}
INFO config reloaded settings from {file}""".splitlines()

# Most differ from a usual message in one word.
NEW = """\
INFO auth Failed password for {user} from {address} port {number}
INFO payments payment {id} declined for {amount}
ERROR db connection to {host} refused, retrying in {duration}
INFO jobs job {job} crashed in {duration}
INFO api DELETE {path} returned {status} in {duration}
INFO auth session opened for user {user}
ERROR storage no space left on device while writing {file}
INFO api health check timeout
WARN orders order {id} shipped to {city} without an invoice
INFO orders order {id} cancelled by {user} with {items}
FATAL jobs out of memory at {size}
DEBUG cache cache eviction for key {key}""".splitlines()

_USERS = "ada ahmed alfred bo carmen deploy dmitri fatima grace ingrid irving jun kofi li mei noor olga priya root sven"
_WORDS = {
    "user": _USERS.split(),
    "city": ["Accra", "Berlin", "Cairo", "Lima", "Lyon", "Nanjing", "Osaka", "Oslo", "Perth", "Pune", "Quito"],
    "job": ["backup", "billing", "cleanup", "digest", "export", "invoices", "reindex", "sitemap", "thumbnails"],
    "table": ["orders", "users", "carts", "reviews", "stock", "payments", "coupons"],
    "bucket": ["media", "invoices", "exports", "avatars"],
    "host": ["db-primary.internal", "db-2.internal", "replica.shop.example", "10.0.3.7"],
    "status": ["200", "200", "201", "304", "404"],
}
_GOODS = ["red", "linen", "shirt", "boots", "gift", "card", "lamp", "small", "desk", "running", "shoes", "mug"]
_VALUES: dict[str, Callable[[random.Random], str]] = {
    "number": lambda rng: str(rng.randrange(1, 60_000)),
    "id": lambda rng: str(uuid.UUID(int=rng.getrandbits(128))),
    "key": lambda rng: "".join(rng.choices("abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789", k=10)),
    "address": lambda rng: rng.choice([f"192.0.2.{rng.randrange(255)}", f"2001:db8::{rng.randrange(65536):x}"]),
    "path": lambda rng: rng.choice(["/", "/cart", f"/items/{rng.randrange(9999)}", f"/search?q={rng.choice(_GOODS)}"]),
    "file": lambda rng: f"/srv/shop/{rng.choice(_GOODS)}.{rng.choice(['jpg', 'pdf', 'toml'])}",
    "email": lambda rng: f"{rng.choice(_WORDS['user'])}@example.com",
    "amount": lambda rng: f"{rng.uniform(1, 300):.2f} EUR",
    "duration": lambda rng: f"{rng.randrange(1, 900)} {rng.choices(['ms', 's', 'min'], [200, 5, 1])[0]}",
    "size": lambda rng: f"{rng.uniform(1, 900):.1f} {rng.choices(['KB', 'MB', 'GB', 'B'], [20, 20, 1, 1])[0]}",
    "items": lambda rng: rng.choices([f"{rng.randrange(2, 9)} items", "1 item"], [30, 1])[0],
    "query": lambda rng: " ".join(rng.sample(_GOODS, rng.randint(1, 4))),
}
_FIELD = re.compile(r" ?\(?\"?\{(\w+)\}\"?\)?")


class Entry(NamedTuple):
    time: datetime
    host: str
    thread: str
    level: str
    part: str
    message: str  # with its fields in braces
    fields: dict[str, str]

    @property
    def text(self) -> str:
        return self.message.format_map(self.fields)

    @property
    def record(self) -> dict[str, str]:
        head = {"time": self.time.isoformat(), "level": self.level.lower(), "host": self.host, "logger": self.part}
        return head | {"msg": _FIELD.sub("", self.message)} | self.fields


FORMATS: dict[str, Callable[[Entry], str]] = {
    "application": lambda e: f"{e.time:%F %T} {e.level:5} {e.part}: {e.text}",
    "syslog": lambda e: f"{e.time:%b %e %T} {e.host} {e.part}[{e.time.day * 97}]: {e.text}",
    "rfc5424": lambda e: f"<34>1 {e.time.isoformat()} {e.host} {e.part} {e.time.day * 97} - - {e.text}",
    "json": lambda e: json.dumps(e.record),
    "json text": lambda e: json.dumps({"ts": e.time.timestamp(), "severity": e.level, "message": e.text}),
    "logfmt": lambda e: " ".join(f"{k}={json.dumps(v) if ' ' in v else v}" for k, v in e.record.items()),
    "log4j": lambda e: f"{e.time:%F %T},{e.time.second:03} {e.level} [{e.thread}] com.shop.{e.part.title()}: {e.text}",
    "logback": lambda e: f"{e.time:%T}.{e.time.second:03} [{e.thread}] {e.level} c.s.{e.part.title()} - {e.text}",
    "glog": lambda e: f"{e.level[0]}{e.time:%m%d %T.%f} {e.time.day * 97} {e.part}.go:{len(e.message)}] {e.text}",
    "bracketed": lambda e: f"[{e.time:%a %b %d %T %Y}] [{e.level.lower()}] {e.text}",
    "piped": lambda e: f"{e.time:%Y%m%d-%T}|{e.part}|{e.time.day * 97}|{e.text}",
}


def entries(messages: Sequence[str], seed: int = 0, start: datetime | None = None) -> Iterator[tuple[str, Entry]]:
    """Endless, with the message that each came from. The k-th message is 1/k as frequent as the first."""
    rng, time = random.Random(seed), start or datetime(2026, 3, 30, 8, tzinfo=UTC)
    weights = [1 / rank for rank, _ in zip(count(1), messages)]
    hosts, threads = ["alder", "birch", "cedar", "web-1"], ["main", "pool-1-thread-3", "Event Loop", "worker", "cron"]
    while True:
        (message,) = rng.choices(messages, weights)
        level, part, text = message.split(" ", 2)
        names = _FIELD.findall(text)
        fields = {name: rng.choice(_WORDS[name]) if name in _WORDS else _VALUES[name](rng) for name in names}
        time += timedelta(seconds=rng.expovariate(1 / 2))
        yield message, Entry(time, rng.choice(hosts), rng.choice(threads), level, part, text, fields)


def lines(how_many: int, messages: Sequence[str] = USUAL, form: str = "application", seed: int = 0) -> list[str]:
    return [FORMATS[form](entry) for _, entry in islice(entries(messages, seed), how_many)]


_TRACE = """\
Traceback (most recent call last):
  File "/srv/shop/db.py", line 41, in connect
    return pool.acquire(timeout=2)
ConnectionRefusedError: [Errno 111] Connection refused"""


def write_samples(folder: Path) -> None:
    """A usual hour, and a later one in which passwords fail, cards are declined and the database goes away."""
    line, later = FORMATS["application"], datetime(2026, 4, 2, 14, tzinfo=UTC)
    (folder / "app.log").write_text("\n".join(lines(1500)) + "\n")
    calm = [entry for _, entry in islice(entries(USUAL, 1, later), 150)]
    trouble = islice(entries([*USUAL[:3], *NEW[:3], *USUAL[3:]], 2, calm[-1].time), 250)
    written = [*map(line, calm), *(line(entry) + f"\n{_TRACE}" * (message == NEW[2]) for message, entry in trouble)]
    (folder / "app-later.log").write_text("\n".join(written) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="data")
    write_samples(parser.parse_args().folder)
