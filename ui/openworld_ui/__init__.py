"""The labelling UI: Streamlit pages over a World. `app.py` is the way in."""

from openworld_ui.app import create_app

__all__ = ["create_app"]
