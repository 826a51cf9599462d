"""Runs each page's `python` and `sh` blocks in order, in a fresh folder that holds a copy of data/.

Python blocks share a namespace. Each shell command has a shell of its own. What needs outside
infrastructure goes in a `text` block.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx2
import pytest

from benchmarks.processes import PATIENCE, free_port, listening, wait_until
from tests.docs.pages import PAGES, ROOT, blocks, name_of

RUN = ("python", "sh")
SHOWN_ONLY = ("text", "toml", "json", "mermaid")
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


def commands(code):
    return [line for line in code.replace("\\\n", " ").splitlines() if shlex.split(line, comments=True)]


def succeed(command, **options):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


def serve_until_it_answers(words):
    port, log = free_port(), Path("server.log")
    more = ["--port", str(port), *(["--no-browser"] if words[1] == "demo" else [])]
    with log.open("w") as file, subprocess.Popen([*words, *more], stdout=file, stderr=file) as server:
        try:
            wait_until(lambda: server.poll() is not None or listening(port), "the server")
            assert server.poll() is None, log.read_text()
            page = httpx2.get(f"http://127.0.0.1:{port}", timeout=PATIENCE, trust_env=False)
            assert page.raise_for_status().headers["content-type"].startswith("text/html")
        finally:
            server.terminate()
    assert server.returncode == 0, log.read_text()


def run_command(command):
    match words := shlex.split(command, comments=True):
        case ["openworld", "serve" | "demo", *options] if "--headless" not in options:
            serve_until_it_answers(words)
        case ["make", *_]:  # this suite is itself running under make
            succeed([*words, "--dry-run"], cwd=ROOT)
        case ["pip", "install", *_]:  # CI has installed every extra, so only the names are in doubt
            assert set(re.findall(r"\w+", " ".join(re.findall(r"\[(.*?)]", command)))) <= set(EXTRAS), command
        case ["python", "-m", module, *_] if module.startswith("benchmarks"):  # test_references parses these
            pass
        case _:
            succeed(["bash", "-o", "pipefail", "-c", command])


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_block_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        assert block.language in RUN + SHOWN_ONLY, f"line {block.lines_before}: say which language the block is in"
        if block.language == "python":
            exec(compile("\n" * block.lines_before + block.code, page, "exec"), namespace)
        elif block.language == "sh":
            for command in commands(block.code):
                run_command(command)
