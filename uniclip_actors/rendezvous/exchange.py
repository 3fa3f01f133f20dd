"""Who listens to what: all the state that the server has, in memory or shared through Redis."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

Deliver = Callable[[bytes], None]

_PREFIX = b"uniclip:"
_REDIS_S_MAX = 3.0


class Exchange:
    """The subscribers of one instance. Its calls raise OSError while it is out of order."""

    def __init__(self) -> None:
        self._subscribers: dict[bytes, list[Deliver]] = {}

    async def subscribe(self, topic: bytes, deliver: Deliver) -> None:
        self._subscribers.setdefault(topic, []).append(deliver)

    async def unsubscribe(self, topic: bytes, deliver: Deliver) -> None:
        self._subscribers[topic].remove(deliver)
        if not self._subscribers[topic]:
            del self._subscribers[topic]

    async def publish(self, topic: bytes, data: bytes) -> bool:
        """Says whether anyone was listening."""
        for deliver in self._subscribers.get(topic, ()):
            deliver(data)
        return topic in self._subscribers

    async def check(self) -> None:
        pass

    async def close(self) -> None:
        pass


class RedisExchange(Exchange):
    """Joins instances by publish and subscribe, so Redis or Valkey stores nothing."""

    def __init__(self, url: str) -> None:
        from redis import RedisError
        from redis.asyncio import BlockingConnectionPool, Redis

        super().__init__()
        self._errors = (RedisError, OSError)
        self._redis = Redis.from_pool(
            BlockingConnectionPool.from_url(
                url, timeout=_REDIS_S_MAX, socket_connect_timeout=_REDIS_S_MAX
            )
        )
        self._feed = self._redis.pubsub(ignore_subscribe_messages=True)
        self._following = asyncio.Event()
        self._follower = asyncio.create_task(self._follow())

    async def subscribe(self, topic: bytes, deliver: Deliver) -> None:
        await super().subscribe(topic, deliver)
        if self._following.is_set():
            with suppress(*self._errors):  # `_follow` subscribes to everything when it reconnects.
                await self._feed.subscribe(_PREFIX + topic)

    async def unsubscribe(self, topic: bytes, deliver: Deliver) -> None:
        await super().unsubscribe(topic, deliver)
        if self._following.is_set() and topic not in self._subscribers:
            with suppress(*self._errors):
                await self._feed.unsubscribe(_PREFIX + topic)

    async def publish(self, topic: bytes, data: bytes) -> bool:
        try:
            async with asyncio.timeout(_REDIS_S_MAX):
                await self._following.wait()
                return bool(await self._redis.publish(_PREFIX + topic, data))
        except self._errors as error:
            raise ConnectionError("Redis does not answer") from error

    async def check(self) -> None:
        await self.publish(b"", b"")

    async def close(self) -> None:
        self._follower.cancel()
        await asyncio.wait([self._follower])
        await self._redis.aclose()

    async def _follow(self) -> None:
        while True:
            with suppress(*self._errors):
                async with self._feed:
                    await self._feed.subscribe(_PREFIX)
                    self._following.set()
                    await self._feed.subscribe(_PREFIX, *(_PREFIX + x for x in self._subscribers))
                    async for message in self._feed.listen():
                        topic = message["channel"].removeprefix(_PREFIX)
                        await super().publish(topic, message["data"])
            self._following.clear()
            await asyncio.sleep(0.5)
