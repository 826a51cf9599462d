"""Old name."""

from openworld.engine.discover.view import DiscoveryView

Outlook = DiscoveryView
