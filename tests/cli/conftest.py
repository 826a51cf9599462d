import json
import sys
from dataclasses import dataclass

import numpy as np
import pytest

from openworld_services.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command in a scratch folder, with its output piped or on a wide terminal."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def run(*arguments, terminal=False):
        with monkeypatch.context() as patch:
            if terminal:
                for stream in (sys.stdout, sys.stderr):
                    patch.setattr(stream, "isatty", lambda: True)
            status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def world(cli, tmp_path):
    """`w` knows the classes left and right. In stream.csv, rows 200 to 239 are of a third."""
    rng = np.random.default_rng(0)

    def around(x, y):
        return ",".join(f"{value:.3f}" for value in rng.normal([x, y, 0, 0]))

    examples = [f"{around(x, 0)},{name}" for x, name in ((0, "left"), (20, "right")) for _ in range(60)]
    stream = [f"s{i},{around(10, 30) if i >= 200 else around(i % 2 * 20, 0)}" for i in range(240)]
    (tmp_path / "examples.csv").write_text("\n".join(["x,y,u,v,label", *examples]))
    (tmp_path / "stream.csv").write_text("\n".join(["id,x,y,u,v", *stream]))
    assert cli("init", "w", "--from", "examples.csv", "--kind", "vector").status == 0
    return "w"
