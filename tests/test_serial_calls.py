"""Work that outlives its cancelled caller never overlaps the next call."""

import asyncio
import gc
import threading

from voirdire.serial_calls import SerialCalls


def test_a_call_waits_for_the_thread_of_a_cancelled_one():
    events, may_end = [], threading.Event()

    def work(name):
        events.append(f"{name} starts")
        may_end.wait(30)
        events.append(f"{name} ends")
        return name

    async def main():
        calls = SerialCalls()
        first, second, third = (
            asyncio.create_task(calls.run(asyncio.to_thread, work, name)) for name in "abc"
        )
        while not events:
            await asyncio.sleep(0.001)
        first.cancel()
        second.cancel()
        await asyncio.wait([third], timeout=0.05)
        may_end.set()
        return await third

    assert asyncio.run(main()) == "c"
    assert events == ["a starts", "a ends", "c starts", "c ends"]


def test_the_error_of_an_abandoned_call_reaches_neither_the_next_caller_nor_the_log(caplog):
    async def fail():
        await asyncio.sleep(0.01)
        raise OSError

    async def main():
        calls = SerialCalls()
        first = asyncio.create_task(calls.run(fail))
        await asyncio.sleep(0)
        first.cancel()
        return await calls.run(asyncio.sleep, 0, "done")

    assert asyncio.run(main()) == "done"
    gc.collect()
    assert caplog.messages == []
