"""Examples and unknowns on a plane. A region of it can be labelled in one go."""

import htpy as h
import streamlit as st
from htpy import Node

from openworld import World
from openworld.wording import counted
from openworld_ui import charts, surface
from openworld_ui.actions import action
from openworld_ui.items import Look
from openworld_ui.picker import naming_bar, spread, ticked_items
from openworld_ui.site import Drawing
from openworld_ui.visit import Form, Visit
from openworld_ui.widgets import button, empty, heading, link, rendered, segments

Region = tuple[float, ...]  # left, right, bottom, top


def draw(visit: Visit) -> None:
    advice = "Like items lie together. Drag across a region to see its items and label them."
    surface.show("heading", heading("Map", advice, button("redraw_map")["Redraw"]))
    drawing, chart = visit.pin("map", None, lambda: _start(visit))
    if not drawing.points:
        advice = "The map shows examples and unknown items. Teach from a labelled file, or import some items."
        surface.show("map", empty("Nothing to map yet", advice, link("primary", page="import")["Import a file"]))
        return
    left, right = st.columns([1.3, 1])
    with left, st.container(key="card_map", gap="xsmall"):
        keys = h.small(".key-known")["examples, coloured by class"], h.small(".key-stray")["unknowns"]
        surface.show("legend", h.span(".legend")[keys])
        key = f"map-{drawing.id}"
        st.vega_lite_chart(spec=chart, key=key, on_select=lambda: _keep_region(key, drawing), selection_mode="region")
    region, shown = _region(visit, drawing), visit.address.get("show")
    items = visit.pin("region", (region, shown), lambda: rendered(_items(visit.world, drawing, region, shown)))
    with right:
        surface.show("region", items)


def _start(visit: Visit) -> tuple[Drawing, charts.Spec]:
    drawing = visit.site.drawing(visit.world, visit.address.get("layout"))
    return drawing, charts.world_map(drawing.points, _region(visit, drawing))


def _keep_region(key: str, drawing: Drawing) -> None:
    brushed = st.session_state[key]["selection"]["region"]
    edges = ",".join(f"{edge:.3f}" for axis in "xy" for edge in sorted(brushed.get(axis, ())))
    st.query_params.from_dict({"layout": drawing.id, "region": edges} if edges else {})


def _region(visit: Visit, drawing: Drawing) -> Region | None:
    try:
        left, right, bottom, top = map(float, visit.address.get("region", "").split(","))
    except ValueError:
        return None
    return (left, right, bottom, top) if visit.address.get("layout") == drawing.id else None


def _items(world: World, drawing: Drawing, region: Region | None, shown: str | None) -> Node:
    inside = [p for p in drawing.points if region and region[0] <= p.x <= region[1] and region[2] <= p.y <= region[3]]
    if not inside:
        return empty("Select a region", "Drag a box round some points. A cluster of unknowns is a good place to start.")
    # The two are kept apart, so that naming unknowns never relabels the examples among them.
    kinds = {
        "unknown": [point.item_id for point in inside if point.label is None],
        "example": [point.item_id for point in inside if point.label is not None],
    }
    kinds = {kind: ids for kind, ids in kinds.items() if ids}
    shown = shown if shown in kinds else next(iter(kinds))
    items = [item for item in world.items(ids=spread(kinds[shown])) if (item.label is None) == (shown == "unknown")]
    title = counted(len(items), "item") if len(items) == len(kinds[shown]) else f"A spread of {len(items)}"
    key = f"{drawing.id}-{shown}-{region}"
    return h.div(".card.stack.region")[
        segments("show", ((kind, counted(len(ids), kind)) for kind, ids in kinds.items()), shown),
        h.form(".stack", data_key=key, data_draft=key)[
            ticked_items(Look.of(world, items), items, title), naming_bar(world.classes())
        ],
    ]


@action
def redraw_map(visit: Visit, form: Form) -> None:
    visit.site.drawing(visit.world, None, fresh=True)
    visit.unpin()
    visit.go()
