"""Vega-Lite charts. They are plain specifications, as checking one through Altair takes longer than drawing it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from openworld.records import Alert, MapPoint, Stretch, Traffic
from openworld_ui.theme import BAD_MARK, CLASS_MARKS, GUIDE_MARK, KNOWN_MARK, SURE_MARK, UNKNOWN_MARK

Spec = dict[str, Any]

NAMED_CLASSES = 30  # more names on the map would hide each other
NAME_LENGTH = 24
LETTER_ROOM = np.array([0.013, 0.035])  # the shares of the map's width and height that a letter needs
SHORTEST_MS = 120_000  # of a time axis, so that one imported file is a bar and not a wall
_CLOCK = {"milliseconds": "%H:%M:%S", "seconds": "%H:%M:%S", "minutes": "%H:%M", "hours": "%H:%M"}
_TIME_AXIS = {"type": "temporal", "title": None, "axis": {"tickCount": 4, "grid": False, "format": _CLOCK}}
_STREAM_CHART = {"height": 170, "background": "transparent", "padding": {"top": 6}}


def volume(traffic: Sequence[Traffic]) -> Spec:
    rows = [{**_period(traffic), "Verdict": "Recognised", "Items": 0, "low": 0, "high": 0}]  # spans the axis
    for part in traffic:
        below = 0
        for outcome, items in (("Recognised", _recognised(part)), ("Unknown", part.unknown), ("Bad", part.bad)):
            rows.append({**_span(part), "Verdict": outcome, "Items": items, "low": below, "high": below + items})
            below += items
    colours = {"domain": ["Recognised", "Unknown", "Bad"], "range": [KNOWN_MARK, UNKNOWN_MARK, BAD_MARK]}
    return _STREAM_CHART | {
        "data": {"values": rows},
        "mark": {"type": "rect", "x2Offset": -0.5},
        "encoding": {
            "x": {"field": "start", **_TIME_AXIS},
            "x2": {"field": "end"},
            "y": {"field": "low", "type": "quantitative", "title": None, "axis": {"tickCount": 3, "format": "~s"}},
            "y2": {"field": "high"},
            "color": {"field": "Verdict", "scale": colours, "legend": None},
            "tooltip": [{"field": "Verdict"}, {"field": "Items", "format": ","}],
        },
    }


def unknown_share(traffic: Sequence[Traffic], promised: float, alerts: Sequence[Alert]) -> Spec:
    shares = [
        {"time": sum(_span(part).values()) / 2, "share": part.unknown / judged}
        for part in traffic
        if (judged := part.unknown + _recognised(part))
    ]
    marked = [
        {"time": alert.evidence.last_seen.timestamp() * 1000, "Alert": alert.message}
        for alert in alerts
        if traffic[0].start <= alert.evidence.last_seen <= traffic[-1].end
    ]
    rows: list[Spec] = [*shares, *marked, {"promised": promised, **_period(traffic)}]
    blank = dict.fromkeys(("time", "share", "Alert", "promised", "start", "end"))
    x = {"field": "time", **_TIME_AXIS}
    y = {"field": "share", "type": "quantitative", "title": None, "axis": {"tickCount": 3, "format": "%"}}
    return _STREAM_CHART | {
        "data": {"values": [blank | row for row in rows]},
        "layer": [
            {
                "transform": [{"filter": "isValid(datum.share)"}],
                "mark": {"type": "line", "color": UNKNOWN_MARK, "point": {"color": UNKNOWN_MARK, "size": 18}},
                "encoding": {"x": x, "y": y},
            },
            {
                "transform": [{"filter": "isValid(datum.promised)"}],
                "mark": {"type": "rule", "color": GUIDE_MARK, "strokeDash": [4, 4]},
                "encoding": {"x": x | {"field": "start"}, "x2": {"field": "end"}, "y": y | {"field": "promised"}},
            },
            {
                "transform": [{"filter": "isValid(datum.Alert)"}],
                "mark": {"type": "point", "shape": "triangle-down", "filled": True, "size": 110, "color": BAD_MARK},
                "encoding": {"x": x, "y": {"value": 0}, "tooltip": [{"field": "Alert"}]},
            },
        ],
    }


def trust(stretches: Sequence[Stretch]) -> Spec:
    """Along the items and not the clock, as a whole file arrives in one moment."""
    rows = [
        {
            "place": place,
            "Until": stretch.end.timestamp() * 1000,
            "Accuracy": stretch.accuracy.estimate,
            "low": stretch.accuracy.low,
            "high": stretch.accuracy.high,
            "Checks": stretch.accuracy.checked,
            "Sure enough": stretch.sure,
        }
        for place, stretch in enumerate(stretches)
    ]
    ends = f"datum.value == {len(rows) - 1} ? 'Latest items' : datum.value == 0 ? 'Earliest' : ''"
    x = {
        "field": "place",
        "type": "ordinal",
        "title": None,
        "axis": {"labelExpr": ends, "labelAngle": 0, "labelOverlap": False},
    }
    axis = {"tickCount": 4, "format": "%"}
    y = {"type": "quantitative", "title": None, "axis": axis, "scale": {"zero": False, "domainMax": 1}}
    tooltip = [
        {"field": "Until", "type": "temporal", "format": "%e %b %H:%M"},
        {"field": "Accuracy", "format": ".0%"},
        {"field": "Checks"},
        {"field": "Sure enough", "format": ".0%"},
    ]
    interval = {
        "transform": [{"filter": "isValid(datum.Accuracy)"}],
        "mark": {"type": "rule", "color": KNOWN_MARK, "opacity": 0.3, "strokeWidth": 8},
        "encoding": {"y": y | {"field": "low"}, "y2": {"field": "high"}},
    }
    lines = [
        {"mark": {"type": "line", "color": colour, "point": {"color": colour}}, "encoding": {"y": y | {"field": name}}}
        for name, colour in (("Sure enough", SURE_MARK), ("Accuracy", KNOWN_MARK))
    ]
    return _STREAM_CHART | {
        "data": {"values": rows},
        "encoding": {"x": x, "tooltip": tooltip},
        "layer": [interval, *lines],
    }


def _recognised(part: Traffic) -> int:
    return sum(part.known.values()) + part.forgotten


def _period(traffic: Sequence[Traffic]) -> dict[str, float]:
    start, end = _span(traffic[0])["start"], _span(traffic[-1])["end"]
    return {"start": min(start, end - SHORTEST_MS), "end": end}


def _span(part: Traffic) -> dict[str, float]:
    return {"start": part.start.timestamp() * 1000, "end": part.end.timestamp() * 1000}


def world_map(points: Sequence[MapPoint], region: Sequence[float] | None) -> Spec:
    """`region` is the selection to start with: left, right, bottom and top."""
    classes = [name for name, _ in Counter(point.label for point in points if point.label).most_common()]
    colours = {name: CLASS_MARKS[rank % len(CLASS_MARKS)] for rank, name in enumerate(classes)}
    rows = [
        {"x": p.x, "y": p.y, "colour": colours.get(p.label or "", UNKNOWN_MARK), "known": bool(p.label), "is": _is(p)}
        for p in points
    ]
    place = {
        axis: {
            "field": axis,
            "type": "quantitative",
            "axis": None,
            "scale": {"zero": False, "nice": False, "padding": 50},
        }
        for axis in "xy"
    }
    brush: Spec = {"name": "region", "select": {"type": "interval", "mark": {"stroke": KNOWN_MARK, "fill": KNOWN_MARK}}}
    if region:
        brush["value"] = {"x": list(region[:2]), "y": list(region[2:])}
    dots = {
        "params": [brush],
        "mark": {"type": "point", "filled": True, "opacity": 0.8, "cursor": "crosshair", "aria": False},
        "encoding": place
        | {
            "color": {"field": "colour", "type": "nominal", "scale": None},
            "shape": {"condition": {"test": "datum.known", "value": "circle"}, "value": "diamond"},
            "size": {"condition": {"test": "datum.known", "value": 26}, "value": 60},
            "tooltip": {"field": "is"},
        },
    }
    titles = {
        "data": {"values": _names(points, classes)},
        "mark": {"type": "text", "fontSize": 12, "fontWeight": 600, "dy": -20},
        "encoding": place | {"text": {"field": "name"}},
    }
    return {"height": 560, "background": "transparent", "data": {"values": rows}, "layer": [dots, titles]}


def _names(points: Sequence[MapPoint], classes: Sequence[str]) -> list[Spec]:
    """The largest classes' names, less those that would cover one before them."""
    places = np.array([(point.x, point.y) for point in points]).reshape(-1, 2)
    labels, placed = [point.label for point in points], dict[str, np.ndarray]()

    def room(name: str) -> np.ndarray:
        return np.asarray(np.ptp(places, axis=0) * LETTER_ROOM * (len(_both_ends(name)) + 1, 1))

    for name in classes[:NAMED_CLASSES]:
        own = places[[label == name for label in labels]]
        centre = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]  # a class in two parts has no middle
        if not any((np.abs(centre - at) < (room(name) + room(other)) / 2).all() for other, at in placed.items()):
            placed[name] = centre
    return [{"x": float(x), "y": float(y), "name": _both_ends(name)} for name, (x, y) in placed.items()]


def _both_ends(name: str) -> str:
    """Long names often start alike."""
    return name if len(name) <= NAME_LENGTH else f"{name[: NAME_LENGTH // 2]}…{name[-NAME_LENGTH // 2 :]}"


def _is(point: MapPoint) -> str:
    return f"Example of {point.label}" if point.label else "Unknown, in a group" if point.group_id else "Unknown"
