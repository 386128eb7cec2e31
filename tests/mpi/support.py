"""What the tests of mdgpu.mpi add to the fixture of all tests of the command."""

import os
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "engine"))
from job import MPIRUN, ONE_STEP, PROGRAM, ROOT, Job, NetCDF, energy_blocks  # noqa: F401

BUILD = PROGRAM.parent
TCP = ["--mca", "pml", "ob1", "--mca", "btl", "tcp,self", "--mca", "btl_tcp_if_include", "lo"]

DYNAMICS = {"irest": 1, "ntx": 5, "dt": 0.002, "ntc": 2, "ntf": 2, "ig": 7, "temp0": 300}
LANGEVIN = {"ntt": 3, "gamma_ln": 2}
MONTE_CARLO = {"ntp": 1, "barostat": 2, "mcbarint": 10}
BERENDSEN = {"ntt": 1, "ntp": 1, "taup": 0.2, "nscm": 7}


class MpiJob(Job):
    defaults = DYNAMICS

    def prepare(self, system="peptide-hmr", cards="", **keywords):
        self.load(system)
        self.write_mdin(cards, **keywords)

    def start(self, ranks, *flags, emulated=False, launcher=(), **variables):
        """Starts mdgpu.mpi on this many ranks, or mdgpu if there are 0. Variables go to its environment."""
        program = "mdgpu-emulated" if emulated else "mdgpu"
        command = (
            [*MPIRUN, *launcher, "-np", str(ranks), BUILD / f"{program}.mpi"] if ranks else [BUILD / program]
        )
        environment = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
        environment |= {"OMP_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive"}
        process = subprocess.Popen(
            [*command, "-O", "--device", "gpu" if emulated else "cpu", *map(str, flags)],
            cwd=self.folder,
            env=environment | {name: str(value) for name, value in variables.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.terminate)
        return process

    def finish(self, process, status=0):
        """Returns what it printed, stdout first."""
        output = "".join(process.communicate(timeout=600))
        self.assertEqual(process.returncode, status, output)
        return output

    def run_on(self, ranks, *flags, status=0, **options):
        return self.finish(self.start(ranks, *flags, **options), status)

    def results(self):
        """All that a run has computed: its binary outputs, and the numbers in mdout."""
        files = {name: self.folder / name for name in ("restrt", "mdcrd", "mdfrc")}
        found = {name: path.read_bytes() for name, path in files.items() if path.exists()}
        return found | {"mdout": self.printed_results()}

    def assert_same_bits(self, expected):
        found = self.results()
        self.assertEqual(found["mdout"], expected["mdout"])
        self.assertEqual([name for name in expected if found[name] != expected[name]], [])
