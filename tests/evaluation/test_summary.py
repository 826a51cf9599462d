from dataclasses import replace

import pytest

from openworld.evaluation import Evaluation, render_report, summarize
from openworld.evaluation.figures import (
    Alerts,
    ModelRank,
    NewClass,
    OldClass,
    OpenSet,
    Routing,
    Setting,
    Setup,
    Step,
)
from openworld.evaluation.summary import percent


def open_set(m_new, items=1000):
    return OpenSet(items, items, 0.9, 0.05, 0.05, m_new, 0.1 + m_new, 0.07, 0.9)


def evaluation(m_new=0.1, false_alerts=0, learned=0.9):
    return Evaluation(
        setup=Setup("f.csv", "table", "deep-svdd", "cap", 0.05, 0, 4000, 4000, 2, 1, 1000),
        open_set=open_set(m_new),
        trade_off=[Setting(0.05, 0.05, m_new, 0.1 + m_new)],
        roc=[(0, 0), (1, 1)],
        automation=[Routing(0.95, 0.5, 0.99, 0.9)],
        timeline=[],
        alerts=Alerts(500, 1, 1, 12, 0, 0, false_alerts),
        drift_alerts=0,
        new_classes=[NewClass("b", 60, 12, m_new, "a", learned)],
        learning=[Step(0, 0.9, 0), Step(8, 0.85, learned)],
        forgetting=[OldClass("a", 1000, 0.9, 0.85)],
        models=[],
        notes=[],
    )


@pytest.mark.parametrize(
    ("figures", "answer", "reason"),
    [
        ({"m_new": 0.204}, "well", ""),
        ({"m_new": 0.3}, "fairly well", "It has room to improve at flagging new items."),
        ({"m_new": 0.3, "false_alerts": 1}, "only in part", "It is weak at announcing new classes."),
        (
            {"m_new": 0.5, "false_alerts": 1, "learned": 0.5},
            "poorly",
            "It is weak at flagging new items, announcing new classes and learning new classes.",
        ),
    ],
)
def test_the_answer_follows_the_figures_and_leads_the_report(figures, answer, reason):
    summary = summarize(evaluation(**figures))
    assert (summary.answer, summary.reason) == (f"It would work {answer} on this data.", reason)
    assert f"<h1>{summary.answer}</h1>" in render_report(evaluation(**figures))


@pytest.mark.parametrize(("items", "tied"), [(100, True), (10_000, False)])
def test_a_lead_within_chance_is_called_that(items, tied):
    models = [ModelRank("goad", open_set(0.10, items)), ModelRank("cap", open_set(0.15, items))]
    ranking = summarize(replace(evaluation(), models=models)).ranking
    assert ranking.startswith("The model goad")
    assert ("chance could explain its lead over cap" in ranking) == tied


def test_a_share_is_never_rounded_to_none_or_all():
    assert [percent(share) for share in (0, 0.004, 0.5, 0.996, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
