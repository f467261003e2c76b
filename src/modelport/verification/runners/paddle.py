"""The Paddle code that modelport wrote."""

from __future__ import annotations

import runpy
import sys

import paddle

from modelport.verification.job import Arrays, Job, Run


def load(job: Job) -> tuple[str, Run]:
    sys.dont_write_bytecode = True
    sys.path.append(str(job.source))
    net = runpy.run_path(str(job.source / "model.py"))["load"]()

    def run(feed: Arrays) -> Arrays:
        results = net(*map(paddle.to_tensor, feed.values()))
        results = results if isinstance(results, (list, tuple)) else [results]
        return {name: y.numpy() for name, y in zip(job.outputs, results, strict=True)}

    return f"Paddle {paddle.__version__}", run
