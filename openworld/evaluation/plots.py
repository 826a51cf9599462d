"""The report's plots, as SVG. A colour is a variable of the style sheet, so that it follows a dark page."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import altair as alt
from markupsafe import Markup
from vl_convert import vegalite_to_svg

from openworld.evaluation.figures import Evaluation
from openworld.evaluation.metrics import SURE

Point = tuple[float, float]
Series = Mapping[tuple[str, str], Sequence[Point]]  # by name and colour

_INK, _SOFT, _EDGE = "var(--ink)", "var(--soft)", "var(--edge)"
_TEXT = {"labelColor": _SOFT, "labelFontSize": 12, "titleColor": _INK, "titleFontSize": 12, "titleFontWeight": 400}
_STYLE: Any = {
    "view": {"stroke": None},
    "axis": {**_TEXT, "gridColor": _EDGE, "tickColor": _EDGE, "domain": False, "tickCount": 5},
    "legend": {
        **_TEXT,
        "orient": "bottom",
        "title": None,
        "labelLimit": 0,
        "columnPadding": 32,
        "symbolType": "stroke",
    },
}


def roc_plot(evaluation: Evaluation) -> Markup:
    series = {("This world", "known"): evaluation.roc, ("Guessing", "edge"): [(0.0, 0.0), (1.0, 1.0)]}
    return _lines(series, "Known items called unknown", "New items called unknown", rule=evaluation.open_set.f_new)


def trade_off_plot(evaluation: Evaluation) -> Markup:
    settings = evaluation.trade_off
    series = {
        ("New items called known", "new"): [(s.false_alarm_rate, s.m_new) for s in settings if s.m_new is not None],
        ("Known items called unknown", "unknown"): [(s.false_alarm_rate, s.f_new) for s in settings],
    }
    return _lines(series, "The false alarm rate that you set", "Share of items", rule=evaluation.setup.false_alarm_rate)


def learning_plot(evaluation: Evaluation) -> Markup:
    steps = evaluation.learning
    series = {
        ("Old classes", "known"): [(step.answers_per_class, step.old_accuracy) for step in steps],
        ("New classes", "new"): [(step.answers_per_class, step.new_accuracy) for step in steps],
    }
    return _lines(
        series, "Answers per new class", "Items given the right class", rule=steps[1].answers_per_class, x_format=",~f"
    )


def automation_plot(evaluation: Evaluation) -> Markup:
    steps = evaluation.automation
    series = {
        ("Known classes only", "known"): [(one.share, one.precision) for one in steps if one.precision is not None],
        ("Amid untaught classes", "new"): [
            (one.share, one.precision_with_new) for one in steps if one.precision_with_new
        ],
    }
    sure = next(one.share for one in steps if one.confidence == SURE)
    return _lines(series, "Known items acted on", "Right among those acted on", rule=sure, from_zero=False)


def mistakes_plot(evaluation: Evaluation) -> Markup:
    timeline = evaluation.timeline
    series = {
        ("Wrong class", "wrong"): [(one.end, one.wrong_class) for one in timeline],
        ("Unknown", "unknown"): [(one.end, one.unknown) for one in timeline],
        ("Really new", "new"): [(one.end, one.new_items / one.items) for one in timeline],
    }
    return _lines(series, "Items so far", "Share of items", x_format=",~f")


def answers_plot(evaluation: Evaluation) -> Markup:
    ends = [one.end for one in evaluation.timeline]
    series = {
        ("Answers", "known"): list(zip(ends, accumulate(one.answers for one in evaluation.timeline), strict=True)),
        ("Alerts", "new"): list(zip(ends, accumulate(one.alerts for one in evaluation.timeline), strict=True)),
    }
    return _lines(series, "Items so far", "In all", x_format=",~f", y_format=",~f")


def _lines(
    series: Series,
    across: str,
    up: str,
    *,
    rule: float | None = None,
    x_format: str = ".0%",
    y_format: str = "~%",
    from_zero: bool = True,
) -> Markup:
    """`rule` is where a dashed upright line stands."""
    series = {key: points for key, points in series.items() if points}
    values = [{"line": name, "x": x, "y": y} for (name, _), points in series.items() for x, y in points]
    colours = alt.Scale(domain=[name for name, _ in series], range=[f"var(--{tone})" for _, tone in series])
    x, y = (
        alt.X("x:Q").title(across).axis(format=x_format),
        alt.Y("y:Q").title(up).axis(format=y_format).scale(zero=from_zero),
    )
    lines = alt.Chart({"values": values}).mark_line(strokeWidth=2.5, point=len(values) <= len(series), aria=False)
    layers = [lines.encode(x, y, color=alt.Color("line:N", scale=colours))]
    if rule:
        layers.append(alt.Chart({"values": [{"x": rule}]}).mark_rule(color=_SOFT, strokeDash=[4, 4]).encode(x))
    chart = alt.layer(*layers, width=380, height=210, background="transparent", config=_STYLE)
    return Markup(vegalite_to_svg(chart.to_dict()))
