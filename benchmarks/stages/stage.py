"""Runs the commands of one stage of gpu_check.py, into its log and within its time."""

import lzma
import shlex
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness.cases import START, TOPOLOGY, Case
from harness.machine import MPIRUN, ROOT, Failed, Skipped, gpus_in, output_of, signal_session
from harness.mdin import amend

CONFORMANCE = ROOT / "tests" / "conformance"
LAUNCHER = [MPIRUN, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-np"]
TWO_RANKS = [*LAUNCHER, "2"]
# For a system with four-site water in an octahedron, and small enough for racecheck.
SHORT_JOB = """Langevin dynamics with the Monte Carlo barostat
&cntrl
  irest=1, ntx=5, nstlim={steps}, dt=0.002, ntc=2, ntf=2, cut=8, ntpr={steps}, nscm=5,
  ntt=3, temp0=300, gamma_ln=2, ig=1, ntb=2, ntp=1, barostat=2, mcbarint=5,
/
"""


@dataclass
class Stage:
    """What a stage works with."""

    program: Path
    on_gpu: bool
    work: Path
    log: Path
    out: Path
    deadline: float

    @property
    def mdgpu(self) -> list[str]:
        return [str(self.program), "--device", "gpu" if self.on_gpu else "cpu"]

    @property
    def mpi_program(self) -> str:
        program = self.program.with_name(f"{self.program.name}.mpi")
        if not program.exists():
            raise Skipped(f"{program.name} was not built")
        return str(program)

    @property
    def rank(self) -> list[str]:
        """What mpirun starts."""
        return [self.mpi_program, "--device", "0" if self.on_gpu else "cpu"]

    @property
    def two_ranks(self) -> list[str]:
        return [*TWO_RANKS, *self.rank]

    def require_gpu(self) -> None:
        if not self.on_gpu:
            raise Skipped("needs a GPU")

    def require_cards(self) -> int:
        """Returns the number of GPUs, if there are several. Only cards of one model give the same bits."""
        cards = gpus_in(output_of(self.program, "--list-devices")) if self.on_gpu else []
        if len(cards) < 2 or len(set(cards)) > 1:
            raise Skipped("needs several GPUs of one model; CUDA_VISIBLE_DEVICES can choose them")
        return len(cards)

    def differ(self, first: str, second: str) -> bool:
        """Whether two files of the stage differ in any byte."""
        return (self.work / first).read_bytes() != (self.work / second).read_bytes()

    def keep_mdout(self) -> str:
        """Copies the last run's mdout into the log, and returns it."""
        mdout = (self.work / "mdout").read_text()
        self.note(mdout)
        return mdout

    def note(self, text: str) -> None:
        with self.log.open("a") as log:
            print(text, file=log)

    def last_line(self) -> str:
        return " ".join(self.log.read_text(errors="replace").strip().splitlines()[-1].split())

    def run(self, *command: str | Path) -> str:
        """Runs a command into the log, and returns the last line of that."""
        self.note(f"$ {shlex.join(map(str, command))}")
        with self.log.open("a") as log:
            process = subprocess.Popen(
                command,
                cwd=self.work,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            process.wait(self.deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            raise Failed(f"out of time after: {self.last_line()}") from None
        finally:
            if process.returncode is None:  # With its children, which would hold on to the GPU.
                signal_session(process.pid, signal.SIGKILL)
                process.wait()
        if process.returncode:
            raise Failed(f"exit status {process.returncode}: {self.last_line()}")
        return self.last_line()

    def case_job(self, case: Case) -> list[str]:
        """Writes the files of a case of the suite, and returns the flags that run it."""
        case.system.write(self.work)
        (self.work / "mdin").write_text(case.mdin)
        return ["-O", "-p", TOPOLOGY, "-c", START]

    def short_job(self, steps: int, cntrl: str = "", ewald: str = "") -> list[str]:
        """Writes the files of SHORT_JOB with these further keywords, and returns the flags that run it."""
        (self.work / "mdin").write_text(amend(SHORT_JOB.format(steps=steps), cntrl, ewald))
        for kind in ("parm7", "rst7"):
            packed = CONFORMANCE / "systems" / f"opc-octahedron.{kind}.xz"
            (self.work / kind).write_bytes(lzma.decompress(packed.read_bytes()))
        return ["-O", "--fresh", "-p", "parm7", "-c", "rst7"]
