#!/usr/bin/env python3
"""Checks and times mdgpu on a GPU host in under 9 minutes, offline, from the bundle or from a checkout.

Every stage has a time limit and a log of its own, and runs whatever became of the earlier ones.
The exit status is 0 only if none failed.
"""

import argparse
import lzma
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFORMANCE = ROOT / "tests" / "conformance"
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
# For a system with four-site water in an octahedron, and small enough for racecheck.
SHORT_JOB = """Langevin dynamics with the Monte Carlo barostat
&cntrl
  irest=1, ntx=5, nstlim={steps}, dt=0.002, ntc=2, ntf=2, cut=8, ntpr={steps}, nscm=5,
  ntt=3, temp0=300, gamma_ln=2, ig=1, ntb=2, ntp=1, barostat=2, mcbarint=5,
/
"""


class Failed(Exception):
    pass


class Skipped(Exception):
    pass


@dataclass
class Stage:
    """What a stage works with."""

    mdgpu: list[str]
    on_gpu: bool
    work: Path
    log: Path
    deadline: float

    def note(self, text: str) -> None:
        with self.log.open("a") as log:
            print(text, file=log)

    def last_line(self) -> str:
        return " ".join(self.log.read_text(errors="replace").strip().splitlines()[-1].split())

    def run(self, *command: str | Path) -> str:
        """Runs a command into the log, and returns the last line of that."""
        self.note(f"$ {shlex.join(map(str, command))}")
        with self.log.open("a") as log:
            process = subprocess.Popen(command, cwd=self.work, stdout=log, stderr=log, start_new_session=True)
        try:
            process.wait(self.deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            raise Failed(f"out of time after: {self.last_line()}") from None
        finally:
            if process.returncode is None:  # With its children, which would hold on to the GPU.
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        if process.returncode:
            raise Failed(f"exit status {process.returncode}: {self.last_line()}")
        return self.last_line()

    def short_job(self, steps: int) -> list[str]:
        """Lays the job out, and returns the command that runs it."""
        (self.work / "mdin").write_text(SHORT_JOB.format(steps=steps))
        for kind in ("parm7", "rst7"):
            packed = CONFORMANCE / "systems" / f"opc-octahedron.{kind}.xz"
            (self.work / kind).write_bytes(lzma.decompress(packed.read_bytes()))
        return [*self.mdgpu, "-O", "-p", "parm7", "-c", "rst7"]


def conformance(flags: list[str], cases: list[str], stage: Stage) -> str:
    engine = shlex.join(stage.mdgpu + flags)
    return stage.run(sys.executable, CONFORMANCE / "check.py", engine, *cases, "--timeout", "20")


def same_bits(stage: Stage) -> str:
    steps = 500
    job = stage.short_job(steps)
    runs = {"graphs": [], "again": [], "no-graphs": ["--no-graphs"]}
    for name, flags in runs.items():
        stage.run(*job, *flags, "-r", name)
        stage.note((stage.work / "mdout").read_text())
    first = (stage.work / "graphs").read_bytes()
    if differing := [name for name in runs if (stage.work / name).read_bytes() != first]:
        raise Failed(f"restarts that differ from the first: {', '.join(differing)}")
    return f"identical restarts after {steps} steps: twice with graphs, once without"


def sanitize(tool: str, steps: int, stage: Stage) -> str:
    if not stage.on_gpu:
        raise Skipped("needs a GPU")
    program = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=TOOLKIT / "bin")
    if not program:
        raise Skipped("compute-sanitizer was not found")
    # The kernels are the same without graphs, and not all versions of the tool can follow conditional nodes.
    return stage.run(program, "--tool", tool, "--error-exitcode", "1", *stage.short_job(steps), "--no-graphs")


def speed(engine: str, stage: Stage) -> str:
    choice = shlex.join(stage.mdgpu) if engine == "mdgpu" else "CUDA" if stage.on_gpu else "CPU"
    length = ["--steps", "60000"] if stage.on_gpu else ["--steps", "200", "--repeats", "1"]
    line = stage.run(sys.executable, ROOT / "benchmarks" / "dhfr.py", f"--{engine}", choice, *length)
    return line.partition(" ")[2]


