"""Commands that run until stopped: demo, serve, worker and node."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from openworld_services.cli import options as opt
from openworld_services.cli.options import option

Port = Annotated[int | None, Option(min=0, max=65535, metavar="N", help="0 takes any free port. [default: 8000]")]


@dataclass(frozen=True)
class Jobs:
    """The names are those of `ServerSettings`."""

    sources: Annotated[
        list[str] | None, option("URL", "A broker, a file to follow or a folder to watch. Repeatable.", "--source")
    ] = None
    notify: Annotated[list[str] | None, option("URL", "An Apprise URL for alerts. Repeatable.")] = None
    publish: Annotated[list[str] | None, option("URL", "A broker for verdicts. Repeatable.")] = None
    public_url: Annotated[str | None, option("URL", "Where the links in alerts lead.")] = None
    keep_days: Annotated[float | None, option("N", "Delete older unlabelled items.")] = None


def demo(
    headless: Annotated[bool, Option("--headless", help="Play the person too, print the results and exit.")] = False,
    port: Port = None,
    folder: Annotated[Path | None, Option(metavar="DIR", help="Keep the demo's world in this folder.")] = None,
    browser: Annotated[bool, Option(help="Open the browser.")] = True,
) -> None:
    """Watch the whole loop on handwritten digits."""
    from openworld_services.demo import run_demo

    run_demo(headless=headless, port=port, folder=folder, open_browser=browser)


def serve(
    folder: opt.Folder,
    port: Port = None,
    host: Annotated[str | None, Option(metavar="ADDRESS", help="Any but 127.0.0.1 needs a token.")] = None,
    token: Annotated[str | None, Option(metavar="SECRET", help="Better set as OPENWORLD_TOKEN.")] = None,
    no_ui: Annotated[bool, Option("--no-ui", help="Serve the API alone.")] = False,
    read_only: Annotated[bool, Option("--read-only", help="Recognise and show, and change nothing.")] = False,
    database: Annotated[
        str | None, Option(metavar="URL", help="Create the world in PostgreSQL, if DIR is empty.")
    ] = None,
    *,
    jobs: Jobs,
) -> None:
    """Serve the UI and the HTTP API on one port."""
    from openworld_services.serve import serve as run

    switches: dict[str, Any] = {"ui": False if no_ui else None, "read_only": read_only or None}
    run(folder, host=host, port=port, token=token, database=database, **switches, **vars(jobs))


def worker(folder: opt.Folder, cluster: opt.Cluster, jobs: Jobs) -> None:
    """Do all that serve does, but HTTP."""
    from openworld_services.workers import work

    work(folder, **vars(cluster), **vars(jobs))


def node(
    ray_options: Annotated[list[str] | None, Argument(metavar="[-- OPTION...]", help="More for `ray start`.")] = None,
    join: Annotated[str | None, Option(metavar="ADDRESS", help="The head's HOST:PORT. [default: be the head]")] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where other nodes reach this one.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, metavar="N", help="The head's port.")] = 6380,
    cpus: Annotated[int | None, Option(min=0, metavar="N", help="Cores for replicas. [default: all]")] = None,
) -> None:
    """Run a Ray node, with Ray's telemetry off."""
    from openworld_services.cluster.node import become_node

    become_node(join, host, port, cpus, ray_options or [])
