import gc
from itertools import count

import pytest

from agentdesk.ui import gc_tuning


@pytest.mark.parametrize(("seconds", "frozen"), [(0.001, False), (1, True)])
def test_only_a_slow_collection_sets_its_survivors_aside(monkeypatch, seconds, frozen):
    monkeypatch.setattr(gc_tuning.time, "thread_time", count(0, seconds).__next__)
    gc.unfreeze()
    gc.callbacks.append(watcher := gc_tuning.SlowCollections())
    try:
        gc.collect()
        assert bool(gc.get_freeze_count()) == frozen
    finally:
        gc.callbacks.remove(watcher)
        gc.unfreeze()
