"""The benchmark commands, with the mdgpu that $MDGPU names. Peers are tested where they are installed."""

import importlib.util
import json
import lzma
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import unittest
from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"
sys.path.insert(0, str(BENCHMARKS))

from harness import machine  # noqa: E402
from harness.cases import CHITIN, OPC  # noqa: E402

MDGPU = os.environ.get("MDGPU", str(machine.MDGPU))
ON_CPU = [MDGPU, "--device", "cpu", "--threads", "1"]
LAUNCHER = [
    os.environ.get("MPIRUN") or "mpirun",
    "--allow-run-as-root",
    "--oversubscribe",
    "--bind-to",
    "none",
]
BRIEFLY = ["--steps", "2", "--repeats", "1"]
# Passes for mdgpu, but spoils the restart when asked to.
SPOILER = f"""#!/bin/sh
for word; do shift; if [ "$word" = --spoil ]; then spoil=1; else set -- "$@" "$word"; fi; done
{shlex.quote(MDGPU)} "$@" && if [ "$spoil" ]; then echo >>restrt; fi
"""


class InFolder(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def call(self, script: str, *arguments: str, status: int = 0) -> str:
        command = [sys.executable, BENCHMARKS / script, *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        self.assertNotIn("Traceback", done.stderr)
        return done.stdout or done.stderr

    def suite(self, *arguments: str, status: int = 0) -> list[dict]:
        self.call("suite.py", "--mdgpu", MDGPU, *arguments, "--threads", "1", *BRIEFLY, status=status)
        return json.loads((self.folder / "results/results.json").read_text())["cases"]

    def script(self, text: str) -> str:
        path = self.folder / "engine"
        path.write_text(text)
        path.chmod(0o755)
        return str(path)


class Suite(InFolder):
    def test_a_folder_with_ambers_names_runs_untouched_and_its_name_stays_text(self) -> None:
        job = self.folder / "my $\\frac{ job$ | <b>; $(touch x)"
        job.mkdir()
        mdin = "Langevin\n &cntrl irest=1, ntx=5, nstlim=99999, dt=0.002, ntc=2, ntf=2, ntt=3, gamma_ln=1 /\n"
        files = {"mdin.GPU": mdin, "mdout": "mine"}
        files |= {"prmtop": CHITIN.topology.read_text(), "inpcrd": CHITIN.start.read_text()}
        for name, text in files.items():
            (job / name).write_text(text)
        (case,) = self.suite(
            job.name, "--engines", "cpu", "--variant", "--skin 1", "--variant", "--no-graphs"
        )
        self.assertEqual({path.name: path.read_text() for path in job.iterdir()}, files)
        self.assertEqual((case["name"], case["atoms"]), (job.name, 5772))
        self.assertIn("nfft1=32, nfft2=48, nfft3=48", case["mdin"])
        self.assertEqual([result["same_bits"] for result in case["results"]], [None, True, True])
        report = (self.folder / "results/results.md").read_text()
        self.assertIn(r"\| \<b\>", report)
        self.assertEqual(self.call("suite.py", "--redraw", "results/results.json", "--out", "again"), report)
        self.assertEqual(
            (self.folder / "again/speed.png").exists(), bool(importlib.util.find_spec("matplotlib"))
        )

    def test_variants_that_fail_or_change_the_bits_are_reported_and_spare_the_others(self) -> None:
        variants = ["--variant", "--nonsense", "--variant", "--spoil"]
        (case,) = self.suite(
            "chitin", "--engines", "cpu", "--mdgpu", self.script(SPOILER), *variants, status=1
        )
        plain, refused, spoilt = case["results"]
        self.assertEqual(
            (len(plain["ns_per_day"]), refused["ns_per_day"], spoilt["same_bits"]), (1, [], False)
        )
        self.assertIn("is not a flag of mdgpu", refused["error"])

    def test_kept_inputs_are_used_again(self) -> None:
        self.suite("chitin", "--engines", "cpu", "--work", "work", "--no-plots")
        (topology,) = self.folder.glob("work/inputs/*/system.parm7")
        topology.write_text("")
        self.suite("chitin", "--engines", "cpu", "--work", "work", "--no-plots", status=1)

    def test_wrong_requests_get_a_message(self) -> None:
        (self.folder / "other.json").write_text("[1]")
        self.assertIn("neither a folder nor", self.call("suite.py", "dhrf", status=1))
        self.assertIn("does not hold", self.call("suite.py", "--redraw", "other.json", status=1))
        self.assertIn("was not found", self.call("suite.py", "--mdgpu", "./absent", status=1))


class OtherCommands(InFolder):
    def test_a_tiled_octahedron_has_the_energy_of_its_copies(self) -> None:
        one = self.folder / "one"
        one.mkdir()
        for path in (OPC.topology, OPC.start):
            (one / path.stem).write_bytes(lzma.decompress(path.read_bytes()))
        self.call("tiling.py", str(OPC.topology), str(OPC.start), "1x2x2", "four")
        for name, points in (("one", 36), ("four", 72)):
            (self.folder / name / "mdin").write_text(
                f"\n&cntrl ntx=5, irest=1, ntc=2 /\n&ewald nfft1=36, nfft2={points}, nfft3={points} /\n"
            )
        cases = self.suite("one", "four", "--engines", "cpu", "--no-plots")
        small, large = (case["results"][0]["first_energy"] for case in cases)
        self.assertAlmostEqual(large / small, 4, 4)

    def test_dhfr_prints_the_line_that_the_gpu_check_reads(self) -> None:
        self.assertRegex(
            self.call("dhfr.py", "--mdgpu", shlex.join(ON_CPU), *BRIEFLY), r"^mdgpu +[\d.]+ ns/day"
        )

    def test_the_gpu_check_names_a_failed_case_and_packs_its_logs(self) -> None:
        picky = self.script(f'#!/bin/sh\n! grep -q energy-chitin mdin && exec {shlex.quote(MDGPU)} "$@"\n')
        flags = ["--device", "cpu", "--mdgpu", picky, "--pack", "--only", "no-graphs", "sweep"]
        summary = self.call("gpu_check.py", "logs", *flags, status=1)
        self.assertRegex(summary, r"no-graphs +FAILED .* 1 of \d+ did not pass: energy-chitin\nsweep +ok")
        self.assertEqual(
            sorted(path.name for path in (self.folder / "logs").iterdir()),
            ["logs.tar.xz", "summary.txt", "sweep.json", "sweep.md"],
        )
        with tarfile.open(self.folder / "logs/logs.tar.xz") as archive:
            self.assertEqual(archive.getnames(), ["no-graphs.log", "sweep.log"])


class Peers(InFolder):
    def agrees(self, peer: str, *names: str) -> None:
        for case in self.suite(*names, "--engines", "cpu", peer, "--no-plots"):
            ours, theirs = (result["first_energy"] for result in case["results"])
            self.assertAlmostEqual(theirs / ours, 1, delta=7e-4 if peer == "gromacs" else 1e-4)

    @unittest.skipUnless(importlib.util.find_spec("openmm"), "needs OpenMM")
    def test_openmm_has_our_energy(self) -> None:
        self.agrees("openmm-cpu", "implicit", "opc")

    @unittest.skipUnless(
        shutil.which("gmx") and importlib.util.find_spec("parmed"), "needs GROMACS and ParmEd"
    )
    def test_gromacs_has_our_energy(self) -> None:
        self.agrees("gromacs", "chitin", "opc")

    @unittest.skipUnless(shutil.which("sander"), "needs sander")
    def test_sander_has_our_energy(self) -> None:
        self.agrees("sander", "chitin")


class Ranks(InFolder):
    def test_the_suite_sweeps_ranks(self) -> None:
        launcher = shlex.join([*LAUNCHER, "-np"])
        (case,) = self.suite("chitin", "--engines", "cpu-ranks", "--ranks", "1", "2", "--launcher", launcher)
        self.assertIn("Running on 2 ranks", case["results"][1]["scaling_account"])
        self.assertEqual([result["same_bits"] for result in case["results"]], [None, True])
        self.assertRegex((self.folder / "results/results.md").read_text(), r"2 ranks .*\| \d+% ")

    def test_ranks_and_threads_take_turns_in_slices(self) -> None:
        job = [
            "--launcher",
            shlex.join([*LAUNCHER, "-np"]),
            "--tiling",
            "1x1x1",
            "--slices",
            "--repeats",
            "1",
        ]
        job += ["--mdgpu-mpi", f"{MDGPU}.mpi", "--steps", "100", "--mdgpu"]
        self.assertRegex(self.call("ranks.py", *job, MDGPU), r"The ranks reach [\d.]+ of")
        self.assertNotIn("reach", self.call("ranks.py", *job, "false", status=1))


if __name__ == "__main__":
    unittest.main()
