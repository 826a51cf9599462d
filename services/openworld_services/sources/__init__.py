"""Streams in and out: files, folders, stdin and brokers."""

from openworld_services.sources.brokers import is_broker
from openworld_services.sources.publisher import Publisher
from openworld_services.sources.pump import Pump, pump_url

__all__ = ["Publisher", "Pump", "is_broker", "pump_url"]
