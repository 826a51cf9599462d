"""Commands that run until stopped: demo and serve."""

from pathlib import Path
from typing import Annotated

from typer import Option

from openworld_services.cli import options as opt

Port = Annotated[int | None, Option(min=0, max=65535, metavar="N", help="0 takes any free port. [default: 8000]")]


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
    source: Annotated[
        list[str] | None, Option(metavar="URL", help="A broker, a file to follow or a folder to watch. Repeatable.")
    ] = None,
    notify: Annotated[list[str] | None, Option(metavar="URL", help="An Apprise URL for alerts. Repeatable.")] = None,
    publish: Annotated[list[str] | None, Option(metavar="URL", help="A broker for verdicts. Repeatable.")] = None,
    public_url: Annotated[str | None, Option(metavar="URL", help="Where the links in alerts lead.")] = None,
    keep_days: Annotated[float | None, Option(metavar="N", help="Delete older unlabelled items.")] = None,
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
