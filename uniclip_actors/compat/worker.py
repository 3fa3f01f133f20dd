"""The line's one thread for disk work.

A cancelled request cannot stop a thread. With only one, clean-up still follows its last step.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


class Worker(ThreadPoolExecutor):
    def __init__(self) -> None:
        super().__init__(1, "phone disk")

    async def do(self, job: Callable[..., T], *arguments: object) -> T:
        return await asyncio.wrap_future(self.submit(job, *arguments))

    async def steps(self, generator: Generator[bytes, None, object]) -> AsyncIterator[bytes]:
        """Long work goes a step at a time, so that it can be cancelled and takes turns."""
        while (chunk := await self.do(next, generator, None)) is not None:
            yield chunk

    async def finish(self, generator: Generator[bytes, None, T]) -> T:
        """Gives what the generator returns."""
        results: list[T] = []

        def keep_result() -> Generator[bytes, None, None]:
            results.append((yield from generator))

        steps = keep_result()
        try:
            async for _ in self.steps(steps):
                pass
        finally:
            self.submit(steps.close)
        return results[0]
