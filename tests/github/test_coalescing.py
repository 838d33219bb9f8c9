import asyncio

from repocrew.github.coalescing import RequestCoalescer


class Sender:
    """Answers with the number of the request, once it is let go."""

    def __init__(self, failing=()):
        self.sent, self.failing = 0, failing
        self.has_sent, self.may_answer = asyncio.Event(), asyncio.Event()

    async def __call__(self):
        self.sent = number = self.sent + 1
        self.has_sent.set()
        await self.may_answer.wait()
        if number in self.failing:
            raise ConnectionError
        return number


async def under_way(coalescer, send, keys):
    send.has_sent.clear()
    asking = [asyncio.create_task(coalescer.send(key, send)) for key in keys]
    await send.has_sent.wait()
    return asking


async def test_equal_reads_share_a_request_that_is_not_yet_sent():
    coalescer, send = RequestCoalescer(), Sender()
    early = await under_way(coalescer, send, "aaba")
    late = await under_way(coalescer, send, "a")
    send.may_answer.set()

    assert await asyncio.gather(*early, *late) == [1, 1, 2, 1, 3]


async def test_a_failure_is_not_shared():
    send = Sender(failing=[1])
    asking = await under_way(RequestCoalescer(), send, "aaa")
    send.may_answer.set()

    first, *others = await asyncio.gather(*asking, return_exceptions=True)
    assert (type(first), others) == (ConnectionError, [2, 3])


async def test_a_cancelled_caller_does_not_cancel_the_others():
    for quitter, answers in ((0, [2, 3]), (1, [1, 1])):
        send = Sender()
        asking = await under_way(RequestCoalescer(), send, "aaa")
        asking.pop(quitter).cancel()
        send.may_answer.set()

        assert await asyncio.gather(*asking) == answers
