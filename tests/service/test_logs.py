import json
import subprocess
import sys

import pytest

TEXT = "one\n12:00:00 error   forged \x1b[2J"
SCRIPT = """
import logging, sys
from openworld_services.logs import log, logger, start_logging
sys.stderr.isatty = lambda: sys.argv[2] == "terminal"
start_logging()
log(logging.INFO, "labelled", name=sys.argv[1])
logger.warning(sys.argv[1])
"""


@pytest.mark.parametrize("reader", ["terminal", "collector"])
def test_users_text_can_neither_forge_a_line_nor_steer_the_terminal(reader):
    logged = subprocess.run([sys.executable, "-c", SCRIPT, TEXT, reader], capture_output=True, text=True, check=True)
    as_field, as_message = logged.stderr.splitlines()
    assert "\x1b" not in logged.stderr and "forged" in as_field and "forged" in as_message
    if reader == "collector":
        assert json.loads(as_field)["name"] == json.loads(as_message)["event"] == TEXT
