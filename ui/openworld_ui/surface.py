"""Puts HTML built in Python on the page, and brings the person's actions back.

Streamlit's own widgets read their labels as Markdown, select by position and send every tick to the server. So
whatever holds users' text is built with htpy, which escapes it, and shown through one small component. Ticks and
typing stay in the browser, and an action names the very items that were on screen. `static/surface.js` is the
other half.
"""

import logging
from collections.abc import Callable, Iterable

import streamlit as st
from htpy import Node

from openworld import OpenWorldError
from openworld_ui.theme import STATIC
from openworld_ui.uploads import REMEDIES
from openworld_ui.visit import Form, Visit
from openworld_ui.widgets import empty, rendered

REFRESH_SECONDS = 2
_SHELL = "shell"
_MAX_DIGITS = 19  # of a 64-bit id

_component = st.components.v2.component("surface", js=(STATIC / "surface.js").read_text("utf-8"), isolate_styles=False)


def show(key: str, *content: Node, hold: str | None = None) -> None:
    """While the pointer is over it, content with a `hold` changes only when that value does."""
    _component(key=key, data={"html": rendered(content), "hold": hold})


def number_in_address(name: str) -> int | None:
    text = st.query_params.get(name, "")
    return int(text) if text.isdecimal() and len(text) < _MAX_DIGITS else None


def keep_fresh(draw: Callable[[], None]) -> None:
    """Draws now and every few seconds, leaving the rest of the page alone."""
    st.fragment(lambda: guarded(draw, "refresh_failure"), run_every=REFRESH_SECONDS)()


def guarded(draw: Callable[[], None], key: str) -> None:
    try:
        draw()
    except Exception as error:
        show(key, empty("This could not be shown", explain(error)))


def explain(error: Exception) -> str:
    """One line for the person. A traceback goes to the server's log only."""
    if isinstance(error, OpenWorldError):
        remedy = next((REMEDIES[option] for option in error.remedy if option in REMEDIES), None)
        return f"{error.cause} {remedy}" if remedy else error.cause
    logging.getLogger("openworld").error("the UI failed", exc_info=error)
    return "Something went wrong. The server's log has the details."


def new_action(visit: Visit) -> Form | None:
    """Each action comes out once, and never in a later session than it was meant for."""
    sent = (st.session_state.get(_SHELL) or {}).get("action")
    if not sent or sent["visit"] != visit.id or sent["token"] == visit.handled:
        return None
    visit.handled = sent["token"]
    return dict(sent["form"])


def show_shell(visit: Visit, pages: Iterable[str], *content: Node) -> None:
    """Drawn last, as it tells the browser that the page now reflects the action."""
    state = {
        "visit": visit.id,
        "handled": visit.handled,
        "failed": visit.notice is not None and visit.notice.tone == "bad",
        "person": visit.person,
        "saved": visit.saved_draft,
        "seat": visit.seat,
        "pages": list(pages),
    }
    _component(key=_SHELL, data={"html": rendered(content), "shell": state}, on_action_change=lambda: None)
