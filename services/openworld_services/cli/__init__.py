"""The `openworld` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import io
import sys
from collections.abc import Callable, Sequence

import typer

from openworld.errors import OpenWorldError
from openworld_services.cli import evaluate, feeding, labelling, looking, running, upkeep
from openworld_services.cli.options import spread
from openworld_services.cli.terminal import note, worded

COMMANDS: Sequence[Callable[..., None]] = (
    running.demo,
    feeding.init,
    feeding.teach,
    feeding.recognize,
    feeding.ingest,
    running.serve,
    running.worker,
    running.node,
    evaluate.evaluate,
    looking.status,
    looking.alerts,
    looking.groups,
    looking.questions,
    looking.items,
    looking.explain,
    looking.classes,
    looking.suspects,
    looking.history,
    labelling.label,
    labelling.dismiss,
    labelling.skip,
    labelling.confirm,
    labelling.rename,
    labelling.merge,
    labelling.forget,
    labelling.undo,
    upkeep.rate,
    upkeep.refit,
    upkeep.export,
    upkeep.backup,
    upkeep.move,
    upkeep.connect,
    upkeep.prune,
    upkeep.erase,
)
EXIT_FAILED = 1
EXIT_INTERRUPTED = 130  # as shells report Ctrl-C

app = typer.Typer(
    rich_markup_mode=None,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command()(spread(command))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"openworld {version('openworld')}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Show the version and exit."),
) -> None:
    """Recognise what you know, notice what is new, and learn it at once.

    Start with `openworld demo`, or with `openworld init DIR --from FILE`.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status. Whatever the user can fix is one line on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        return int(app(arguments, prog_name="openworld", standalone_mode=False) or 0)
    except typer.TyperException as error:
        usage = getattr(getattr(error, "ctx", None), "command_path", "openworld")
        message = error.format_message().rstrip(".")
        note(f"Error: {message}{'' if message.endswith('?') else '.'} See `{usage} --help`.")
        return int(getattr(error, "exit_code", EXIT_FAILED))
    except KeyboardInterrupt, typer.Abort:
        return EXIT_INTERRUPTED
    except OSError as error:
        note(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
    except OpenWorldError as error:
        note(f"Error: {worded(error)}")
    return EXIT_FAILED
