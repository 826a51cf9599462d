"""Where the migrations start. A new world's tables come from `schema.py`."""

revision = "1"
down_revision = None
