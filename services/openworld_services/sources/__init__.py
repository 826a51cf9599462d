"""Where items come from: files, folders, stdin and brokers."""

from openworld_services.sources.pump import Pump, pump_url

__all__ = ["Pump", "pump_url"]
