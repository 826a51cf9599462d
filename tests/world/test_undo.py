"""The label log against a plain model of it: a world is what it would be had its undone events never happened."""

import re
from collections import Counter
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from openworld import ConflictError, World

NAMES = st.sampled_from("ABC")
PICK = st.integers(0, 50)
POINTS = 20 * np.eye(6)


@dataclass(eq=False)
class Class:
    first_name: str


@dataclass
class Replay:
    labels: dict = field(default_factory=dict)  # item → class
    names: dict = field(default_factory=dict)  # of the classes that were renamed
    ended: dict = field(default_factory=dict)  # class → the one that it was merged into, or None
    dismissed: set = field(default_factory=set)

    def label(self, items, target):
        assert target not in self.ended
        self.labels |= dict.fromkeys(items, target)

    def rename(self, target, name):
        self.names[target] = name

    def end(self, source, heir):
        self.ended[source] = heir
        moved = {item: heir if each is source else each for item, each in self.labels.items()}
        self.labels = {item: each for item, each in moved.items() if each}

    def dismiss(self, group):
        self.dismissed.add(group)

    def name(self, target):
        return self.names.get(target, target.first_name)

    def classes(self):
        by_name = {self.name(each): each for each in self.labels.values()}
        assert len(by_name) == len(set(self.labels.values())), "two classes share a name"
        return by_name

    def heir(self, target):
        while target in self.ended:
            target = self.ended[target]
        return target if target in self.labels.values() else None


