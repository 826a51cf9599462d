"""Puts the Streamlit UI on the API's port."""

import logging

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from openworld_services.api import API_PATHS
from openworld_services.served import Served

# These win over any Streamlit configuration on the machine.
_STREAMLIT_OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,  # they would send an error's text to a search engine
    "global.developmentMode": False,
    "runner.postScriptGC": False,  # a full collection after each click would stall ingest
    "server.fileWatcherType": "none",
    "server.headless": True,
}


def with_ui(api: FastAPI, served: Served) -> ASGIApp:
    """Splits by path, because a mounted UI would answer a mistyped API call with its page and a 200."""
    import streamlit.config

    from openworld_ui import create_app

    ui = create_app(served.world, served.folder, served.database)
    for name, value in _STREAMLIT_OPTIONS.items():
        streamlit.config.set_option(name, value)
    api.router.lifespan_context = ui.lifespan()
    _take_back_loggers()

    async def site(scope: Scope, receive: Receive, send: Send) -> None:
        to_api = scope["type"] == "lifespan" or scope["path"].startswith(API_PATHS)
        await (api if to_api else ui)(scope, receive, send)

    return site


def _take_back_loggers() -> None:
    """Streamlit gives its own loggers, and uvicorn's, a handler that writes no JSON and hides no secret."""
    import streamlit.logger

    streamlit.logger.set_log_level("warning")
    for name in list(logging.root.manager.loggerDict):
        if name.startswith(("streamlit", "uvicorn", "websockets")):
            logger = logging.getLogger(name)
            logger.handlers.clear()
            logger.propagate = True
