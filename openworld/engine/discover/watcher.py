"""Old name."""

from openworld.engine.discover.discoverer import Discoverer

Watcher = Discoverer
