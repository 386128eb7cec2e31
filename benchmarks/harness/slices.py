"""Times runs of mdgpu that take turns in short slices, for a host whose speed changes within seconds.

Only one run is awake at a time. Its clock goes from mdout's heading RESULTS to the program's exit.
"""

import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from .engines import Mdgpu
from .machine import Failed, log_tail, signal_session

SLICE = 0.25  # s; long beside the time to refill the caches


def start_and_pause(engine: Mdgpu, steps: int, stack: ExitStack) -> subprocess.Popen[bytes]:
    engine.write_job(steps)
    (engine.folder / "mdout").write_text("")
    console = stack.enter_context((engine.folder / "console.log").open("w"))
    process = subprocess.Popen(
        [*engine.command, "-O"],
        cwd=engine.folder,
        stdin=subprocess.DEVNULL,
        stdout=console,
        stderr=console,
        start_new_session=True,
    )
    stack.enter_context(process)
    stack.callback(signal_session, process.pid, signal.SIGKILL)
    while process.poll() is None and "RESULTS" not in engine.mdout:
        time.sleep(0.005)
    signal_session(process.pid, signal.SIGSTOP)
    return process


def seconds_in_slices(engines: Mapping[str, Mdgpu], steps: int) -> dict[str, float]:
    """The engines' processes must all be on this host, and in their launcher's session."""
    seconds = dict.fromkeys(engines, 0.0)
    with ExitStack() as stack:
        runs = {name: start_and_pause(engine, steps, stack) for name, engine in engines.items()}
        while running := [name for name, process in runs.items() if process.poll() is None]:
            for name in running:
                signal_session(runs[name].pid, signal.SIGCONT)
                began = time.perf_counter()
                with suppress(subprocess.TimeoutExpired):
                    runs[name].wait(SLICE)
                signal_session(runs[name].pid, signal.SIGSTOP)
                seconds[name] += time.perf_counter() - began
    for name, process in runs.items():
        if process.returncode or not seconds[name]:
            ending = "failed" if process.returncode else "ended too soon to be timed"
            raise Failed(f"the run of {name} {ending}: {log_tail(engines[name].folder / 'console.log')}")
    return seconds
