"""Timing functions and commands."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import psutil

from benchmarks.places import ROOT

FIQA = (sys.executable, str(ROOT / "main.py"))


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: list[float]  # sampled through the run


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The quickest of a few runs; the first one warms things up."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def megabytes(process: psutil.Process) -> float:
    """Resident memory, with the workers'."""
    try:
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e6
    except psutil.Error:
        return 0.0


def run(*command: object) -> Run:
    started, samples = time.perf_counter(), [0.0]
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=ROOT)
    while process.poll() is None:
        samples.append(megabytes(process))
        time.sleep(0.005 if len(samples) < 100 else 0.05)
    if process.returncode:
        raise RuntimeError(f"{command[:6]} ended with status {process.returncode}")
    return Run(time.perf_counter() - started, samples)
