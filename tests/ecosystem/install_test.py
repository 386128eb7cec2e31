"""Installs mdgpu, moves it, and uses it. Usage: install_test.py CMAKE BUILD_FOLDER"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from links import dead_links

CMAKE, BUILD = sys.argv.pop(1), Path(sys.argv.pop(1)).resolve()
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
PREFIX = FOLDER / "moved here"
JOB = ("-O", "-i", "short.in", "-p", "chitin.parm7", "-c", "chitin.rst7")


def run(*command):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "OMPI_MCA_pml": "ob1"}
    return subprocess.run(command, cwd=FOLDER, env=environment, capture_output=True, text=True)


def succeed(*command):
    done = run(*command)
    assert done.returncode == 0, done.stderr
    return done.stdout


def setUpModule():
    unittest.addModuleCleanup(SCRATCH.cleanup)
    # Naming the one component spares the manifest of a real installation.
    succeed(CMAKE, "--install", BUILD, "--prefix", FOLDER / "first", "--component", "Unspecified")
    (FOLDER / "first").rename(PREFIX)
    shutil.copytree(PREFIX / "share/mdgpu/inputs/chitin", FOLDER, dirs_exist_ok=True)
    (FOLDER / "short.in").write_text(re.sub(r"nstlim=\d+", "nstlim=2", (FOLDER / "prod.in").read_text()))


class Installed(unittest.TestCase):
    def test_the_example_runs(self):
        succeed(PREFIX / "bin/mdgpu", *JOB, "-o", "example.out")
        self.assertIn("Final Performance Info", (FOLDER / "example.out").read_text())

    def test_the_scripts_start(self):
        self.assertIn("usage: mdgpu-plot", succeed(PREFIX / "bin/mdgpu-plot", "--help"))
        self.assertIn("give the mdgpu command", run(PREFIX / "share/mdgpu/tools/long-run.sh").stderr)
        self.assertIn("OUTPUT_FOLDER", run(PREFIX / "share/mdgpu/inputs/umbrella/run.sh").stderr)

    def test_no_program_looks_for_libraries_in_the_current_folder(self):
        programs = [path for folder in (BUILD, PREFIX / "bin") for path in folder.glob("mdgpu*")]
        self.assertIn(BUILD / "mdgpu", programs)
        for program in programs:
            for path in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", run("readelf", "-d", program).stdout):
                self.assertEqual(
                    [entry for entry in path.split(":") if not entry.startswith("/")], [], program
                )

    def test_the_manual_has_no_dead_link(self):
        self.assertEqual(dead_links(PREFIX / "share/mdgpu"), [])

    @unittest.skipUnless(shutil.which("help2man"), "help2man is not on PATH")
    def test_the_man_page_has_an_entry_for_each_flag(self):
        page = (PREFIX / "share/man/man1/mdgpu.1").read_text().replace("\\-", "-")
        flags = re.findall(r"(?m)^  (-\S+)", succeed(PREFIX / "bin/mdgpu", "--help"))
        self.assertIn("-ref", flags)
        self.assertEqual(re.findall(r"\.TP\n\\fB(-[\w-]+)", page), flags)


class UnderAmbersNames(unittest.TestCase):
    def assert_needs_a_gpu(self, program, name, *flags):
        (FOLDER / name).symlink_to(PREFIX / "bin" / program)
        self.addCleanup((FOLDER / name).unlink)
        refused = run(FOLDER / name, *flags)
        self.assertEqual(refused.returncode, 1)
        self.assertRegex(refused.stderr, f"{name}: needs a GPU, but .*--device cpu")
        succeed(FOLDER / name, *flags, "--device", "cpu")

    def test_one_job(self):
        self.assert_needs_a_gpu("mdgpu", "pmemd.cuda", *JOB)
        self.assert_needs_a_gpu("mdgpu", "pmemd.cuda_SPFP", *JOB, "--device", "auto")

    def test_the_names_of_programs_for_a_cpu_need_no_gpu(self):
        for name in ("pmemd", "sander"):
            (FOLDER / name).symlink_to(PREFIX / "bin/mdgpu")
            succeed(FOLDER / name, *JOB)

    def test_the_replicas_of_a_groupfile(self):
        (FOLDER / "group").write_text(2 * (" ".join(JOB) + "\n"))
        self.assert_needs_a_gpu("mdgpu", "pmemd.cuda", "-ng", "2", "-groupfile", "group")

    @unittest.skipUnless((BUILD / "mdgpu.mpi").exists(), "the build has no MPI")
    def test_mpi(self):
        self.assert_needs_a_gpu("mdgpu.mpi", "pmemd.cuda.MPI", *JOB)


if __name__ == "__main__":
    unittest.main()
