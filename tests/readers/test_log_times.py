from datetime import UTC, datetime, timedelta

import pytest

from openworld.readers import Layout, Source, read_batches

NOON = datetime(2024, 3, 5, 12, 0, 7)


def times(tmp_path, *lines):
    (file := tmp_path / "app.log").write_text("\n".join(lines))
    return next(read_batches(Source.from_path(file), Layout(kind="log"))).times


@pytest.mark.parametrize(
    ("line", "moment"),
    [
        ("2024-03-05 12:00:07,123 INFO up", NOON),
        ("2024/03/05 12:00:07 [error] down", NOON),
        ("[Tue Mar 05 12:00:07.5 2024] [notice] up", NOON),
        ('{"level": "info", "time": "2024-03-05T12:00:07.25Z", "msg": "up"}', NOON.replace(tzinfo=UTC)),
        ("time=2024-03-05T14:00:07+02:00 level=info msg=up", NOON.replace(tzinfo=UTC)),
        ('10.0.0.1 - - [05/Mar/2024:07:00:07 -0500] "GET / HTTP/1.1" 200', NOON.replace(tzinfo=UTC)),
    ],
)
def test_a_line_gives_its_time_to_those_after_it_that_have_none(tmp_path, line, moment):
    found = times(tmp_path, "INFO starting", line, "INFO next", "2024-13-45 12:00:07 no date", "9999-01-01 00:00:00 x")
    assert found == [None] + [moment.timestamp()] * 4


def test_a_syslog_date_is_never_in_the_future(tmp_path):
    now = datetime.now().replace(microsecond=0)
    past, ahead = times(tmp_path, *(f"{now + timedelta(days):%b %e %T} elm cron[1]: ran" for days in (0, 40)))
    assert past == now.timestamp() and ahead <= past
