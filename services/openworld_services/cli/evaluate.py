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
    max_items: Annotated[
        int | None, Option(metavar="N", help="Use at most this many, at random. [default: 12000; images: 3000]")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Another number holds other classes back.")] = 0,
    kind: opt.Kind = None,
    label: opt.Label = None,
    labels: opt.Labels = None,
    class_name: opt.ClassName = None,
    text: opt.Text = None,
    id: opt.Id = None,
    time: opt.Time = None,
    time_format: opt.TimeFormat = None,
    column: opt.Column = None,
    only: opt.Only = None,
    window: opt.Window = None,
    encoder: opt.Encoder = None,
    model: opt.Model = "cap",
    false_alarm_rate: opt.Rate = 0.05,
    format: opt.Format = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    decimal: opt.Decimal = None,
) -> None:
    """Find out how well this would work on your labelled data."""
    from openworld.readers import Layout, Source

    choices = Layout().override(kind=kind or ("table" if column else None), label=label, class_name=class_name)
    choices = choices.override(text=text, id=id, time=time, time_format=time_format, window=window)
    choices = choices.override(features=tuple(only) if only else None)
    source = opt.open_source(file, format, encoding, sheet, decimal)
    output = output or Path(f"{file.resolve().stem}-evaluation.html")
    if output.suffix.lower() not in (".html", ".htm"):
        raise OpenWorldError(f"The report is a web page, so name it .html rather than {output.name!r}.")

    from openworld.evaluation import evaluate_file, render_report

    with open_output(output) as report:  # first, so that a folder that cannot be written wastes no run
        evaluation = evaluate_file(
            source,
            choices,
            labels=Source.from_path(labels) if labels else None,
            compare=compare,
            progress=progress,
            encoder=encoder,
            model=model,
            columns=opt.treatments(column, only),
            false_alarm_rate=false_alarm_rate,
            max_items=max_items,
            seed=seed,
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
