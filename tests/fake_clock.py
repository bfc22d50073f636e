"""An event loop on which time passes only when every task is waiting, and then passes at once."""

import asyncio
import concurrent.futures
import selectors
import time
from contextlib import contextmanager
from unittest.mock import patch


class FakeClock:
    now = 0.0

    def new_loop(self):
        return _Loop(_Selector(self))


class _Selector(selectors.SelectSelector):
    def __init__(self, clock):
        super().__init__()
        self._clock = clock

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting, and none for a timer"
        # Each turn takes a moment, so that a task that polls without sleeping cannot stop time.
        self._clock.now += max(timeout, 1e-6)
        return []


class _Loop(asyncio.SelectorEventLoop):
    def run_in_executor(self, executor, function, *arguments):
        """
        Run the function here and now, since time would not wait for a thread. Other tasks still
        get a turn before its caller goes on.
        """
        future = concurrent.futures.Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)

        async def result():
            return future.result()

        return self.create_task(result())


@contextmanager
def fake_clock():
    """Make `time.monotonic` start from zero, and `time.time` move with it."""
    clock, start = FakeClock(), time.time()
    with (
        patch("time.monotonic", lambda: clock.now),
        patch("time.time", lambda: start + clock.now),
    ):
        yield clock
