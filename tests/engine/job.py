"""The fixture of every test that runs the command. Each takes the program as its first argument."""

import lzma
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONFORMANCE = ROOT / "tests/conformance"
sys.path.insert(0, str(CONFORMANCE))
from amber_files import NetCDF, energy_blocks  # noqa: E402, F401

PROGRAM = Path(sys.argv.pop(1)).resolve()
MPIRUN = ("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none")
ONE_STEP = ("--max-hours", "1e-12")
DEFAULTS = {"irest": 1, "ntx": 5, "nstlim": 2, "dt": 0.002, "ntc": 2, "ntf": 2, "ntpr": 1, "ntwx": 1}
ATOMS = 3063  # of peptide-hmr, whose last three are a water


def read_rst7(text):
    """The numbers of an ASCII restart: positions, velocities and box, in one list."""
    return [float(line[at : at + 12]) for line in text.splitlines()[2:] for at in range(0, len(line), 12)]


def format_rst7(numbers):
    lines = ["edited", f"{ATOMS:5d}{0:15.7E}"]
    for part in (numbers[: 3 * ATOMS], numbers[3 * ATOMS : -6], numbers[-6:]):
        lines += ["".join(f"{x:12.7f}" for x in part[at : at + 6]) for at in range(0, len(part), 6)]
    return "\n".join(lines) + "\n"


def stack_two_waters(numbers):
    numbers[3 * ATOMS - 9 : 3 * ATOMS] = [x + 0.1 for x in numbers[3 * ATOMS - 18 : 3 * ATOMS - 9]]


class Job(unittest.TestCase):
    """A folder with a solvated peptide in it, under Amber's default names."""

    visible_devices = ""  # hides any real card
    defaults = DEFAULTS

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.load("peptide-hmr")
        self.write_mdin()

    def load(self, system):
        for name, suffix in (("prmtop", "parm7"), ("inpcrd", "rst7")):
            packed = CONFORMANCE / "systems" / f"{system}.{suffix}.xz"
            packed = packed if packed.exists() else ROOT / "inputs" / system / packed.name
            (self.folder / name).write_bytes(lzma.decompress(packed.read_bytes()))

    def write_mdin(self, cards="", **keywords):
        body = "".join(f"  {name}={value},\n" for name, value in (self.defaults | keywords).items())
        (self.folder / "mdin").write_text(f"test\n&cntrl\n{body}/\n{cards}")

    def read(self, name):
        return (self.folder / name).read_text()

    def printed_results(self, name="mdout"):
        """The lines of an mdout's results, but for those that tell of clocks and devices."""
        lines = re.search(r"(?s)4\.  RESULTS.*5\.  TIMINGS", self.read(name))[0].splitlines()
        return [line for line in lines if not re.match(r"\|(?! MC Baro)|$", line)]

    def edit_start(self, edit):
        numbers = read_rst7(self.read("inpcrd"))
        edit(numbers)
        (self.folder / "inpcrd").write_text(format_rst7(numbers))

    def outputs(self):
        inputs = {"mdin", "prmtop", "inpcrd"}
        paths = [path for path in self.folder.iterdir() if path.name not in inputs and not path.is_fifo()]
        return {path.name: path.read_bytes() for path in paths}

    def state_in(self, name):
        """All of a restart that the next step depends on."""
        restart = NetCDF(self.folder / name)
        own = ("step", "seed", "start_hash", "barostat_amplitude", "barostat_attempts", "image_offsets")
        variables = ("time", "coordinates", "velocities", "cell_lengths", *(f"mdgpu_{each}" for each in own))
        return {variable: restart.values(variable) for variable in variables if variable in restart}

    def command(self, *flags):
        return [PROGRAM, *flags]

    def surroundings(self, **variables):
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": self.visible_devices, "OMP_NUM_THREADS": "1"}
        return {"cwd": self.folder, "env": environment | variables, "stdin": subprocess.DEVNULL}

    def mdgpu(self, *flags, status=0, **variables):
        result = subprocess.run(
            self.command(*flags), **self.surroundings(**variables), capture_output=True, text=True
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def assert_refused(self, pattern, *flags, **variables):
        """The run fails in these words, and leaves every output as it was."""
        before = self.outputs()
        self.assertRegex(self.mdgpu(*flags, status=1, **variables).stderr, f"mdgpu: error: .*{pattern}")
        self.assertEqual(self.outputs(), before)

    def assert_blow_up_is_explained(self):
        self.write_mdin(nstlim=100, dt=0.004, ntc=1, ntf=1, ntpr=50, ntwx=0, ntwr=2)
        stderr = self.mdgpu(status=1).stderr
        self.assertRegex(stderr, r"error: step \d+: .*atom \d+ \(\S+ of \S+ \d+\).*time step")
        self.assertIn(re.search(r"step \d+: ", stderr)[0], self.read("mdout"))
        self.assertNotIn("TIMINGS", self.read("mdout"))
        # A run that ends one step earlier is good, and ends at the coordinates that were saved.
        failed = int(re.search(r"step (\d+): ", stderr)[1])
        self.assertIn("restrt.last-good.ncrst has the coordinates", stderr)
        self.assertEqual(self.state_in("restrt")["mdgpu_step"], [(failed - 1) // 2 * 2])
        self.write_mdin(nstlim=failed - 1, dt=0.004, ntc=1, ntf=1, ntpr=50, ntwx=0)
        self.mdgpu("-O")
        saved, good = self.state_in("restrt.last-good.ncrst"), self.state_in("restrt")
        self.assertEqual((saved["time"], saved["cell_lengths"]), (good["time"], good["cell_lengths"]))
        self.assertLess(
            max(abs(a - b) for a, b in zip(saved["coordinates"], good["coordinates"], strict=True)), 1e-9
        )

    def assert_clash_is_explained(self):
        self.edit_start(stack_two_waters)
        self.assert_refused(f"step 1: atom {ATOMS - 5} .* and atom {ATOMS - 2} .* overlap; .*inpcrd")
