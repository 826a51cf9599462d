"""The form for labelling many items at once: untick the misfits, then name the rest."""

from collections.abc import Iterable, Sequence

import htpy as h
from htpy import Element, Node

from openworld.records import Item
from openworld_ui.items import Look
from openworld_ui.widgets import button, name_field

SHOWN_ITEMS = 200  # as many as a person will look over in one go


def spread[T](things: Sequence[T], count: int = SHOWN_ITEMS) -> list[T]:
    """At most `count`, evenly from first to last."""
    return list(things) if len(things) <= count else [things[n * len(things) // count] for n in range(count)]


def ticked_items(look: Look, items: Sequence[Item], title: Node) -> Element:
    return h.section(".picked")[
        h.div(".row.between")[
            h.h3[title],
            h.span(".row.muted")[
                "Tick",
                h.button(".link", type="button", data_tick="all")["all"],
                h.button(".link", type="button", data_tick="none")["none"],
            ],
        ],
        look.grid(items, ticks=True, labels=any(item.label for item in items)),
    ]


def naming_bar(classes: Iterable[str], *more: Node, look: str = "primary") -> Element:
    """Stays in view while the items scroll."""
    return h.footer(".bar")[
        name_field(classes, "Name a new class, or pick one"),
        button("label_ticked", look, submit=True)["Label ", h.span(data_tally=True)],
        more,
    ]
