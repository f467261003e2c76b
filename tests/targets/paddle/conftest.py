import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import pytest


class Worker:
    """Calls functions in another process, so that a kernel which kills it fails only one test."""

    def __init__(self):
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(["pytest", "tests.targets.paddle.serving"])
        self.pool = ProcessPoolExecutor(1, self._context)

    def __call__(self, function, *arguments):
        try:
            return self.pool.submit(function, *arguments).result()
        except BrokenProcessPool:
            self.pool = ProcessPoolExecutor(1, self._context)
        pytest.fail("Paddle killed the process", pytrace=False)


@pytest.fixture(scope="session")
def isolated():
    worker = Worker()
    yield worker
    worker.pool.shutdown()