# Name, limit in seconds (520 in all), and the function that returns the outcome.
STAGES: list[tuple[str, int, Callable[[Stage], str]]] = [
    ("conformance", 130, partial(conformance, [], ["*"])),
    ("no-graphs", 40, partial(conformance, ["--no-graphs"], ["energy-chitin", "*-berendsen", "pressure-*"])),
    ("same-bits", 40, same_bits),
    ("memcheck", 50, partial(sanitize, "memcheck", 20)),
    ("racecheck", 70, partial(sanitize, "racecheck", 6)),
    ("dhfr-mdgpu", 100, partial(speed, "mdgpu")),
    ("dhfr-openmm", 90, partial(speed, "openmm")),
]


def extend_search_paths() -> None:
    """cuFFT and NVRTC may be in NVIDIA's Python packages or in a toolkit that the loader does not know."""
    libraries = [path for folder in sys.path for path in sorted(Path(folder).glob("nvidia/*/lib"))]
    for variable, folders in (
        ("LD_LIBRARY_PATH", [*libraries, TOOLKIT / "lib64"]),
        ("PYTHONPATH", [ROOT / "python"]),
    ):
        paths = [os.environ.get(variable), *(str(folder) for folder in folders if folder.is_dir())]
        os.environ[variable] = os.pathsep.join(filter(None, paths))


def describe_host(on_gpu: bool) -> str:
    commit = ROOT / "COMMIT"
    lines = [f"mdgpu at {commit.read_text().strip() if commit.exists() else ROOT}"]
    if on_gpu and shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        lines.append(subprocess.run(query, capture_output=True, text=True, timeout=10).stdout.strip())
    elif not on_gpu:
        lines.append(f"rehearsal on {len(os.sched_getaffinity(0))} CPU cores")
    return "; ".join(lines)


def main() -> int:
    names = [name for name, _, _ in STAGES]
    bundled = ROOT / "bin" / "mdgpu"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="the folder for the logs")
    parser.add_argument("--device", choices=["gpu", "cpu"], default="gpu", help="cpu is for rehearsal")
    parser.add_argument("--mdgpu", type=Path, default=bundled if bundled.exists() else ROOT / "build/mdgpu")
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="STAGE", help=", ".join(names)
    )
    options = parser.parse_args()
    options.logs.mkdir(parents=True, exist_ok=True)
    extend_search_paths()
    mdgpu, on_gpu = [str(options.mdgpu.absolute()), "--device", options.device], options.device != "cpu"

    table, rates, failures = [describe_host(on_gpu)], {}, 0
    for name, limit, check in STAGES:
        if name not in options.only:
            continue
        print(f"{name}, for at most {limit} s", flush=True)
        log, start = options.logs / f"{name}.log", time.monotonic()
        log.write_text("")
        with tempfile.TemporaryDirectory() as work:
            try:
                verdict, outcome = "ok", check(Stage(mdgpu, on_gpu, Path(work), log, start + limit))
            except Skipped as reason:
                verdict, outcome = "skipped", str(reason)
            except (Failed, OSError) as reason:
                verdict, outcome = "FAILED", str(reason)
                failures += 1
                print(log.read_text(errors="replace")[-1200:], flush=True)
        if rate := re.match(r"([\d.]+) ns/day", outcome):
            rates[name] = float(rate[1])
        table.append(f"{name:12} {verdict:8} {time.monotonic() - start:4.0f} s  {outcome[:120]}")
    if len(rates) == 2:
        table.append(f"On DHFR mdgpu runs at {rates['dhfr-mdgpu'] / rates['dhfr-openmm']:.2f} x OpenMM")
    (options.logs / "summary.txt").write_text("\n".join(table) + "\n")
    print("", *table, sep="\n")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
