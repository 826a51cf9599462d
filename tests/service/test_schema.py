"""Schemathesis drives every operation of a real server with valid and invalid requests."""

import subprocess
import sys


def test_no_request_gives_a_500_or_an_undocumented_answer(server, vectors, tmp_path):
    server.post("/items", items=vectors.of("cat", 200) + vectors.of("fox", 60), ids=[str(n) for n in range(260)])
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    command += ["--checks", "not_a_server_error,response_schema_conformance", "--phases", "fuzzing"]
    command += ["--max-examples", "6", "--seed", "1", "--generation-database", "none", "--no-color"]
    (tmp_path / "schemathesis.toml").write_text("[parameters]\nwait = 0\n")  # the feed would wait as long as asked
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "traceback" not in server.log.read_text()
