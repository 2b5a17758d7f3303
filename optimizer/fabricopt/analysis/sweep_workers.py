"""Runs a sweep's solves in this process, in joblib's processes or on a Dask cluster."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain, islice
from multiprocessing.connection import Connection, Pipe
from typing import TypeVar

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from fabricopt.analysis.sweep_dask import cluster
from fabricopt.clock import interrupt, interrupted
from fabricopt.design import Design
from fabricopt.errors import InputError

Label = TypeVar("Label")
Task = Callable[[], Design]

MOST_PENDING = 512  # each holds a whole instance
POLL_S = 0.1
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_solving = threading.Lock()


def run_all(
    tasks: Iterator[tuple[Label, Task]],
    keep: Callable[[Label, Design], None],
    *,
    jobs: int | None,
    dask: str | None,
) -> None:
    """Hands each design to `keep` as it arrives, until there are no more or Ctrl-C is pressed."""
    if jobs is not None and jobs < 1 and jobs != -1:  # joblib's users write -1 for every core
        raise InputError(f"--jobs: {jobs} is not a number of processes. Give 1 or more.")
    if dask is not None:
        return _run_on(cluster(dask), tasks, keep)
    first = list(islice(tasks, cpu_count() if jobs in (None, -1) else jobs))
    tasks = chain(first, tasks)
    if len(first) > 1:
        return _run_on(_processes(len(first)), tasks, keep)
    while not interrupted() and (task := next(tasks, None)):
        keep(task[0], task[1]())


def _run_on(
    workers: AbstractContextManager[Executor],
    tasks: Iterator[tuple[Label, Task]],
    keep: Callable[[Label, Design], None],
) -> None:
    pending: dict[Future[Design], Label] = {}
    with workers as executor:
        try:
            while not interrupted():
                # One at a time, so that no finished point waits while the others are prepared.
                task = next(tasks, None) if len(pending) < MOST_PENDING else None
                if task:
                    pending[executor.submit(_one_at_a_time, task[1])] = task[0]
                elif not pending:
                    break
                done, _ = wait(pending, 0 if task else POLL_S, FIRST_COMPLETED)
                for future in sorted(done, key=_has_design, reverse=True):
                    keep(pending.pop(future), future.result())
        finally:
            for future in pending:
                future.cancel()
    for future in filter(_has_design, pending):  # those that Ctrl-C cut short
        keep(pending[future], future.result())


def _has_design(future: Future[Design]) -> bool:
    return future.done() and not future.cancelled() and not future.exception()


def _one_at_a_time(task: Task) -> Design:
    """A Dask worker has threads, and two solves in one process would hang."""
    with _solving:
        return task()


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    """On leaving the block, each running solve stops and returns its best design so far."""
    reader, writer = Pipe(duplex=False)
    pool = ProcessPoolExecutor(
        count, initializer=_start_worker, initargs=(reader, os.getpid()), env=_ONE_THREAD
    )
    try:
        with _ignoring_ctrl_c():
            pool.submit(int)  # starts them all
        yield pool
    except BrokenExecutor:
        raise InputError(
            "--jobs: a worker process was killed, most likely for lack of memory. Use fewer jobs."
        ) from None
    finally:
        writer.close()
        pool.shutdown()
        reader.close()


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """A terminal sends Ctrl-C to every process. Those started in this block leave it to us."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)


def _start_worker(reader: Connection, parent: int) -> None:
    gc.set_threshold(200_000)  # as the command does, since a solve makes little garbage
    _watch_parent(reader, parent)


def _watch_parent(reader: Connection, parent: int) -> None:
    """A worker stops searching when the pipe closes, and does not outlive a killed sweep."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            reader.recv()
        interrupt()
        while os.getppid() == parent:
            time.sleep(POLL_S)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
