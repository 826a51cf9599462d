"""Real servers on free loopback ports, for the benchmarks and the tests: ours, PostgreSQL and a webhook."""

import http.client
import json
import multiprocessing
import os
import re
import shutil
import signal
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from select import select

import httpx2

PATIENCE = 60  # seconds; only a failure waits this long

# Each server is forked from a process that has done the imports, so starting one takes milliseconds.
forks = multiprocessing.get_context("forkserver")
PRELOADED = ["openworld_services.serve", "apprise", "redis", "httpx2", "uvicorn.protocols.http.auto"]
forks.set_forkserver_preload(PRELOADED)


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _serve(folder, log, flags, ready):
    from openworld_services.serve import serve

    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    serve(folder, on_ready=lambda world, url: ready.send(url), **flags)


class Server:
    """`serve` in its own process, without the UI unless asked."""

    def __init__(self, folder, log=None, **flags):
        self.log = Path(log or f"{folder}.log")
        ours, theirs = forks.Pipe(duplex=False)
        flags = {"port": 0, "ui": False, **flags}
        self.process = forks.Process(target=_serve, args=(folder, self.log, flags, theirs), daemon=True)
        self.process.start()
        theirs.close()
        try:
            self.url = ours.recv()
        except EOFError:
            raise RuntimeError(f"the server did not start:\n{self.log.read_text()}") from None
        headers = {"authorization": f"Bearer {flags['token']}"} if "token" in flags else {}
        # Plain HTTP, and loading certificates would take longer than starting the server.
        self.api = httpx2.Client(
            base_url=f"{self.url}/api/v1", headers=headers, timeout=PATIENCE, trust_env=False, verify=False
        )

    def get(self, path, **params):
        return self.api.get(path, params=params).raise_for_status().json()

    def post(self, path, **body):
        answer = self.api.post(path, json=body).raise_for_status()
        return answer.json() if answer.content else None

    def feed(self):
        """Every verdict so far."""
        verdicts, page = [], {"cursor": "0-0"}
        while (page := self.get("/feed", cursor=page["cursor"], limit=10_000))["verdicts"]:
            verdicts += page["verdicts"]
        return verdicts

    def processor_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def kill(self):
        self.process.kill()
        self.process.join()

    def stop(self):
        self.process.terminate()
        self.process.join(PATIENCE)
        return self.process.exitcode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.api.close()


def poster(server):
    """The standard library's client, which takes least from the cores that it shares with the server."""
    idle = threading.local()

    def post(path, body):
        if not hasattr(idle, "connection"):
            idle.connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
        idle.connection.request("POST", f"/api/v1{path}", body, {"content-type": "application/json"})
        answer = idle.connection.getresponse()
        text = answer.read()
        assert answer.status == 200, text

    return post


def peak_megabytes(pid="self"):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def program(name):
    postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, postgres)]))


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def descendants(pid):
    """On Linux, the processes that this one has started, and theirs."""
    children = defaultdict(list)
    for entry in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError):
            children[int(Path("/proc", entry, "stat").read_text().rpartition(")")[2].split()[1])].append(int(entry))
    found = children[pid]
    for each in found:
        found += children[each]
    return found


def kill_with_descendants(process):
    """As when its machine loses power."""
    if process.poll() is None:
        for pid in (process.pid, *descendants(process.pid)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.wait()


class Postgres:
    """A server of its own, which keeps its port and its data through a crash."""

    program = "postgres"

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory()
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(self._folder.name, user)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
        self._how, self.port = {"user": user, "cwd": self._folder.name, **quiet}, free_port()
        initdb = [program("initdb"), "--username=test", "--auth=trust", "--no-sync", "--encoding=UTF8", "data"]
        subprocess.run(initdb, check=True, **self._how)
        self._databases = 0
        self.start()

    def start(self):
        command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        ready = [program("pg_isready"), "-h", "127.0.0.1", "-p", str(self.port)]
        self.process = subprocess.Popen(command, **self._how)

        def started():
            if self.process.poll() is not None:  # it refuses while any process of a killed server is left
                self.process = subprocess.Popen(command, **self._how)
            return subprocess.run(ready, **self._how).returncode == 0

        wait_until(started, "PostgreSQL")

    def execute(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self._url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        """An empty one's URL."""
        self._databases += 1
        self.execute(f"CREATE DATABASE world{self._databases}")
        return self._url(f"world{self._databases}")

    def kill(self):
        kill_with_descendants(self.process)

    def _url(self, name):
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()
        self._folder.cleanup()


class Webhook(ThreadingHTTPServer):
    """Keeps what Apprise's json:// posts, unless it `refuses` that message."""

    def __init__(self):
        self.refuses, self.messages, self.refused = lambda message: False, [], 0
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["content-length"])))
                status = 500 if webhook.refuses(message) else 200
                if status == 200:
                    webhook.messages.append(message)
                else:
                    webhook.refused += 1
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/hook"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, request, client_address):
        """A server that is killed in mid-request is no news."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Relay(socketserver.ThreadingTCPServer):
    """A proxy before a local port. All that passes goes through `edit`, which cuts the connection by returning None."""

    daemon_threads = True

    def __init__(self, port, edit, tls=None):
        def relay(client, *_):
            with (
                suppress(OSError),
                tls.wrap_socket(client, server_side=True) if tls else client as outer,
                socket.create_connection(("127.0.0.1", port)) as inner,
            ):
                while data := edit((side := select([outer, inner], [], [])[0][0]).recv(2**16)):
                    (inner if side is outer else outer).sendall(data)

        super().__init__(("127.0.0.1", 0), relay)
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
