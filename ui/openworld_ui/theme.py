"""Colours and Streamlit's options. The style sheets get the same colours as CSS variables."""

from importlib.resources import files

import streamlit as st

STATIC = files("openworld_ui") / "static"

# Each is (light, dark).
COLOURS = {
    "page": ("#f6f6f4", "#111317"),
    "card": ("#ffffff", "#1a1d23"),
    "well": ("#efefec", "#242830"),
    "line": ("#dfdfdb", "#30353f"),
    "ink": ("#1b1e24", "#e9ebef"),
    "muted": ("#595f6a", "#a3aab6"),
    "accent": ("#4547d0", "#6063e4"),
    "link": ("#4547d0", "#a5a8ff"),
    "unknown": ("#9c4506", "#f5a93f"),
    "drift": ("#09687a", "#4cc9dd"),
    "good": ("#156d3e", "#56c98a"),
    "bad": ("#b52631", "#ff7b84"),
}
# Charts cannot follow the theme, so theirs read well on both backgrounds.
KNOWN_MARK, UNKNOWN_MARK, BAD_MARK, GUIDE_MARK = "#7679ea", "#ee9420", "#e05260", "#858b97"
SURE_MARK = "#2f9e77"
CLASS_MARKS = ("#7679ea", "#2fa8c4", "#4fae6d", "#c66fc9", "#8a94a6", "#3f7fdc", "#9db040", "#dd6f95", "#2fb5a0")

_SETTINGS = {
    "primaryColor": "accent",
    "backgroundColor": "page",
    "secondaryBackgroundColor": "well",
    "textColor": "ink",
    "borderColor": "line",
}
OPTIONS: dict[str, object] = {
    **{f"theme.light.{setting}": COLOURS[colour][0] for setting, colour in _SETTINGS.items()},
    **{f"theme.dark.{setting}": COLOURS[colour][1] for setting, colour in _SETTINGS.items()},
    "theme.baseFontSize": 15,
    "client.toolbarMode": "viewer",
    "runner.fastReruns": False,  # one run at a time per person, so that a page is never drawn in mid-action
}

_MARK = (
    '<circle cx="15" cy="17" r="10" fill="none" stroke="#6467e6" stroke-width="4.5" stroke-linecap="round" '
    'stroke-dasharray="45 63"/><circle cx="24" cy="8" r="4.2" fill="#ee9420"/>'
)
LOGO = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32" width="32" height="32">{_MARK}</svg>'

_VARIABLES = "".join(f"--{name}: light-dark({light}, {dark});" for name, (light, dark) in COLOURS.items())
_VARIABLES += f"--known-mark: {KNOWN_MARK}; --unknown-mark: {UNKNOWN_MARK}; --bad-mark: {BAD_MARK};"
_VARIABLES += f"--sure-mark: {SURE_MARK};"
_SHEETS = "".join((STATIC / f"{name}.css").read_text("utf-8") for name in ("frame", "widgets", "items", "pages"))


def apply(title: str) -> None:
    # An emoji or a Material name as the icon would be fetched from another host.
    st.set_page_config(f"{title} · openworld", page_icon=LOGO, layout="wide")
    st.logo(LOGO, size="large")
    st.html(f"<style>.stApp {{{_VARIABLES}}}{_SHEETS}</style>")
