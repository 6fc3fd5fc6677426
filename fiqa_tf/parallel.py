"""Working on several photos at once, in order, with flat memory."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_ITEMS_PER_MESSAGE = 16
_worker: dict[str, Callable] = {}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(function: Callable[[Item], Outcome], items: Iterable[Item], threads: int) -> Iterator[Outcome]:
    """Like `map`, on threads. Decoding, warping and inference release the interpreter lock."""
    return map(function, items) if threads == 1 else _in_order(ThreadPoolExecutor(threads), function, items, threads)


def forked_map(function: Callable[[Item], Outcome], items: Iterable[Item], workers: int) -> Iterator[Outcome]:
    """Like `map`, on processes, which also share out the work that holds the lock. Only Linux forks safely."""
    if workers == 1 or sys.platform != "linux" or threading.active_count() > 1:
        return ordered_map(function, items, workers)
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (function,))
    remaining = iter(items)
    messages = iter(lambda: list(islice(remaining, _ITEMS_PER_MESSAGE)), [])
    return (outcome for outcomes in _in_order(pool, _work, messages, workers) for outcome in outcomes)


def _start_worker(function: Callable) -> None:
    import multiprocessing

    def end_with_parent(parent: Any) -> None:
        parent.join()
        os._exit(1)

    _worker["function"] = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles it
    threading.Thread(target=end_with_parent, args=(multiprocessing.parent_process(),), daemon=True).start()


def _work(items: list) -> list:
    return list(map(_worker["function"], items))


def _in_order(
    pool: Executor, function: Callable[[Item], Outcome], items: Iterable[Item], workers: int
) -> Iterator[Outcome]:
    """Reads only a few items ahead."""
    pending: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
