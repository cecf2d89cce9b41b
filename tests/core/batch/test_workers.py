import os
import time
from contextlib import closing
from functools import partial

from core.batch import workers


def test_local_pool_respects_memory_budget_and_isolates_crash(monkeypatch):
    monkeypatch.setattr(workers, "get_available_byte_count", lambda: 3e9)
    with closing(workers.LocalPool(3)) as pool:
        slow_future = pool.try_submit(partial(time.sleep, 30), 10**8)
        assert pool.try_submit(os.getpid, 10**9) is None
        assert pool.try_submit(partial(os._exit, 1), 10**8).exception(20)
        assert pool.try_submit(os.getpid, 10**8).result(20) != os.getpid()
        assert not slow_future.done()
