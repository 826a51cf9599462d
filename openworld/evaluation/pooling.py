"""Figures on labelling and on single classes, from the rounds together."""

from collections import Counter
from collections.abc import Sequence

from openworld.evaluation.figures import NewClass, OldClass, Step
from openworld.evaluation.metrics import Outcomes, accuracies
from openworld.evaluation.replay import Round


def new_classes(rounds: Sequence[Round]) -> list[NewClass]:
    """Those announced soonest come first."""
    found = []
    for played in rounds:
        first, last = played.untaught, played.tests[-1]
        for name, delay in played.detection.delays.items():
            own = first.truth == name
            given = Counter(first.labels[own & ~first.unknown])
            found.append(
                NewClass(
                    name=name,
                    stream_items=played.detection.stream[name],
                    items_before_alert=delay,
                    m_new=given.total() / int(own.sum()),
                    mistaken_for=given.most_common(1)[0][0] if given else None,
                    accuracy=float(last.right[last.truth == name].mean()),
                )
            )
    return sorted(found, key=lambda one: (one.items_before_alert is None, one.items_before_alert or 0, one.name))


def learning(rounds: Sequence[Round]) -> list[Step]:
    held_back = sum(len(played.detection.delays) for played in rounds)
    if not held_back:
        return []
    return [
        Step(
            sum(played.answers[step] for played in rounds) / held_back,
            *accuracies(Outcomes.pooled([played.tests[step] for played in rounds])),
        )
        for step in range(len(rounds[0].tests))
    ]


def forgetting(rounds: Sequence[Round]) -> list[OldClass]:
    """Ordered by items lost, since a share would put the smallest classes first by chance."""
    if not rounds[0].detection.delays:
        return []
    first, last = (Outcomes.pooled([played.tests[step] for played in rounds]) for step in (0, -1))
    old = ~first.is_new
    tested, before, after = (Counter(first.truth[rows]) for rows in (old, old & first.right, old & last.right))
    names = sorted(tested, key=lambda name: (after[name] - before[name], name))
    return [OldClass(name, tested[name], before[name] / tested[name], after[name] / tested[name]) for name in names]
