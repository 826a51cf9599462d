import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from openworld.encoders.text.encoder import TextEncoder
from openworld_services.cli import main

TICKETS = Path(__file__).parents[2] / "data" / "tickets.csv"
MARKUP = '"><img src=x onerror=alert(1)>{{ 7*7 }}'
ESCAPES = "</style></svg>\x1b[31m[red]"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_csv(name, vectors, labels):
    pd.DataFrame(vectors).add_prefix("x").assign(label=labels).to_csv(name, index=False)


def test_the_report_stands_alone_keeps_text_as_text_and_matches_the_json(blobs, capsys):
    write_csv("<b>&.csv", *blobs({ESCAPES: 120, MARKUP: 40}, apart=3))
    assert main(["evaluate", "<b>&.csv", "--json"]) == 0
    figures, report = json.loads(capsys.readouterr().out), Path("<b>&-evaluation.html")
    page = Page(report)
    assert report.stat().st_size < 100_000
    assert not page.tags & {"script", "img", "link", "iframe", "a"}
    assert not page.attributes & {"src", "href", "onerror"}
    assert "url(" not in page.text and "@import" not in page.text
    assert all(text in page.text for text in (MARKUP, "</style></svg>", "<b>&.csv"))
    for plot in ("open-world error", "M_new and F_new", "threshold trade-off", "time to detection", "forgetting"):
        assert plot in page.text
    assert f"AUROC {figures['open_set']['auroc']:.3f}" in page.text
    assert f"(M_new) {figures['open_set']['m_new']:.0%}" in page.text


def test_a_big_array_is_sampled_and_says_so(blobs, capsys):
    vectors, labels = blobs({"a": 3000})
    np.save("x.npy", vectors)
    np.save("y.npy", labels)
    assert main(["evaluate", "x.npy", "--labels", "y.npy", "--max-items", "100", "-o", "r.html"]) == 0
    for told in capsys.readouterr().out, Page("r.html").text:
        assert "A random 100 of the 3,000 items were used" in told


def test_text_is_embedded_once_for_all_rounds_and_models(capsys, monkeypatch):
    encoded, encode = [], TextEncoder.encode
    monkeypatch.setattr(TextEncoder, "encode", lambda self, texts: encoded.extend(texts) or encode(self, texts))
    monkeypatch.setattr("openworld.evaluation.run.MODELS", ["cap", "nno"])
    pd.read_csv(TICKETS).query("label in ('login', 'delivery')").to_csv("two.csv", index=False)
    assert main(["evaluate", "two.csv", "--compare"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("From so few items, it seems to work")
    assert "70 items in 2 classes (text), with 2 classes held back" in printed and "lowest open-world error" in printed
    assert len(encoded) == 70


def test_the_example_is_cross_validated_and_graded_as_the_docs_say(capsys):
    assert main(["evaluate", str(TICKETS), "--json"]) == 0
    open_set = json.loads(capsys.readouterr().out)["open_set"]
    assert (open_set["new_items"], open_set["known_items"]) == (140, 3 * 140)
    assert "seems to work fairly well" in Page("tickets-evaluation.html").text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["few.csv"], "Too little to evaluate"),
        (["few.csv", "--label", "x0"], "rather than ids"),
        (["few.csv", "--label", "class"], "class"),
        (["few.csv", "-o", "few.csv"], "name it .html"),
        (["few.csv", "-o", "missing/report.html"], "Cannot write"),
        (["plain.txt"], "no labels"),
        (["missing.csv"], "missing.csv"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_no_file(blobs, capsys, tmp_path, arguments, message):
    write_csv("few.csv", *blobs({"a": 5, "b": 5}))
    Path("plain.txt").write_text("where is my parcel\nI cannot log in\n")
    assert main(["evaluate", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path.name for path in tmp_path.iterdir()} == {"few.csv", "plain.txt"}


def test_a_file_with_times_is_replayed_by_them(blobs, capsys):
    vectors, labels = blobs({"usual": 400, "late": 100})
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(range(500), "D")
    rows = pd.DataFrame(vectors).add_prefix("x").assign(label=labels, Date=days)
    rows.sample(frac=1, random_state=0).to_csv("dated.csv", index=False)
    assert main(["evaluate", "dated.csv", "--kind", "vector", "--json"]) == 0
    timeline = json.loads(capsys.readouterr().out)["timeline"]
    assert [one["end"] for one in timeline] == list(range(150, 501, 50))
    assert [one["new_items"] > 0 for one in timeline] == [False] * 6 + [True, False]
    assert timeline[6]["unknown"] > 0.35 > timeline[7]["unknown"] and timeline[6]["alerts"] >= 1
    report = Page("dated-evaluation.html").text
    assert "by their times, up to 2025-05-14" in report and "were that sure" in report