class LabelLog(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = TemporaryDirectory()
        self.world = World.create(self.folder.name, kind="vector")
        self.items = self.world.ingest(POINTS[:4]).ids
        self.world.ingest(-POINTS[5] * 50 + np.random.default_rng(0).normal(size=(20, 6)))
        self.deeds, self.origins, self.in_force = {}, {}, []  # by event id; `in_force` is in the order of doing
        self.traffic = Counter()

    def teardown(self):
        self.world.close()
        self.folder.cleanup()

    @property
    def model(self):
        replay = Replay()
        for method, *arguments in map(self.deeds.get, self.in_force):
            method(replay, *arguments)
        return replay

    def did(self, event, *deed):
        self.deeds[event], self.origins[event] = deed, event
        self.in_force.append(event)

    def named(self, name):
        return self.model.classes().get(name) or Class(name)

    def existing(self, pick):
        classes = sorted(self.model.classes().items())
        return classes[pick % len(classes)]

    @rule(name=NAMES)
    def teach(self, name):
        target = self.named(name)
        self.items += (ids := self.world.teach([POINTS[4] + len(self.items)], [name]))
        self.did(self.world.history(limit=1)[0].id, Replay.label, ids, target)

    @rule(picks=st.lists(PICK, min_size=1, max_size=2), name=NAMES)
    def label(self, picks, name):
        items, target = [self.items[pick % len(self.items)] for pick in picks], self.named(name)
        if changed := [item for item in items if self.model.labels.get(item) is not target]:
            self.did(self.world.label(items, name), Replay.label, changed, target)

    @precondition(lambda self: self.model.labels)
    @rule(pick=PICK, new=NAMES)
    def rename(self, pick, new):
        name, target = self.existing(pick)
        if new in self.model.classes():
            with pytest.raises(ConflictError):
                self.world.rename(name, new)
        else:
            self.did(self.world.rename(name, new), Replay.rename, target, new)

    @precondition(lambda self: self.model.labels)
    @rule(pick=PICK, into=NAMES)
    def merge_or_forget(self, pick, into):
        name, source = self.existing(pick)
        if name == into:
            self.did(self.world.forget(name), Replay.end, source, None)
        else:
            self.did(self.world.merge([name], into), Replay.end, source, self.named(into))

    @rule()
    def dismiss(self):
        for group in self.world.groups()[:1]:
            self.did(self.world.dismiss(group.id), Replay.dismiss, group.id)

    @rule(pick=PICK)
    def ingest(self, pick):
        if name := self.world.ingest(POINTS[[pick % 4]]).labels[0]:
            self.traffic[self.model.classes()[name]] += 1

    @precondition(lambda self: self.origins)
    @rule(picks=st.lists(PICK, min_size=1, max_size=3))
    def undo_or_redo(self, picks):
        for pick in picks:
            events = [event.id for event in self.world.history(limit=1000) if not event.undone]
            wanted = events[pick % len(events)]
            for _ in range(2 * len(self.deeds)):
                try:
                    self.reverse(wanted)
                    break
                except ConflictError as refusal:
                    assert wanted != events[0], "the latest event can always be undone"
                    self.reverse(int(re.match(r"Event (\d+) \(", str(refusal))[1]))
            else:
                pytest.fail("the refusals go round in a circle")

    def reverse(self, event):
        undo = self.world.undo(event)
        origin = self.origins[undo] = self.origins[event]
        (self.in_force.remove if origin in self.in_force else self.in_force.append)(origin)

    @invariant()
    def the_world_is_the_model(self):
        world, model = self.world, self.model
        labels = {item: model.name(each) for item, each in model.labels.items()}
        assert {item.id: item.label for item in world.items(status="example")} == labels
        assert world.classes() == Counter(labels.values())
        assert set(world.recognize(POINTS).closest) <= (set(model.classes()) or {None})
        assert not model.dismissed & {group.id for group in world.groups()}
        in_force = {event.id for event in world.history(limit=1000) if event.kind != "undo" and not event.undone}
        assert in_force == set(self.in_force)

        traffic = Counter(model.name(heir) for each in self.traffic.elements() if (heir := model.heir(each)))
        slices = world.traffic(slices=1)
        assert sum((Counter(each.known) for each in slices), Counter()) == traffic
        assert sum(each.forgotten for each in slices) == self.traffic.total() - traffic.total()
        assert {each.name: each.traffic for each in world.class_health() if each.traffic} == traffic


TestLabelLog = LabelLog.TestCase
TestLabelLog.settings = settings(max_examples=15, stateful_step_count=25, deadline=None, derandomize=True)


def test_a_move_that_is_undone_after_a_rename_goes_back_to_the_renamed_class(world):
    (example,) = world.items(status="example", label="0", limit=1)
    move = world.label([example.id], "1")
    world.rename("0", "zero")
    world.undo(move)
    assert world.classes() == {"1": 60, "2": 60, "3": 60, "zero": 60}


def test_a_forgotten_class_does_not_come_back_under_a_name_that_is_taken(world):
    forgot, renamed = world.forget("0"), world.rename("1", "0")
    with pytest.raises(ConflictError, match=f"^Event {renamed} .* two classes would be called '0'"):
        world.undo(forgot)
    world.rename("0", "one")
    world.undo(forgot)
    assert world.classes() == {"0": 60, "2": 60, "3": 60, "one": 60}


def test_a_rename_is_redone_for_the_whole_class_and_learns_nothing(world, blobs):
    probes = blobs.draw([0, 1, 5])
    undone = world.undo(world.rename("0", "zero"))
    world.teach(blobs.draw([0]), ["0"])
    before = world.recognize(probes).novelty.tolist()
    redone = world.event(world.undo(undone))
    assert (redone.redo, redone.summary) == (True, "Redid event 2: Renamed '0' to 'zero'")
    assert world.classes()["zero"] == 61 and world.recognize(probes).novelty.tolist() == before


def test_stored_verdicts_and_alerts_follow_a_rename(world, blobs):
    (known,) = world.ingest(blobs.centres[:1]).ids
    blobs.feed(world, 0, c5=30)
    for name in world.classes():
        world.rename(name, f"class {name}")
    assert world.item(known).verdict.label == world.ingest(blobs.centres[:1], [known]).labels[0] == "class 0"
    assert [item.id for item in world.items(label="class 0")] == [known]
    names = {
        world.alerts()[0].evidence.closest,
        world.groups()[0].evidence.closest,
        *world.explain_stored(known).scores,
    }
    assert names | {*world.questions(1)[0].suggestions} <= world.classes().keys()
