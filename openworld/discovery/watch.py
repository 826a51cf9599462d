"""Old name."""

from openworld.discovery.state import DiscoveryState

Watch = DiscoveryState
