"""MQTT 5 at QoS 1, with a session that the broker keeps while we are away.

MQTT gives a message no lasting identity. One that carries no `id` of its own is stored twice if the server dies
between its commit and its acknowledgement.
"""

import re
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage, error_string
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from openworld import OpenWorldError, World
from openworld.parts import digest_of
from openworld.readers import Layout, Record
from openworld_services.sources.base import MAX_BATCH_BYTES, POLL_SECONDS, TIMEOUT_SECONDS, as_outage, record_of
from openworld_services.sources.brokers import Address

OPTIONS = re.compile("client_id|ca_certs|certfile|keyfile")
IN_FLIGHT = 4_000  # unacknowledged messages that we accept; Mosquitto's default of 20 would cap each batch at 20
SESSION_SECONDS = 0xFFFFFFFF  # the protocol's "never expires"

_outage = as_outage("MQTT", OSError, ValueError)


class _Message(NamedTuple):
    """paho's own is fifty objects, and a batch of those keeps the garbage collector busy."""

    payload: bytes
    mid: int
    qos: int


class _Connection:
    """Runs paho's loop in the caller's thread, so that a slow world slows the broker and nothing piles up here."""

    def __init__(self, address: Address, client_id: str = "") -> None:
        """With a client id, the session outlives the connection."""
        self.client = Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=MQTTProtocolVersion.MQTTv5, manual_ack=True
        )
        self.messages: list[_Message] = []
        self._answers = 0
        self._refusals: list[ReasonCode] = []
        self.client.on_message = self._on_message
        self.client.on_connect = self.client.on_publish = self.client.on_subscribe = self._on_answer
        self.client.username_pw_set(address.username, address.password)
        secure = address.url.scheme == "mqtts"
        if secure:
            option = address.options.get
            self.client.tls_set(option("ca_certs"), option("certfile"), option("keyfile"))
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.ReceiveMaximum = IN_FLIGHT
        properties.SessionExpiryInterval = SESSION_SECONDS if client_id else 0
        port = address.url.port or (8883 if secure else 1883)
        self.client.connect(address.url.hostname or "", port, clean_start=not client_id, properties=properties)
        self.await_answers(1)

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        self.messages.append(_Message(bytes(message.payload), message.mid, message.qos))

    def _on_answer(self, _client: Client, _data: Any, _about: Any, reason: Any, _properties: Any) -> None:
        self._answers += 1
        self._refusals += [code for code in (reason if isinstance(reason, list) else [reason]) if code.is_failure]

    def turn(self, seconds: float) -> None:
        """Sends what is waiting, and reads a packet if one comes in time."""
        self._check(self.client.loop(seconds))

    def read_on(self) -> None:
        """Reads a packet that has come already, with fewer system calls than `turn`."""
        self._check(self.client.loop_read())

    def _check(self, status: MQTTErrorCode) -> None:
        if self._refusals:
            raise OpenWorldError(f"MQTT: the broker refused: {self._refusals[0]}.")
        if status:
            raise OpenWorldError(f"MQTT: {error_string(status)}")

    def await_answers(self, count: int) -> None:
        """Gives up on silence, not on slowness: answers may queue behind a backlog."""
        heard, deadline = None, 0.0
        while self._answers < count:
            if heard != (heard := self._answers + len(self.messages)):
                deadline = time.monotonic() + TIMEOUT_SECONDS
            elif time.monotonic() > deadline:
                raise OpenWorldError("MQTT: the broker does not answer.")
            self.turn(POLL_SECONDS)
        self._answers = 0


class Reader:
    @_outage
    def __init__(self, address: Address, world: World) -> None:
        self._layout = Layout.of(world)
        session = f"{world.id}-{digest_of(address.topic.encode())[:8]}"
        self._connection = _Connection(address, address.options.get("client_id", session))
        self._topic = address.topic
        self._polled: list[_Message] = []
        self._subscribe()

    def _subscribe(self) -> None:
        # A retained message is taken once, not again at each reconnection.
        options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB)
        self._connection.client.subscribe(self._topic, options=options)
        self._connection.await_answers(1)

    @_outage
    def poll(self, limit: int) -> list[Record]:
        messages = self._connection.messages
        self._connection.turn(0 if messages else POLL_SECONDS)
        size = 0
        while len(messages) < limit and size < MAX_BATCH_BYTES:
            before = len(messages)
            self._connection.read_on()
            if len(messages) == before:
                break
            size += len(messages[-1].payload)
        self._polled, messages[:] = messages[:limit], messages[limit:]
        # An empty message only clears a retained one.
        return [record_of(message.payload, self._layout, None) for message in self._polled if message.payload]

    @_outage
    def acknowledge(self) -> None:
        for message in self._polled:
            self._connection.client.ack(message.mid, message.qos)

    @_outage
    def close(self) -> None:
        try:
            self._subscribe()  # changes nothing, but its answer shows that the broker has read every acknowledgement
        finally:
            self._connection.client.disconnect()


class Writer:
    @_outage
    def __init__(self, address: Address) -> None:
        self._topic = address.topic
        self._connection = _Connection(address)

    @_outage
    def send(self, payloads: Sequence[bytes]) -> None:
        self._connection.turn(0)
        for payload in payloads:
            self._connection.client.publish(self._topic, payload, qos=1)
        self._connection.await_answers(len(payloads))

    def close(self) -> None:
        self._connection.client.disconnect()
