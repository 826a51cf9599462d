"""The cluster benchmark's faults. Ray runs only there, in a network namespace that has nothing but loopback."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.processes import program


def test_nothing_is_lost_or_doubled_when_each_part_is_killed_in_turn():
    if not all(map(program, ["unshare", "ip", "postgres", "redis-server"])):
        pytest.skip("needs unshare, ip, PostgreSQL and Redis")
    if subprocess.run(["unshare", "--net", "true"], check=False).returncode:
        pytest.skip("needs the right to make a network namespace")
    root = Path(__file__).parents[2]
    run = subprocess.run([sys.executable, "-m", "benchmarks.cluster"], cwd=root, capture_output=True, check=False)
    assert run.returncode == 0, run.stderr.decode()
    result = json.loads(run.stdout)
    assert result["alerts"] > 0
    assert result["missed or false alerts on a log"] == 0
    assert result["model versions"] >= 3
    wrong = ["lost", "stored twice", "verdicts of an outdated model", "verdicts unlike one process's"]
    assert {name: result[name] for name in wrong} == dict.fromkeys(wrong, 0)
