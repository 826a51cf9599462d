"""Real brokers on free loopback ports, and Kafka's mock, for the benchmarks and the tests."""

import logging
import subprocess
from pathlib import Path

from benchmarks.processes import PATIENCE, free_port, listening, program, wait_until

logging.getLogger("paho").addHandler(logging.NullHandler())  # its publish helper complains of its own disconnection


class _Daemon:
    """A broker that keeps its port and its data through a restart."""

    def __init__(self, folder, *settings):
        self.settings = settings
        self.folder = Path(folder)
        self.folder.mkdir()
        self.port = free_port()
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            self.command(), cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
        )
        wait_until(lambda: listening(self.port), "the broker")

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Redis(_Daemon):
    program = "redis-server"

    def command(self):
        settings = ["--bind", "127.0.0.1", "--port", str(self.port), "--appendonly", "yes", *self.settings]
        return [program(self.program), *settings]

    def url(self, topic):
        return f"redis://127.0.0.1:{self.port}/0?stream={topic}"

    def client(self):
        import redis

        once = redis.retry.Retry(redis.backoff.NoBackoff(), 0)  # a send that it repeated would be two entries
        return redis.Redis("127.0.0.1", self.port, protocol=2, retry=once)

    def send(self, topic, payloads):
        with self.client() as client, client.pipeline(transaction=False) as pipeline:
            for payload in payloads:
                pipeline.xadd(topic, {"data": payload})
            pipeline.execute()

    def listen(self, topic):
        """Returns a function that gives the messages so far."""
        return lambda: [fields[b"data"] for _, fields in self.client().xrange(topic)]


class Mosquitto(_Daemon):
    program = "mosquitto"

    def command(self):
        settings = [f"listener {self.port} 127.0.0.1", "allow_anonymous true", "persistence true"]
        settings += ["max_queued_messages 0", "set_tcp_nodelay true", "user root"]  # "user" counts only for root
        (self.folder / "mosquitto.conf").write_text("\n".join([*settings, *self.settings, ""]))
        return [program(self.program), "-c", "mosquitto.conf"]

    def url(self, topic):
        return f"mqtt://127.0.0.1:{self.port}/{topic}"

    def send(self, topic, payloads):
        from paho.mqtt import publish

        publish.multiple([(topic, payload, 1, False) for payload in payloads], "127.0.0.1", self.port)

    def listen(self, topic):
        from paho.mqtt.client import CallbackAPIVersion, Client

        client, messages, subscribed = Client(CallbackAPIVersion.VERSION2), [], []
        client.on_message = lambda _client, _data, message: messages.append(message.payload)
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic, qos=1)
        while not subscribed:
            client.loop()

        def so_far():
            count = None
            while count != len(messages):
                count = len(messages)
                client.loop(0.05)
            return messages

        return so_far


class MockKafka:
    """librdkafka's mock cluster: Kafka's protocol, with groups, commits and redelivery, in this process."""

    program = None

    def __init__(self, folder=None):
        from confluent_kafka import Producer

        self.producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = self.producer.list_topics(timeout=PATIENCE).brokers.values()
        self.servers = f"{broker.host}:{broker.port}"

    def url(self, topic):
        """The mock waits out most of a session before it lets anyone rejoin, so sessions are short."""
        self.producer.list_topics(topic, PATIENCE)  # creates it
        return f"kafka://{self.servers}/{topic}?session.timeout.ms=3000&heartbeat.interval.ms=300"

    def send(self, topic, payloads):
        for number, payload in enumerate(payloads):
            self.producer.produce(topic, payload, partition=number % 4)
        assert self.producer.flush(PATIENCE) == 0

    def consumer(self, topic):
        from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

        consumer = Consumer({"bootstrap.servers": self.servers, "group.id": "bare", "enable.auto.commit": False})
        consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in range(4)])
        return consumer

    def listen(self, topic):
        self.url(topic)
        consumer, messages = self.consumer(topic), []

        def so_far():
            messages.extend(message.value() for message in consumer.consume(10_000, 0.1))
            return messages

        return so_far

    def __enter__(self):
        return self

    def __exit__(self, *_):
        del self.producer
