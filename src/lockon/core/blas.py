"""Keeping NumPy's and SciPy's linear algebra on the calling thread."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

_lock, _limit = threading.Lock(), ExitStack()
_holders = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work that makes many small products. BLAS's threads spin while they wait for each other,
    so on a busy machine such a product takes milliseconds in place of microseconds.

    The limit is the whole process's, so it is lifted by the last of the threads that asked for it.
    """
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
