"""Timing and peak memory, each measured in a process of its own."""

import os
import platform
import subprocess
import sys
import time
from dataclasses import dataclass

CLI = [sys.executable, "-m", "omopcohort", "--quiet"]


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gb: float
    output: str

    @property
    def timings(self):
        """The numbers that the process printed on its last line."""
        return [float(word) for word in self.output.splitlines()[-1].split()]


def run(*command):
    started = time.perf_counter()
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    return Run(time.perf_counter() - started, usage.ru_maxrss / 1024**2, output)


def python(setup, statement="pass", repeats=3, interpreter=sys.executable):
    """Run `setup`, then time each repeat of `statement`."""
    timed = f"timeit.repeat({statement!r}, repeat={repeats}, number=1, globals=globals())"
    return run(interpreter, "-c", f"import timeit\n{setup}\nprint(*{timed})")


def heading(*columns):
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print(
        "|",
        " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )
