"""Has the programs that Amber's users run read mdgpu's output. Usage: programs_test.py PROGRAM"""

import contextlib
import csv
import importlib.util
import lzma
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

missing = [name for name in ("cpptraj", "process_mdout.perl", "sander") if not shutil.which(name)]
missing += [name for name in ("MDAnalysis", "parmed", "ase") if not importlib.util.find_spec(name)]
if missing:
    print(f"Skipped: the tests that need {', '.join(missing)}. scripts/ecosystem installs them.")
    sys.exit(77)

CONFORMANCE = Path(__file__).resolve().parents[1] / "conformance"
sys.path.insert(0, str(CONFORMANCE))
import ase  # noqa: E402
import MDAnalysis  # noqa: E402
import numpy as np  # noqa: E402
import parmed  # noqa: E402
from amber_files import NetCDF, energy_blocks  # noqa: E402
from ase.calculators.amber import Amber  # noqa: E402

MDGPU = (Path(sys.argv.pop(1)).resolve(), "--device", "cpu", "--threads", "1")
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
DYNAMICS = "irest=1, ntx=5, dt=0.002, ntc=2, ntf=2, tol=1e-7, ntpr=5"
PRODUCTION = f"{DYNAMICS}, nstlim=20, ntwx=5, iwrap=1, ntb=2, ntp=1, ntt=3, gamma_ln=2, ig=1"


def run(*command, **options):
    done = subprocess.run(command, cwd=FOLDER, capture_output=True, text=True, **options)
    assert done.returncode == 0 and "Error" not in done.stdout + done.stderr, done.stdout + done.stderr


def job(name, control, start="inpcrd", program=MDGPU):
    mdin = f"{name}\n&cntrl\n {control}, cut=8,\n/\n&ewald\n nfft1=36, nfft2=36, nfft3=36,\n/\n"
    (FOLDER / "mdin").write_text(mdin)
    log = ("--energy-log", f"{name}.csv") if program == MDGPU else ()
    run(*program, "-O", "-c", start, "-o", f"{name}.out", "-r", f"{name}.rst", "-x", f"{name}.crd", *log)


def cpptraj(*commands):
    run("cpptraj", "-p", "prmtop", input="\n".join((*commands, "quit\n")))


def logged(name, label):
    return [float(row[label]) for row in csv.DictReader((FOLDER / f"{name}.csv").read_text().splitlines())]


def stored(name, variable, frame=0):
    return np.reshape(NetCDF(FOLDER / name).values(variable, frame), (-1, 3))


def assert_close(found, expected, tolerance, what=""):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False, err_msg=what)


def setUpModule():
    """A peptide under ff19SB, which has CMAP terms, in OPC water and a truncated octahedron."""
    unittest.addModuleCleanup(SCRATCH.cleanup)
    for name, suffix in (("prmtop", "parm7"), ("inpcrd", "rst7")):
        packed = CONFORMANCE / "systems" / f"opc-octahedron.{suffix}.xz"
        (FOLDER / name).write_bytes(lzma.decompress(packed.read_bytes()))
    job("binary", f"{PRODUCTION}, ntwv=-1, ntwf=-1")
    job("ascii", f"{PRODUCTION}, ioutfm=0, ntxo=1")
    job("minimised", "imin=1, maxcyc=10, ntpr=1")


class Logs(unittest.TestCase):
    def test_cpptraj_reads_dynamics(self):
        labels = {"TEMP": "TEMP(K)", "VDW": "VDWAALS", "VDW1-4": "1-4 NB", "EEL1-4": "1-4 EEL"}
        same = ("Etot", "EKtot", "EPtot", "BOND", "ANGLE", "DIHED", "CMAP", "EELEC", "VOLUME", "Density")
        for aspect, label in (labels | dict(zip(same, same, strict=True))).items():
            cpptraj("readdata binary.out name log", f"writedata column.dat log[{aspect}] prec 16.4")
            times, values = np.loadtxt(FOLDER / "column.dat", unpack=True)
            assert_close(times, logged("binary", "TIME(PS)"), 1e-3)
            assert_close(values, logged("binary", label), 0.01 if aspect == "TEMP" else 1e-4, label)

    def test_cpptraj_reads_a_minimisation(self):
        cpptraj("readdata minimised.out name log", "writedata column.dat log[EELEC] prec 16.4")
        printed = [block["EEL"] for block in energy_blocks(FOLDER / "minimised.out").values()]
        assert_close(np.loadtxt(FOLDER / "column.dat")[:, 1], printed, 1e-4)

    def test_process_mdout_finds_the_density_despite_cmap(self):
        self.assertIn("CMAP", (FOLDER / "binary.out").read_text())
        run("process_mdout.perl", "binary.out")
        for name, label in (("DENSITY", "Density"), ("VOLUME", "VOLUME"), ("EPTOT", "EPtot")):
            expected = np.transpose([logged("binary", "TIME(PS)"), logged("binary", label)])
            assert_close(np.loadtxt(FOLDER / f"summary.{name}"), expected, 1e-4, name)


