"""Commands that run until stopped: demo, serve, worker and node."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from openworld_services.cli import options as opt

Port = Annotated[int | None, Option(min=0, max=65535, metavar="N", help="0 takes any free port. [default: 8000]")]
Sources = Annotated[
    list[str] | None, Option(metavar="URL", help="A broker, a file to follow or a folder to watch. Repeatable.")
]
Notify = Annotated[list[str] | None, Option(metavar="URL", help="An Apprise URL for alerts. Repeatable.")]
Publish = Annotated[list[str] | None, Option(metavar="URL", help="A broker for verdicts. Repeatable.")]
PublicUrl = Annotated[str | None, Option(metavar="URL", help="Where the links in alerts lead.")]
KeepDays = Annotated[float | None, Option(metavar="N", help="Delete older unlabelled items.")]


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
    source: Sources = None,
    notify: Notify = None,
    publish: Publish = None,
    public_url: PublicUrl = None,
    keep_days: KeepDays = None,
    no_ui: Annotated[bool, Option("--no-ui", help="Serve the API alone.")] = False,
) -> None:
    """Serve the UI and the HTTP API on one port."""
    from openworld_services.serve import serve as run

    run(
        folder,
        host=host,
        port=port,
        token=token,
        sources=source,
        notify=notify,
        publish=publish,
        public_url=public_url,
        keep_days=keep_days,
        ui=False if no_ui else None,
    )


def worker(
    folder: opt.Folder,
    ray: opt.Ray = None,
    replicas: opt.Replicas = None,
    source: Sources = None,
    notify: Notify = None,
    publish: Publish = None,
    public_url: PublicUrl = None,
    keep_days: KeepDays = None,
) -> None:
    """Do all that serve does, but HTTP."""
    from openworld_services.background import work

    opt.check_replicas(ray, replicas)
    jobs = {"sources": source, "notify": notify, "publish": publish}
    work(folder, ray=ray, replicas=replicas, public_url=public_url, keep_days=keep_days, **jobs)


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
