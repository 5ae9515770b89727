"""The process-wide limit on BLAS threads."""

from contextlib import ExitStack

import numpy  # noqa: F401 (it loads BLAS)
from threadpoolctl import ThreadpoolController

from mstm_tf.hydro.blas_threads import limit_blas_threads


def test_limit_blas_threads_restores_count_after_overlapping_blocks():
    pools = ThreadpoolController().select(user_api="blas")

    def get_thread_counts():
        return {pool["num_threads"] for pool in pools.info()}

    with pools.limit(limits=2), ExitStack() as first, ExitStack() as second:
        expected = get_thread_counts()
        first.enter_context(limit_blas_threads())
        second.enter_context(limit_blas_threads())
        first.close()
        assert 1 in get_thread_counts()
        second.close()
        assert get_thread_counts() == expected
