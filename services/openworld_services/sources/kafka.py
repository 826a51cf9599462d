"""Kafka, read through a consumer group whose offsets we commit ourselves."""

import logging
import re
from collections.abc import Sequence
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer

from openworld import OpenWorldError, World
from openworld.readers import Layout, Record
from openworld_services.sources.base import MAX_VERDICT_BYTES, POLL_SECONDS, TIMEOUT_SECONDS, as_outage, record_of
from openworld_services.sources.brokers import Address

OPTIONS = re.compile(r"group|[a-z]+(\.\w+)+")  # a name with dots is librdkafka's
SESSION_MS = 10_000  # how long a killed server keeps its partitions; the default is 45 s

_outage = as_outage("Kafka", KafkaException, BufferError)


def _config(address: Address) -> dict[str, Any]:
    config: dict[str, Any] = {"bootstrap.servers": address.servers, "logger": logging.getLogger("kafka")}
    if address.username:
        config |= {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN"}
        config |= {"sasl.username": address.username, "sasl.password": address.password}
    return config | {name: value for name, value in address.options.items() if name != "group"}


class Reader:
    @_outage
    def __init__(self, address: Address, world: World) -> None:
        self._layout = Layout.of(world)
        self._all_down = self._uncommitted = False
        defaults = {
            "group.id": address.options.get("group") or world.id,
            "auto.offset.reset": "earliest",
            "session.timeout.ms": SESSION_MS,
            "fetch.queue.backoff.ms": 50,  # the default idles for a second each time the local queue has been full
        }
        self._consumer = Consumer(
            defaults | _config(address) | {"enable.auto.commit": False, "error_cb": self._on_error}
        )
        try:
            topic = self._consumer.list_topics(address.topic, TIMEOUT_SECONDS).topics[address.topic]
            if topic.error:
                raise KafkaException(topic.error)
            self._consumer.subscribe([address.topic])
        except KafkaException:
            self._consumer.close()
            raise

    def _on_error(self, error: KafkaError) -> None:
        self._all_down |= error.code() == KafkaError._ALL_BROKERS_DOWN

    @_outage
    def poll(self, limit: int) -> list[Record]:
        first = self._consumer.poll(POLL_SECONDS)  # `consume` alone would wait for a full batch
        if first is None:
            if self._all_down:  # librdkafka would wait in silence, and the server would look healthy
                raise OpenWorldError("Kafka: every broker is down.")
            return []
        messages = [first, *self._consumer.consume(limit - 1, 0)]
        for message in messages:
            if message.error():
                raise KafkaException(message.error())
        self._all_down, self._uncommitted = False, True
        return [record_of(value, self._layout, _id_of(message)) for message in messages if (value := message.value())]

    @_outage
    def acknowledge(self) -> None:
        if self._uncommitted:
            self._consumer.commit(asynchronous=False)
            self._uncommitted = False

    @_outage
    def close(self) -> None:
        self._consumer.close()


def _id_of(message: Message) -> str:
    """With the timestamp, because a topic that is made anew uses its offsets again."""
    return f"{message.topic()}:{message.partition()}:{message.offset()}:{message.timestamp()[1]}"


class Writer:
    max_bytes = MAX_VERDICT_BYTES

    @_outage
    def __init__(self, address: Address) -> None:
        self._topic = address.topic
        self._producer = Producer({"enable.idempotence": True} | _config(address))

    @_outage
    def send(self, payloads: Sequence[bytes]) -> int:
        outcomes: list[KafkaError | None] = []
        for payload in payloads:
            self._producer.produce(self._topic, payload, on_delivery=lambda error, _: outcomes.append(error))
        if self._producer.flush(TIMEOUT_SECONDS):
            raise OpenWorldError("Kafka: no broker has confirmed the verdicts.")
        if failure := next(filter(None, outcomes), None):
            raise KafkaException(failure)
        return len(payloads)

    def close(self) -> None:
        self._producer.purge()
