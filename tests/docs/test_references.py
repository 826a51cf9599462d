"""What the docs point to exists: links, and the commands that cannot be run here."""

import argparse
import re
import runpy
import shlex
import sys
from urllib.parse import urlsplit

import pytest
import typer.main

from openworld_services.cli import app
from tests.docs.pages import PAGES, name_of, prose

each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def anchors(page):
    """As GitHub derives them from the headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def mentions(page, start):
    """The commands that begin so, whether they stand inline or in a block."""
    lines = page.read_text().replace("\\\n", " ")
    return sorted(set(re.findall(rf"(?:^|`|\$ )({start}[^`\n]*)", lines, re.MULTILINE)))


@each_page
def test_relative_links_resolve(page):
    broken = []
    for link in map(urlsplit, re.findall(r"]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))):
        target = page.parent / link.path if link.path else page
        if not link.scheme and (not target.exists() or (link.fragment and link.fragment not in anchors(target))):
            broken.append(link.geturl())
    assert not broken


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text()
    assert [name for name in map(name_of, PAGES) if name.startswith("docs/") and f"({name}" not in readme] == []


@each_page
def test_openworld_commands_and_their_options_exist(page):
    commands = typer.main.get_command(app).commands
    for mention in mentions(page, "openworld [a-z]"):
        _, name, *words = re.split(r" (?:--|\||#) ", mention)[0].split()
        assert name in commands, mention
        options = {
            option for parameter in commands[name].params for option in parameter.opts + parameter.secondary_opts
        }
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= {*options, "--help"}, mention


class Parsed(Exception):
    pass


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@each_page
def test_benchmark_commands_parse(page, monkeypatch):
    """They need public data sets and many minutes, so each stops once it has accepted its arguments."""
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        raise Parsed(parse(parser))

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    for mention in mentions(page, r"python -m benchmarks\.[a-z]"):
        _, _, module, *arguments = shlex.split(mention, comments=True)
        if "ROW" in arguments:  # stands for any of the choices, which the page lists
            arguments = ["--help"]
        monkeypatch.setattr(sys, "argv", [module, *arguments])
        with pytest.raises((Parsed, SystemExit)) as stopped:
            runpy.run_module(module, run_name="__main__")
        assert getattr(stopped.value, "code", 0) == 0, mention
