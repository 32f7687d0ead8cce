"""Runs generators side by side, a bounded way ahead of their reader."""

import contextlib
import os
import queue
import threading
from collections.abc import Callable, Generator, Sequence


def in_threads[Job, Item](
    produce: Callable[[Job], Generator[Item, None, None]],
    jobs: Sequence[Job],
    threads: int,
    ahead: int,
) -> Generator[Item, None, None]:
    """All that `produce` yields for the jobs, made at most `ahead` items before it is needed."""
    made: queue.Queue[Item | BaseException | None] = queue.Queue(ahead)
    todo, stopped = iter(jobs), threading.Event()

    def work() -> None:
        try:
            for job in todo:
                with contextlib.closing(produce(job)) as events:
                    for event in events:
                        made.put(event)
                        if stopped.is_set():
                            return
        except BaseException as error:
            made.put(error)
        finally:
            made.put(None)

    working = min(len(jobs), threads)
    for _ in range(working):
        threading.Thread(target=work, name="milsri decoder", daemon=True).start()
    try:
        while working:
            if (item := made.get()) is None:
                working -= 1
            elif isinstance(item, BaseException):
                raise item
            else:
                yield item
    finally:
        stopped.set()
        while working:  # a thread left inside FFmpeg could crash the interpreter's exit
            working -= made.get() is None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
