import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openworld.readers import Layout, Source, read_records
from openworld.readers.tail import FileTail

ROWS = "".join(f'{at};{at},5;"Köln\r\n{at}"\r\n' if at % 7 == 0 else f"{at};1.00{at % 9};Bonn\r\n" for at in range(120))
TABLE = "Report, March\r\n\r\nno;x;city\r\n" + ROWS.replace("30;1.003;", '30;1.003;"')
RECORDING = "x,y\n" + "".join(f"{at},{-at}\n" for at in range(300))
CASES = [
    ("a.csv", TABLE.encode("utf-8-sig"), Layout("table")),
    ("a.csv", TABLE.encode("utf-16"), Layout("table")),
    ("a.csv", TABLE.encode("cp1252"), Layout("table")),
    ("a.csv", RECORDING.encode(), Layout("signal", window=16, hop=5)),
    ("a.csv", RECORDING.encode(), Layout("signal", window=16, hop=20)),
    ("a.txt", "héllo\n\n[1]\n".encode() * 60, Layout("text")),
]


@pytest.mark.parametrize(("name", "data", "layout"), CASES, ids=range(len(CASES)))
@settings(max_examples=8, derandomize=True, deadline=None)
@given(step=st.integers(40, 900), limit=st.integers(1, 50))
def test_a_growing_file_reads_as_the_whole_one_does(name, data, layout, step, limit):
    tail, records, offset, line, sample = FileTail(Source.from_bytes(name, b""), io.BytesIO(data), layout), [], 0, 0, 0
    for end in range(step, len(data) + step, step):
        while True:
            piece = tail.read(data[offset:end], line=line, sample=sample, limit=limit, finished=False, patient=True)
            records += piece.records
            offset, line, sample = offset + piece.size, line + piece.lines, sample + piece.samples
            if not piece.size:
                break
    whole = list(read_records(Source.from_bytes(name, data), layout))
    assert [record.place for record in records] == [record.place for record in whole]
    np.testing.assert_equal([record.item for record in records], [record.item for record in whole])
