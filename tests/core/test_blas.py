from contextlib import ExitStack

import pytest
from footage import walk
from threadpoolctl import threadpool_info, threadpool_limits

import lockon
from lockon.core.blas import one_blas_thread


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def _two_threads():
    assert lockon.measure  # loads SciPy's own BLAS
    with threadpool_limits(2, "blas"):
        if threads() != {2}:
            pytest.skip("this BLAS has no threads to limit")
        yield


def test_the_last_to_leave_lifts_the_limit_though_it_was_not_the_first_to_come():
    with ExitStack() as later:
        with one_blas_thread():
            later.enter_context(one_blas_thread())
        assert threads() == {1}
    assert threads() == {2}


def test_measuring_uses_one_thread_and_gives_the_others_back_when_it_is_stopped(clip):
    rows = [lockon.Row(n, n / 25, "1", box, 1.0, "given") for n, box in enumerate(walk()[1])]
    seen = []

    def stop(share):
        seen.append(threads())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lockon.measure(rows, clip, progress=stop)
    assert seen == [{1}] and threads() == {2}
