"""Discovery's state together with the model that scored it, as of one moment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from openworld.discovery import templates
from openworld.discovery.state import DiscoveryState, open_groups
from openworld.engine.snapshot import Snapshot
from openworld.errors import NotFoundError
from openworld.store.head import Head


@dataclass(frozen=True, eq=False)
class DiscoveryView:
    state: DiscoveryState
    snapshot: Snapshot
    discovery_version: int
    last_event: int
    position: int  # of the newest item that it has seen

    @property
    def next_event(self) -> int:
        return self.last_event + 1

    def matches(self, now: Head) -> bool:
        versions = self.discovery_version, self.snapshot.version, self.last_event
        return versions == (now.discovery_version, now.model_version, now.last_event)

    @cached_property
    def groups(self) -> dict[int, np.ndarray]:
        return templates.open_groups(self.state) if self.snapshot.settings.kind == "log" else open_groups(self.state)

    def members(self, group_id: int) -> np.ndarray:
        if not isinstance(group_id, int | np.integer) or group_id not in self.groups:
            raise NotFoundError(f"There is no open group {group_id!r}; it may have been named or dismissed.")
        return self.groups[group_id]
