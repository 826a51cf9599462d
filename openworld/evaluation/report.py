"""An evaluation as one HTML page, with no scripts and nothing to fetch."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from openworld.evaluation import plots
from openworld.evaluation.figures import Evaluation
from openworld.evaluation.scenario import FEW_ITEMS
from openworld.evaluation.summary import FAIR, GOOD, percent, summarize
from openworld.wording import counted


def render_report(evaluation: Evaluation) -> str:
    """Names of classes and files are escaped, so they stay text."""
    pages = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(percent=percent, counted=counted)
    pages.globals.update(plots=plots, good=GOOD, fair=FAIR, few_items=FEW_ITEMS)
    pages.tests.update(lost=lambda old: old.after < old.before)
    return pages.get_template("report.html").render(
        vars(evaluation), evaluation=evaluation, summary=summarize(evaluation)
    )
