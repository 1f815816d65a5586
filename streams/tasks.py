"""Runs coroutines that stand and fall together."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any


async def first_to_end(*coroutines: Coroutine[Any, Any, Any]) -> None:
    """Cancel the others when one returns or raises. Unlike a task group, raise its error bare."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    done.pop().result()


async def within(seconds: float, coroutine: Coroutine[Any, Any, Any]) -> None:
    """Stop waiting for a clean-up that hangs, even if it ignores being cancelled."""
    task = asyncio.create_task(coroutine)
    await asyncio.wait([task], timeout=seconds)
    task.cancel()


def run_until_signalled(coroutine: Coroutine[Any, Any, None]) -> None:
    """Ctrl-C or SIGTERM cancels the coroutine, which cleans up; that is a normal end."""

    async def main() -> None:
        stopped = asyncio.Event()
        for number in signal.SIGINT, signal.SIGTERM:
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        await first_to_end(coroutine, stopped.wait())

    asyncio.run(main())
