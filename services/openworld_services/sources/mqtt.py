"""MQTT 5 at QoS 1, with a session that the broker keeps while we are away.

MQTT gives a message no lasting identity. One that carries no `id` of its own is stored twice if the server dies
between its commit and its acknowledgement.
"""

import re
import socket
import ssl
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

import mqtt5

from openworld import OpenWorldError, World
from openworld.parts import digest_of
from openworld.readers import Layout, Record
from openworld_services.sources.base import (
    MAX_BATCH_BYTES,
    MAX_VERDICT_BYTES,
    POLL_SECONDS,
    TIMEOUT_SECONDS,
    as_outage,
    record_of,
    report_gap,
)
from openworld_services.sources.brokers import Address, topic_matches

OPTIONS = re.compile("client_id|ca_certs|certfile|keyfile")
IN_FLIGHT = 4_000  # unacknowledged messages that we accept; Mosquitto's default of 20 would cap each batch at 20
SESSION_SECONDS = 0xFFFFFFFF  # the protocol's "never expires"
KEEP_ALIVE_SECONDS = 60
READ_BYTES = 2**20
FIRST_FAILURE = 0x80  # reason codes from here on are refusals
QOS = mqtt5.QoS.AT_LEAST_ONCE
REFUSED_PAYLOAD = mqtt5.PubAckReasonCode.PAYLOAD_FORMAT_INVALID

_outage = as_outage("MQTT", OSError, ValueError)


class _Connection:
    """Reads in the caller's thread, so that a slow world slows the broker and nothing piles up here."""

    def __init__(self, address: Address, client_id: str = "") -> None:
        """With a client id, the session outlives the connection."""
        self.messages: deque[mqtt5.PublishPacket] = deque()
        self._answers: list[Any] = []
        self._unread = bytearray()
        self._socket = _socket_to(address)
        self._keep_alive = KEEP_ALIVE_SECONDS
        self._heard = self._spoke = time.monotonic()
        hello = mqtt5.ConnectPacket(
            client_id,
            username=address.username,
            password=address.password.encode() if address.password else None,
            clean_start=not client_id,
            keep_alive=KEEP_ALIVE_SECONDS,
            session_expiry_interval=SESSION_SECONDS if client_id else 0,
            receive_max=IN_FLIGHT,
        )
        self.terms: mqtt5.ConnAckPacket = self.ask([hello])[0]
        _check(self.terms.reason_code)
        self._keep_alive = self.terms.server_keep_alive or KEEP_ALIVE_SECONDS

    def send(self, packets: Sequence[mqtt5.Packet]) -> None:
        if packets:
            self._socket.sendall(b"".join([packet.write() for packet in packets]))
            self._spoke = time.monotonic()

    def ask(self, packets: Sequence[mqtt5.Packet]) -> list[Any]:
        """An answer for each. Gives up on silence, not on slowness: answers may queue behind a backlog."""
        self.send(packets)
        while len(self._answers) < len(packets):
            if not self._receive(TIMEOUT_SECONDS):
                raise OpenWorldError("MQTT: the broker does not answer.")
        answers, self._answers = self._answers, []
        return answers

    def listen(self, seconds: float) -> int:
        """Reads what comes in that time, and returns how many bytes it was."""
        if time.monotonic() - min(self._heard, self._spoke) > self._keep_alive / 2:
            self.ask([mqtt5.PingReqPacket()])
        return self._receive(seconds)

    def close(self) -> None:
        with self._socket:
            self.send([mqtt5.DisconnectPacket()])

    def _receive(self, seconds: float) -> int:
        self._socket.settimeout(seconds)
        try:
            data = self._socket.recv(READ_BYTES)
        except TimeoutError, BlockingIOError, ssl.SSLWantReadError:
            return 0
        finally:
            self._socket.settimeout(TIMEOUT_SECONDS)
        if not data:
            raise OpenWorldError("MQTT: the broker closed the connection.")
        self._heard, done = time.monotonic(), 0
        self._unread += data
        with memoryview(self._unread) as view, suppress(IndexError):  # the last packet is not whole yet
            while True:
                with view[done:] as rest:
                    packet, size = _packet_at(rest)
                done += size
                if isinstance(packet, mqtt5.DisconnectPacket):
                    raise OpenWorldError(f"MQTT: the broker hung up: {_words(packet.reason_code)}.")
                if isinstance(packet, mqtt5.PublishPacket):
                    self.messages.append(packet)
                else:
                    self._answers.append(packet)
        del self._unread[:done]
        return len(data)


def _packet_at(data: memoryview) -> tuple[mqtt5.Packet, int]:
    try:
        return mqtt5.read(data)
    except ValueError:
        # Over its `message_size_limit`, Mosquitto answers with a reason that the protocol does not allow there.
        if bytes(data[:2]) != b"\x40\x03" or data[4] != int(mqtt5.DisconnectReasonCode.PACKET_TOO_LARGE):
            raise
        return mqtt5.PubAckPacket(int.from_bytes(data[2:4]), reason_code=REFUSED_PAYLOAD), 5


