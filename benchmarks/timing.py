"""Times sessions of ONNX Runtime against each other, in a way that a busy machine hardly moves."""

import statistics
import time

import onnxruntime

LEAST_ROUNDS = 9
TURN = 0.002  # seconds; a quick model runs this long before the next one has its turn


def session_of(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def latencies(runs, seconds):
    """The median CPU seconds of each function. They take turns, on this one thread."""

    def timed(run, repeats):
        started = time.thread_time()
        for _ in range(repeats):
            run()
        return (time.thread_time() - started) / repeats

    for run in runs:
        timed(run, 2)
    repeats = max(1, int(TURN / max(timed(run, 1) for run in runs)))
    times, end = [[] for _ in runs], time.thread_time() + seconds
    while len(times[0]) < LEAST_ROUNDS or time.thread_time() < end:
        for run, taken in zip(runs, times, strict=True):
            taken.append(timed(run, repeats))
    return list(map(statistics.median, times))


def print_header(*titles):
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
