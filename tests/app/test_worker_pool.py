import multiprocessing
import os
import time
from contextlib import closing

import pytest

from facestream.app import worker_pool
from facestream.app.worker_pool import WorkerExit, map_in_processes
from facestream.cancellation import CancellationToken

pytestmark = pytest.mark.skipif(worker_pool.START_METHOD != "fork", reason="passes local functions to the workers")


def test_results_keep_their_order_and_a_slow_item_bounds_the_lookahead():
    started_count = multiprocessing.Value("i")

    def process_item(item):
        with started_count.get_lock():
            started_count.value += 1
        time.sleep(0.3 * (item == 1))
        return item, os.getpid(), started_count.value

    items, process_ids, started_counts = zip(
        *map_in_processes(process_item, range(40), 2, CancellationToken()), strict=True
    )
    assert items == tuple(range(40))
    assert len(set(process_ids) - {os.getpid()}) == 2
    assert started_counts[1] <= 9


def test_crash_fails_only_its_own_item():
    results = map_in_processes(lambda item: os._exit(7) if item in (2, 3) else item, range(6), 2, CancellationToken())
    assert list(results) == [0, 1, WorkerExit(7), WorkerExit(7), 4, 5]


def test_cancellation_ends_busy_workers():
    cancellation = CancellationToken()
    with closing(map_in_processes(time.sleep, [0, 0, 600, 600], 2, cancellation)) as results:
        next(results), next(results)
        cancellation.set()
        assert list(results) == []
    assert not multiprocessing.active_children()


def test_spawned_workers_give_the_same_results(monkeypatch):
    monkeypatch.setattr(worker_pool, "START_METHOD", "spawn")
    assert list(map_in_processes(abs, range(0, -9, -1), 2, CancellationToken())) == list(range(9))
