"""The frame round every page: navigation, the person's last action, and what came of it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import unquote
from uuid import uuid4

import htpy as h
import streamlit as st
from htpy import Node
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import config

from openworld import World
from openworld_ui import actions, surface, theme
from openworld_ui.actions import MAX_NAME_LENGTH
from openworld_ui.pages import classes, history, inbox, review, settings, stream, tools, welcome
from openworld_ui.pages import map as map_page
from openworld_ui.site import Site
from openworld_ui.visit import Visit
from openworld_ui.widgets import badge, button, way_back

# By address. They have no icons, since Streamlit would fetch a page's icon from another host.
PAGES = {
    "inbox": ("Inbox", inbox),
    "review": ("Review", review),
    "classes": ("Classes", classes),
    "stream": ("Stream", stream),
    "map": ("Map", map_page),
    "history": ("History", history),
    "import": ("Try and import", tools),
    "settings": ("Settings", settings),
}
_WELCOME = {"inbox": ("Welcome", welcome)}
# What the browser says by itself, when the server cannot.
_STANDBY = (
    h.div(".working")["Working…"],
    h.div(".notice.mixed.offline", role="alert")[h.p["No connection. What you did last is sent when it is back."]],
    h.div(".notice.bad.lost", role="alert")[
        h.p["The connection was lost, and your last change may not have been saved. The history shows whether it was."]
    ],
)
_OWN_HOST_ONLY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; form-action 'self'"


def create_app(get_world: Callable[[], World | None], folder: Path, database: str | None = None) -> st.App:
    """`get_world` returns None until a world exists in `folder`; the UI then offers to create one, in `database`."""
    site = Site(get_world, folder, database)

    def run() -> None:
        _run(site)

    app = st.App(run, middleware=[Middleware(_own_host_only)])
    for name, value in theme.OPTIONS.items():
        config.set_option(name, value)
    return app


def _own_host_only(app: ASGIApp) -> ASGIApp:
    """Has the browser refuse any request to another host, whichever library might make one."""

    async def with_policy(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["content-security-policy"] = _OWN_HOST_ONLY
            await send(message)

        await app(scope, receive, send_policy)

    return with_policy


def _run(site: Site) -> None:
    if "visit" not in st.session_state:
        cookies = st.context.cookies
        person, seat = (unquote(cookies.get(f"openworld_{name}", ""))[:MAX_NAME_LENGTH] for name in ("person", "seat"))
        st.session_state["visit"] = Visit(site, person or None, seat or f"tab {uuid4().hex[:8]}")
    visit: Visit = st.session_state["visit"]
    visit.address = st.query_params.to_dict()
    if form := surface.new_action(visit):
        actions.perform(visit, form)
    pages = {
        path: st.Page(partial(module.draw, visit), title=title, url_path=path)
        for path, (title, module) in (PAGES if site.get_world() else _WELCOME).items()
    }
    page = st.navigation(list(pages.values()), position="top")
    if visit.destination:
        path, address = visit.destination
        st.query_params.from_dict(address)
        visit.destination, visit.address = None, address
        if path:
            visit.enter(pages[path].title)  # the action's notice goes along
            st.switch_page(pages[path], query_params=address)
    if page.title != visit.page:
        visit.enter(page.title)
        visit.asking = visit.notice = None
    theme.apply(page.title)
    shell = st.container(key="frame")
    surface.guarded(page.run, "failure")
    with shell:
        surface.show_shell(visit, PAGES, _person(visit), _notice(visit), _dialog(visit), _STANDBY)


def _person(visit: Visit) -> Node:
    name, world = visit.person, visit.site.get_world()
    return h.div(".person.row")[
        world is not None and world.read_only and badge("Read-only"),
        name and button("change_person", "quiet", {"title": "Change your name"})[h.i[name[0].upper()], h.bdi[name]],
    ]


def _notice(visit: Visit) -> Node:
    if (notice := visit.notice) is None or visit.asking:
        return h.div(role="status")  # a screen reader announces only what appears in a region that it knows
    event = notice.event
    return h.div(role="status")[
        h.div(class_=["notice", notice.tone], data_key=visit.handled)[
            h.p[notice.text],
            button("undo", "link", event=event.id, address=notice.address)[way_back(event)] if event else None,
            button("close", "close", {"aria-label": "Close"})["×"],
        ]
    ]


def _dialog(visit: Visit) -> Node:
    if visit.asking is None:
        return None
    _, question = visit.asking
    refusal = h.div(role="alert")[visit.notice is not None and h.p(".reason")[visit.notice.text]]
    return h.dialog(data_key=question.key, aria_label=question.title)[
        h.form[h.h2[question.title], question.body, refusal, button("close", "close", {"aria-label": "Cancel"})["×"]]
    ]