def _socket_to(address: Address) -> socket.socket:
    secure, option = address.url.scheme == "mqtts", address.options.get
    plain = socket.create_connection(
        (address.url.hostname, address.url.port or (8883 if secure else 1883)), TIMEOUT_SECONDS
    )
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not secure:
        return plain
    context = ssl.create_default_context(cafile=option("ca_certs"))
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # it refuses the certificates that Mosquitto's manual makes
    if certfile := option("certfile"):
        context.load_cert_chain(certfile, option("keyfile"))
    return context.wrap_socket(plain, server_hostname=address.url.hostname)


def _words(code: Any) -> str:
    return str(code.name).lower().replace("_", " ")


def _check(code: Any) -> None:
    if int(code) >= FIRST_FAILURE:
        raise OpenWorldError(f"MQTT: the broker refused: {_words(code)}.")


class Reader:
    @_outage
    def __init__(self, address: Address, world: World) -> None:
        self._layout, self._topic = Layout.of(world), address.topic
        self._polled: list[mqtt5.PublishPacket] = []
        client_id = address.options.get("client_id", f"{world.id}-{digest_of(address.topic.encode())[:8]}")
        self._connection = _Connection(address, client_id)
        session = f"mqtt:{address.servers}:{client_id}"
        earlier = world.bookmark(session)  # the topic that this session was subscribed to
        if earlier and not self._connection.terms.session_present:
            report_gap(address, "the broker has lost our session, and with it what was published meanwhile")
        # A retained message is taken once, not again at each reconnection.
        retained = mqtt5.RetainHandling.SEND_IF_SUBSCRIPTION_NOT_EXISTS
        wanted = mqtt5.TopicFilter(self._topic, max_qos=QOS, retain_handling=retained)
        _check(self._connection.ask([mqtt5.SubscribePacket(1, [wanted])])[0].reason_codes[0])
        if earlier != self._topic:
            if earlier:
                self._connection.ask([mqtt5.UnsubscribePacket(1, [earlier])])
            world.set_bookmark(session, self._topic)

    @_outage
    def poll(self, limit: int) -> list[Record]:
        messages = self._connection.messages
        size = self._connection.listen(POLL_SECONDS) if not messages else 0
        while len(messages) < limit and size < MAX_BATCH_BYTES and (more := self._connection.listen(0)):
            size += more
        self._polled = [messages.popleft() for _ in range(min(limit, len(messages)))]
        # A session may hold messages of an earlier topic. An empty message only clears a retained one.
        ours = {topic for topic in {each.topic for each in self._polled} if topic_matches(self._topic, topic)}
        payloads = [message.payload for message in self._polled if message.topic in ours]
        return [record_of(payload, self._layout, None) for payload in payloads if payload]

    @_outage
    def acknowledge(self) -> None:
        self._connection.send([mqtt5.PubAckPacket(each.packet_id) for each in self._polled if each.packet_id])

    @_outage
    def close(self) -> None:
        try:
            self._connection.ask([mqtt5.PingReqPacket()])  # its answer shows that the broker has every acknowledgement
        finally:
            self._connection.close()


class Writer:
    @_outage
    def __init__(self, address: Address) -> None:
        self._address = address
        self._connection = _Connection(address)
        self._largest = 0  # that the broker has taken
        envelope = len(self._packet(b"", 1).write()) + 3  # the length takes more bytes as it grows
        self.max_bytes = min((self._connection.terms.max_packet_size or MAX_BATCH_BYTES) - envelope, MAX_VERDICT_BYTES)

    @_outage
    def send(self, payloads: Sequence[bytes]) -> int:
        """A broker may have a limit that it does not tell, and hang up. So a payload of record size goes alone."""
        self._connection.listen(0)
        done = 0
        while waiting := payloads[done : done + self._connection.terms.receive_max]:
            window = [*takewhile(lambda payload: len(payload) <= self._largest, waiting)] or waiting[:1]
            for answer in self._connection.ask([self._packet(each, at) for at, each in enumerate(window, 1)]):
                if answer.reason_code == REFUSED_PAYLOAD and len(window[0]) > self._largest:
                    self.max_bytes = len(window[0]) - 1
                    with suppress(OSError):
                        self._connection.close()
                    self._connection = _Connection(self._address)
                    return done
                _check(answer.reason_code)
            self._largest, done = max(self._largest, len(window[0])), done + len(window)
        return done

    def _packet(self, payload: bytes, packet_id: int) -> mqtt5.PublishPacket:
        return mqtt5.PublishPacket(self._address.topic, payload, qos=QOS, packet_id=packet_id)

    @_outage
    def close(self) -> None:
        self._connection.close()