class Coordinates(unittest.TestCase):
    """The last frame of each file is the state in the NetCDF restart."""

    def assert_is_last(self, positions, cell, velocities=None):
        assert_close(positions, stored("binary.rst", "coordinates"), 1e-3)
        assert_close(cell[:3], stored("binary.rst", "cell_lengths")[0], 1e-3)
        assert_close(cell[3:], [109.4712] * 3, 1e-3)
        if velocities is not None:
            assert_close(velocities, stored("binary.rst", "velocities"), 1e-3)

    def test_cpptraj(self):
        for name, frames in (("binary.crd", 4), ("ascii.crd", 4), ("binary.rst", 1), ("ascii.rst", 1)):
            with self.subTest(name):
                cpptraj(f"trajin {name}", f"trajout {name}.nc", "run")
                positions, *cell = (
                    stored(f"{name}.nc", variable, frames - 1)
                    for variable in ("coordinates", "cell_lengths", "cell_angles")
                )
                self.assert_is_last(positions, np.ravel(cell))

    def test_mdanalysis(self):
        files = (FOLDER / "prmtop", FOLDER / "binary.crd")
        frames = MDAnalysis.Universe(*files, topology_format="PRMTOP", format="NCDF").trajectory
        assert_close([frame.time for frame in frames], logged("binary", "TIME(PS)"), 1e-6)
        last = frames[-1]
        self.assert_is_last(last.positions, last.dimensions, last.velocities)
        assert_close(last.forces / 4.184, stored("binary.crd", "forces", 3), 1e-3)

    def test_parmed(self):
        for name in ("binary.rst", "ascii.rst"):
            with self.subTest(name):
                system = parmed.load_file(str(FOLDER / "prmtop"), xyz=str(FOLDER / name))
                restart = parmed.amber.Rst7.open(str(FOLDER / name))
                self.assert_is_last(system.coordinates, system.box, restart.vels.reshape(-1, 3))
                assert_close(restart.time, logged("binary", "TIME(PS)")[-1], 1e-6)
        frames = parmed.load_file(str(FOLDER / "binary.crd"))
        self.assert_is_last(frames.coordinates[-1], frames.box[-1], frames.velocities[-1])


class Restarts(unittest.TestCase):
    def test_sander_goes_on_as_mdgpu_does(self):
        for start, control in (
            ("binary.rst", DYNAMICS),
            ("ascii.rst", DYNAMICS),
            ("minimised.rst", "dt=0.001, ntpr=5"),
        ):
            with self.subTest(start):
                job("ours", f"{control}, nstlim=5", start)
                job("theirs", f"{control}, nstlim=5", start, ("sander",))
                ours, theirs = (energy_blocks(FOLDER / f"{name}.out")[5] for name in ("ours", "theirs"))
                for label, tolerance in (("TIME(PS)", 1e-6), ("EKtot", 0.05), ("EPtot", 0.1)):
                    assert_close(theirs[label], ours[label], tolerance, label)


class SinglePoints(unittest.TestCase):
    """ASE's calculator runs whatever is called sander, and reads mden and mdfrc."""

    def calculate(self, program, system, control, move):
        """Returns the energy in eV and the forces in eV/Å."""
        folder = Path(tempfile.mkdtemp(dir=FOLDER))
        (folder / "sander").symlink_to(program)
        for name, suffix in (("mm.top", "parm7"), ("start.rst7", "rst7")):
            packed = CONFORMANCE / "systems" / f"{system}.{suffix}.xz"
            (folder / name).write_bytes(lzma.decompress(packed.read_bytes()))
        (folder / "mm.in").write_text(f"point\n&cntrl\n nstlim=0, ntwe=1, ntwf=1, ntwx=1, {control}\n/\n")
        start = parmed.load_file(str(folder / "mm.top"), xyz=str(folder / "start.rst7"))
        numbers = [atom.atomic_number for atom in start.atoms]
        atoms = ase.Atoms(numbers, start.coordinates, cell=start.box, pbc=start.box is not None)
        move(atoms.positions)
        atoms.calc = Amber()
        variables = {"PATH": f"{folder}:{os.environ['PATH']}", "MDGPU_DEVICE": "cpu", "OMP_NUM_THREADS": "1"}
        with contextlib.chdir(folder), mock.patch.dict(os.environ, variables):
            results = atoms.get_potential_energy(), atoms.get_forces()
        self.assertEqual("mdgpu" in (folder / "mm.out").read_text(), program == MDGPU[0])
        return results

    def test_ase_gets_sander_s_energy_and_forces(self):
        def stack_two_waters(positions):
            positions[-3:] = positions[-6:-3] + 0.2

        in_box = "cut=8\n/\n&ewald nfft1=36, nfft2=36, nfft3=36, eedmeth=1, eedtbdns=20000"
        for system, control, move in (
            ("gb-protein", "ntb=0, igb=1, cut=100", lambda _: None),
            ("peptide", in_box, lambda _: None),
            ("peptide", in_box, stack_two_waters),
        ):
            with self.subTest(system=system, move=move):
                ours, theirs = (
                    self.calculate(program, system, control, move)
                    for program in (MDGPU[0], shutil.which("sander"))
                )
                np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-5, atol=2e-3)
                np.testing.assert_allclose(ours[1], theirs[1], rtol=1e-5, atol=2e-4)


if __name__ == "__main__":
    unittest.main(warnings="ignore")
