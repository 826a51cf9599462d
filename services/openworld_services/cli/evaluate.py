"""The command that tries the whole loop on a labelled file, and keeps no world."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from openworld.errors import OpenWorldError
from openworld_services.cli import options as opt
from openworld_services.cli.results import open_output
from openworld_services.cli.terminal import json_lines, note, progress, say, table

if TYPE_CHECKING:
    from openworld.evaluation import Evaluation


def evaluate(
    file: Annotated[Path, Argument(metavar="FILE", help="A labelled file, or a folder with a subfolder per class.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The report. [default: NAME-evaluation.html]")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print every figure as JSON, in place of the summary.")] = False,
    compare: Annotated[bool, Option("--compare", help="Rank every model on this file too.")] = False,
    in_order: Annotated[
        bool, Option("--in-order", help="Also replay the file in its order, as one with times is.")
    ] = False,
    max_items: Annotated[
        int | None, Option(metavar="N", help="Use at most this many, at random. [default: 12000; images: 3000]")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Another number holds other classes back.")] = 0,
    *,
    new: opt.NewWorld,
    labelling: opt.Labelling,
    roles: opt.TimedRoles,
    parsing: opt.Parsing,
) -> None:
    """Find out how well this would work on your labelled data."""
    choices, source = new.layout(roles, labelling), parsing.open(file)
    output = output or Path(f"{file.resolve().stem}-evaluation.html")
    if output.suffix.lower() not in (".html", ".htm"):
        raise OpenWorldError(f"The report is a web page, so name it .html rather than {output.name!r}.")

    from openworld.evaluation import evaluate_file, render_report

    with open_output(output) as report:  # first, so that a folder that cannot be written wastes no run
        evaluation = evaluate_file(
            source,
            choices,
            labels=labelling.open(),
            compare=compare,
            progress=progress,
            max_items=max_items,
            seed=seed,
            in_order=in_order,
            **new.arguments,
        )
        report.write(render_report(evaluation).encode(errors="replace"))
    if as_json:
        json_lines([evaluation])
    else:
        _print_summary(evaluation)
    (note if as_json else say)(f"The report, with plots: {output}")


def _print_summary(evaluation: Evaluation) -> None:
    from openworld.evaluation.summary import percent, summarize

    summary = summarize(evaluation)
    say(f"{summary.answer} {summary.reason}".strip())
    say(summary.method)
    say("")
    table(None, [(one.name, one.grade, f"{one.figure} {one.text}") for one in summary.abilities])
    say("")
    say(summary.automation)
    say("")
    if evaluation.models:
        rows = []
        for rank in evaluation.models:
            scores = rank.open_set
            shares = scores.open_world_error, scores.accuracy, scores.f_new, scores.m_new
            rows.append((rank.model, *map(percent, shares), scores.auroc))
        table(("Model", "Open-world error", "Known right", "F_new", "M_new", "AUROC"), rows)
        say(summary.ranking)
        say("")
    for remark in evaluation.notes:
        say(f"Note: {remark}")
