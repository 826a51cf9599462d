import io
import json

import numpy as np
from PIL import Image

from openworld import World
from openworld_services.cli import main
from tests.world.test_inspection import part, parts


def test_a_defect_is_marked_alike_over_http_and_on_the_command_line(start, server, tmp_path, postgres, capsys):
    folder, file = tmp_path / "line", tmp_path / "marked.png"
    with World.create(folder, kind="image", encoder="inspection", database=postgres.new_database()) as world:
        world.teach(parts(range(4)), ["good"] * 4)
        world.ingest([photo := part(2, "hole", (150, 70))], ids=["a/1"])
    line = start(folder)
    assert main(["explain", str(folder), "a/1", "--heatmap", str(file)]) == 0
    why = line.get("/explanations/a/1")
    assert why["heatmap"] == json.loads(capsys.readouterr().out)["heatmap"]
    assert why["reference"]["label"] == "good"
    marked = np.array(Image.open(io.BytesIO(line.api.get("/heatmaps/a/1").content)))
    assert np.array_equal(marked, Image.open(file))
    assert marked[70, 150, 0] > np.array(photo)[70, 150, 0] + 50
    assert server.api.get(f"/heatmaps/{server.get('/items')['items'][0]['id']}").status_code == 404
