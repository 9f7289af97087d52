import asyncio
import threading

from app.web.turns import Turns


def test_workspaces_take_turns_and_one_that_fills_the_pool_keeps_no_other_waiting():
    async def scenario():
        turns, started, tasks = Turns(2), asyncio.Queue(), {}
        loop, ends = asyncio.get_running_loop(), {}

        def submit(name):
            def work():
                loop.call_soon_threadsafe(started.put_nowait, name)
                ends[name].wait(30)

            ends[name] = threading.Event()
            tasks[name] = asyncio.create_task(turns.run(name[0], work))

        async def next_after(name):
            ends[name].set()
            return await started.get()

        for name in ("a1", "a2", "a3", "a4", "b1", "b2", "c1", "d1", "e1"):
            submit(name)
        assert {await started.get() for _ in range(3)} == {"a1", "a2", "b1"}
        tasks["d1"].cancel()
        order = [await next_after(name) for name in ("a1", "b1", "c1", "a2")]
        assert order == ["c1", "e1", "b2", "a3"]
        for end in ends.values():
            end.set()
        await asyncio.wait(tasks.values())
        assert (started.get_nowait(), started.empty()) == ("a4", True)

    asyncio.run(asyncio.wait_for(scenario(), 20))
