"""The Paddle code that modelport wrote."""

from __future__ import annotations

import runpy

import paddle

from modelport.catalog.running import Arrays, Job, Runner


def load(job: Job) -> Runner:
    # The folder stays off the module path, so that no other file in it can be imported.
    net = runpy.run_path(str(job.source / "model.py"))["load"]()

    def run(feed: Arrays) -> Arrays:
        results = net(*map(paddle.to_tensor, feed.values()))
        results = results if isinstance(results, (list, tuple)) else [results]
        return {name: y.numpy() for name, y in zip(job.outputs, results, strict=True)}

    return Runner(f"Paddle {paddle.__version__}", run)
