from threading import Event

import anyio

from kbtext.server.workers import Workers


def test_query_does_not_wait_for_queued_slow_work():
    workers, is_released = Workers(), Event()

    async def query_beside_slow_work():
        async with anyio.create_task_group() as tasks:
            for workload in ["batch", "discovery", "page"] * 20:
                tasks.start_soon(workers.run_task, workload, is_released.wait)
            await anyio.wait_all_tasks_blocked()
            try:
                with anyio.fail_after(60):
                    return await workers.run_task("query", is_released.is_set)
            finally:
                is_released.set()

    assert anyio.run(query_beside_slow_work) is False
