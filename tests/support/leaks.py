"""Finds Python objects and references that a piece of work leaks."""

import gc
import sys

REPEATS = 200
# The cache of attributes keeps thousands of names alive. Python 3.13 renamed this.
clear_caches = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache


def assert_no_growth(work, *watched):
    """A count that each call changed would move by REPEATS; caches account for a few."""

    def counts_after_calls():
        for _ in range(REPEATS):
            work()
        gc.collect()
        clear_caches()
        return [sys.getallocatedblocks(), *map(sys.getrefcount, watched)]

    warm = counts_after_calls()
    changes = [after - before for before, after in zip(warm, counts_after_calls(), strict=True)]
    assert max(map(abs, changes)) < REPEATS // 2, changes
