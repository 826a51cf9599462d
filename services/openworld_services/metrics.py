"""What /metrics shows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from openworld.records import Accuracy, Status

REQUESTS = Histogram("openworld_http_request_seconds", "Time to answer an API request", ["method", "route", "status"])
QUEUED = Gauge("openworld_queued_items", "Items received over HTTP and not yet committed")
BATCHES = Counter("openworld_batches", "Batches committed", ["source"])
RECEIVED = Counter("openworld_received_items", "Items in committed batches, repeats included", ["source"])
GAPS = Counter("openworld_source_gaps", "Times that a broker dropped messages before they were read", ["source"])
NOTIFICATIONS = Counter("openworld_notifications", "Alert messages delivered", ["target"])
PUBLISHED = Counter("openworld_published_verdicts", "Verdicts that a broker has confirmed", ["target"])
WORKER_UP = Gauge("openworld_worker_up", "Whether a background worker's latest step succeeded", ["worker"])
DUTY_HELD = Gauge("openworld_duty_held", "Whether this process does the job, rather than stands by", ["worker"])
WORKER_FAILURES = Counter("openworld_worker_failures", "Failed steps of a background worker", ["worker"])

# These come from the store, so they count what other processes write too.
_STATUS_FIELDS = {
    "items": "Ingested items in the world",
    "unknown": "Items called unknown on arrival",
    "bad": "Items that could not be read",
    "classes": "Known classes",
    "examples": "Labelled examples",
    "open_groups": "Groups of unknowns that wait for a name",
    "alerts": "Alerts raised",
    "model_version": "Version of the current model",
    "false_alarm_rate": "The false alarm rate asked for",
}
_ACCURACY_FIELDS = {
    "estimate": ("accuracy", "The share of verdicts on arrival that were right; absent until enough are checked"),
    "low": ("accuracy_low", "The lower end of its 95% interval"),
    "high": ("accuracy_high", "The upper end of its 95% interval"),
    "checked": ("accuracy_checked", "The labelled items that it rests on"),
}


@dataclass(frozen=True)
class _WorldCollector(Collector):
    status: Status | None
    accuracy: Mapping[str, Accuracy]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for field, meaning in _STATUS_FIELDS.items() if self.status else ():
            yield GaugeMetricFamily(f"openworld_{field}", meaning, getattr(self.status, field))
        for field, (name, meaning) in _ACCURACY_FIELDS.items():
            family = GaugeMetricFamily(f"openworld_{name}", meaning, labels=["window"])
            for window, accuracy in self.accuracy.items():
                if (value := getattr(accuracy, field)) is not None:
                    family.add_metric([window], value)
            yield family


def exposition(status: Status | None, accuracy: Mapping[str, Accuracy]) -> bytes:
    return generate_latest(REGISTRY) + generate_latest(_WorldCollector(status, accuracy))
