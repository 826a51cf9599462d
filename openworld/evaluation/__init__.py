"""How well would this work on my data? Holds classes back, replays a stream with a simulated person, and reports."""

from openworld.evaluation.figures import Evaluation
from openworld.evaluation.report import render_report
from openworld.evaluation.run import evaluate, evaluate_file
from openworld.evaluation.summary import Summary, summarize

__all__ = ["Evaluation", "Summary", "evaluate", "evaluate_file", "render_report", "summarize"]
