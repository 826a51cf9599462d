import io

import openpyxl
import pytest

from openworld import OpenWorldError
from openworld.readers import Layout, Source
from openworld.readers.files import read_examples
from openworld_ui.remedies import for_the_page


def workbook_of_two_tables():
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet()):
        for row in (["x", "label"], [1, "a"], [2, "b"]):
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("latin.csv", "text,label\ncafé,a\n".encode("cp1252"), "text"),
        ("commas.csv", b"x;label\n1,234;a\n", "table"),
        ("sheets.xlsx", workbook_of_two_tables(), "table"),
        ("numbers.csv", b"x,y,label\n1,2,a\n", "text"),
        ("bare.csv", b"text\nhello\n", "text"),
        ("notes.pdf", b"%PDF", "text"),
    ],
    ids=["encoding", "decimal", "sheet", "text", "label", "format"],
)
def test_an_upload_error_names_no_command_line_option(name, content, kind):
    with pytest.raises(OpenWorldError, match="--") as raised:
        read_examples(Source.from_bytes(name, content), Layout(kind=kind))
    assert "--" not in for_the_page(str(raised.value))
