"""The README and the docs as code blocks and prose."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "data/README.md"]

_FENCED = re.compile(r"^(?P<indent> *)```(?P<language>\w*)\n(?P<code>.*?)^(?P=indent)```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    language: str
    code: str
    lines_before: int


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page):
    text = page.read_text()
    for found in _FENCED.finditer(text):
        code = re.sub(f"(?m)^{found['indent']}", "", found["code"])
        yield Block(found["language"], code, text.count("\n", 0, found.start("code")))


def prose(page):
    return _FENCED.sub("", page.read_text())
