import pytest

from openworld.readers import Layout, ReadOptions, Source, infer_layout, read_records


@pytest.fixture
def read():
    """An upload's records, with whatever is not chosen inferred."""

    def read(name, data, options=None, **choices):
        source = Source.from_bytes(name, data.encode() if isinstance(data, str) else data, ReadOptions(**options or {}))
        return list(read_records(source, infer_layout(source, Layout(**choices))))

    return read


@pytest.fixture
def points(tmp_path):
    """A vector world with two classes, taught from a file with the columns x and y."""
    from openworld.readers import create_world

    rows = [f"{x + i % 5 / 10},{i // 5 / 10},{name}" for x, name in ((0, "left"), (9, "right")) for i in range(25)]
    source = Source.from_bytes("points.csv", "\n".join(["x,y,label", *rows]).encode())
    with create_world(tmp_path / "points", source, Layout(kind="vector")) as world:
        yield world
