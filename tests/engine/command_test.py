"""Tests of the mdgpu command, as users run it. Usage: command_test.py PROGRAM [unittest's arguments]"""

import os
import re
import signal
import struct
import subprocess
import time
import unittest
from pathlib import Path

from job import ATOMS, PROGRAM, Job, NetCDF, energy_blocks, read_rst7

HAS_CARD = any(Path(name).exists() for name in ("/dev/nvidiactl", "/dev/dxg"))
OUTPUTS = ("mdout", "restrt", "mdcrd", "mdinfo")


class WithoutGpu(Job):
    def test_help_and_version_write_no_files(self):
        self.assertRegex(self.mdgpu("--help").stdout, r"(?s)^Usage: mdgpu.*--device.*--threads")
        self.assertRegex(self.mdgpu("--version").stdout, r"^mdgpu \d+\.\d+\.\d+\n")
        self.assertEqual(self.outputs(), {})

    def test_the_list_of_devices_says_why_it_is_empty(self):
        self.assertRegex(self.mdgpu("--list-devices").stdout, "no GPU to use, because .+")
        self.assertEqual(self.outputs(), {})

    def test_falls_back_to_the_cpu_and_says_why(self):
        reason = re.search(r"running on the CPU .* because (.+)", self.mdgpu().stderr)[1]
        self.assertIn(f"Running on the CPU: {reason}", self.read("mdout"))
        self.assertIn("5.  TIMINGS", self.read("mdout"))
        self.assertEqual(list(energy_blocks(self.folder / "mdout")), [1, 2])
        self.assertEqual(set(self.outputs()), set(OUTPUTS))

    def test_no_library_speaks_in_a_good_run(self):
        self.write_mdin(nstlim=4, ntwr=2)  # Restarts come from the writer's thread.
        lines = self.mdgpu().stderr.splitlines()
        self.assertEqual({line.partition(":")[0] for line in lines}, {"mdgpu"})

    def test_a_gpu_that_was_asked_for_must_exist(self):
        for device in ("gpu", "3"):
            self.assert_refused("a GPU was asked for, but .*--device cpu", "--device", device)

    @unittest.skipIf(HAS_CARD, "this machine has a GPU")
    def test_a_gpu_that_was_allocated_must_exist(self):
        self.assert_refused("CUDA_VISIBLE_DEVICES: `0` names a GPU", CUDA_VISIBLE_DEVICES="0")
        self.mdgpu("--device", "cpu", CUDA_VISIBLE_DEVICES="0")

    def test_the_environment_names_the_device_unless_a_flag_does(self):
        said = self.mdgpu(CUDA_VISIBLE_DEVICES="0", MDGPU_DEVICE="cpu").stderr
        self.assertRegex(said, r"on the CPU \(1 thread, (?!AVX3).*because MDGPU_DEVICE is cpu")
        self.assert_refused("MDGPU_DEVICE: a GPU was asked for", "-O", MDGPU_DEVICE="gpu")
        self.assert_refused("MDGPU_DEVICE: cannot be 'fast'", "-O", MDGPU_DEVICE="fast")
        self.mdgpu("-O", "--device", "cpu", MDGPU_DEVICE="gpu")
        self.mdgpu("-O", MDGPU_DEVICE="")
        self.mdgpu("--replicas", "2", CUDA_VISIBLE_DEVICES="0", MDGPU_DEVICE="cpu")

    def test_no_message_lands_in_an_output_when_the_standard_streams_are_closed(self):
        def run(*flags):
            closed = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *self.command(*flags)]
            return subprocess.run(closed, **self.surroundings()).returncode

        self.assertEqual(run("--max-hours", "1e-12"), 75)
        self.assertEqual([name for name, held in self.outputs().items() if b"mdgpu: " in held], [])
        self.assertEqual(run("-O", "--fresh", "-o", "stdout"), 1)  # The log is not lost unseen.

    def test_no_output_replaces_the_reference(self):
        self.write_mdin(ntr=1, restraint_wt=1, restraintmask="':1'")
        (self.folder / "refc").write_text(self.read("inpcrd"))
        (self.folder / "link").symlink_to("refc")
        for flags in (("-r", "refc"), ("-r", "link"), ("-x", "refc"), ("-inf", "refc")):
            self.assert_refused(f"-ref and {flags[0]} name the same file", "-O", *flags)
        self.mdgpu("-O", "-c", "refc", "-r", "refc")

    def test_a_blow_up_names_its_step_and_atoms(self):
        self.assert_blow_up_is_explained()

    def test_a_clash_names_its_atoms(self):
        self.assert_clash_is_explained()

    def test_bad_input_leaves_earlier_outputs(self):
        self.mdgpu()
        self.assert_refused("exists already")
        for changes, pattern in (
            ({"cutt": 8}, r"mdin:\d+: .*cutt"),
            ({"cut": 18}, r"mdin:\d+: .*half the box"),
        ):
            self.write_mdin(**changes)
            self.assert_refused(pattern, "-O")
        self.write_mdin()
        self.assert_refused("missing.parm7", "-O", "-p", "missing.parm7")
        self.assert_refused("nowhere", "-O", "-r", "nowhere/restrt")
        (self.folder / "inpcrd").write_text(self.read("inpcrd")[:5000])
        self.assert_refused("inpcrd", "-O")

    def test_text_in_any_editor_s_encoding_gives_the_same_run(self):
        self.write_mdin(ig=1)
        texts = {name: self.read(name).replace("test", "tést 𝄞") for name in ("mdin", "prmtop", "inpcrd")}
        self.mdgpu()
        expected = self.outputs()["restrt"]
        for mark, encoding, newline in (
            ("\ufeff", "utf-8", "  \r\n"),
            ("\ufeff", "utf-16-le", "\r\n"),
            ("\ufeff", "utf-16-be", "\n"),
            ("", "utf-8", "\r"),
        ):
            for name, text in texts.items():
                (self.folder / name).write_text(
                    mark + (text + "\n").replace("\n", newline), encoding, newline=""
                )
            self.mdgpu("-O")
            self.assertEqual(self.outputs()["restrt"], expected, encoding)

    def test_a_file_past_its_limit_is_not_read(self):
        self.assert_refused("/dev/zero: is over 16 MiB, too large for an mdin", "-i", "/dev/zero")
        for name, words in (("inpcrd", "a restart of this topology"), ("prmtop", "a topology")):
            os.truncate(self.folder / name, 1 << 40)  # which takes no room
            self.assert_refused(f"{name}: is over .* too large for {words}")

    def test_a_restart_goes_through_a_link(self):
        (self.folder / "restrt").symlink_to("kept.nc")
        for steps in (1, 2):  # the link dangles at first
            self.write_mdin(nstlim=steps)
            self.mdgpu("-O")
            self.assertTrue((self.folder / "restrt").is_symlink())
            self.assertAlmostEqual(NetCDF(self.folder / "kept.nc").values("time")[0], 1.3 + 0.002 * steps)

    def test_outputs_may_be_thrown_away(self):
        self.mdgpu("-r", os.devnull, "-x", os.devnull, "-inf", os.devnull)
        self.assertTrue(Path(os.devnull).is_char_device())
        self.assertEqual(set(self.outputs()), {"mdout"})

    def test_no_steps_give_the_first_energy_and_the_start_back(self):
        self.write_mdin(nstlim=0, irest=0, ntxo=1)
        self.mdgpu()
        first = energy_blocks(self.folder / "mdout")
        self.assertEqual(list(first), [0])
        self.assertIn("5.  TIMINGS", self.read("mdout"))
        self.assertNotRegex(self.read("mdout") + self.read("mdinfo"), r"(?i)\b(nan|inf)\b|\*{5}")
        start, end = (read_rst7(self.read(name))[: 3 * ATOMS] for name in ("inpcrd", "restrt"))
        self.assertLess(max(abs(a - b) for a, b in zip(start, end, strict=True)), 3e-6)  # the cell is rounded
        self.write_mdin(nstlim=1)
        self.mdgpu("-O")
        self.assertEqual(energy_blocks(self.folder / "mdout")[1]["EPtot"], first[0]["EPtot"])

    def kinetic_energies(self, **changes):
        self.write_mdin(**changes)
        self.mdgpu("-O")
        return [block["EKtot"] for block in energy_blocks(self.folder / "mdout").values()]

    def test_starts_have_the_kinetic_energies_of_sander(self):
        from_rest = self.kinetic_energies(irest=0, ntx=1, ntt=1, dt=0.0005, ntc=1, ntf=1, nstlim=3)
        for found, expected in zip(from_rest, (0, 0, 46.0879, 157.9252), strict=True):
            self.assertAlmostEqual(found, expected, delta=0.005)
        self.assertEqual(self.kinetic_energies(irest=0, ntt=3, gamma_ln=5)[0], 1847.9369)
        self.assertEqual(self.kinetic_energies(nstlim=0), [1847.9369])

    def test_the_log_may_go_to_the_screen_and_unused_files_may_be_named(self):
        self.assertIn(
            "Final Performance Info", self.mdgpu("-o", "stdout", "-e", "mden", "-v", "mdvel").stdout
        )
        self.assertEqual(set(self.outputs()), set(OUTPUTS) - {"mdout"})

    def test_an_ascii_restart_is_wrapped_when_it_must_be(self):
        def send_a_water_off_the_page(numbers):
            for x in range(3 * ATOMS - 9, 3 * ATOMS, 3):
                numbers[x + 3 * ATOMS] = -2
            shift = -999.99 - min(numbers[3 * ATOMS - 9 : 3 * ATOMS : 3])
            cells = shift // numbers[-6] + 1
            for x in range(0, 3 * ATOMS, 3):  # by whole cells, and then along with everything else
                numbers[x] += shift if x >= 3 * ATOMS - 9 else shift - cells * numbers[-6]

        self.edit_start(send_a_water_off_the_page)
        self.write_mdin(ntxo=1)
        self.assertIn("so it is wrapped", self.mdgpu().stderr)
        wrapped = read_rst7(self.read("restrt"))
        self.assertTrue(all(-20 < x < 60 for x in wrapped[: 3 * ATOMS]))
        # The wrapped file holds the same structure: it goes on as the unbroken run does.
        self.mdgpu("-O", "-c", "restrt", "-o", "second", "-r", os.devnull)
        self.write_mdin(nstlim=3)
        self.mdgpu("-O")
        expected = energy_blocks(self.folder / "mdout")[3]["EPtot"]
        self.assertAlmostEqual(energy_blocks(self.folder / "second")[1]["EPtot"], expected, delta=0.02)

    def test_an_ascii_restart_without_a_box_gives_up_decimals_when_it_must(self):
        def send_all_off_the_page(numbers):
            shift = -999.995 - min(numbers[: 3 * ATOMS : 3])
            for x in range(0, 3 * ATOMS, 3):
                numbers[x] += shift
                numbers[x + 3 * ATOMS] = -2

        self.edit_start(send_all_off_the_page)
        self.write_mdin(ntxo=1, ntb=0, igb=6, cut=999)
        self.mdgpu()
        written = read_rst7(self.read("restrt"))[: 3 * ATOMS]
        self.assertLess(min(written), -1000)
        exact = self.state_in("restrt.checkpoint")["coordinates"]
        self.assertLess(max(abs(a - b) for a, b in zip(written, exact, strict=True)), 6e-7)
        self.mdgpu("-O", "-c", "restrt")

    def test_a_run_in_two_parts_ends_in_the_same_state(self):
        options = {
            "ntt": 3,
            "gamma_ln": 2,
            "ig": 5,
            "ntb": 2,
            "ntp": 1,
            "barostat": 2,
            "mcbarint": 3,
            "iwrap": 1,
        }
        self.write_mdin(nstlim=14, **options)
        self.mdgpu("-r", "whole", "--threads", "2")
        self.write_mdin(nstlim=7, ntpr=0, ntwx=0, **options)
        self.mdgpu("-O", "-r", "parts", "--skin", "0.5")
        self.mdgpu("-O", "-c", "parts", "-r", "parts")
        self.assertEqual(self.state_in("parts"), self.state_in("whole"))

    def test_a_signal_leaves_the_restart_of_a_run_of_that_length(self):
        thermostat = {"ntt": 3, "gamma_ln": 2, "ig": 5, "ntwx": 0, "ntpr": 3}
        flags = ["-O", "--device", "cpu", "--threads", "1"]
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
            self.write_mdin(nstlim=10**9, **thermostat)
            (self.folder / "mdout").write_text("")
            with subprocess.Popen(
                [PROGRAM, *flags], cwd=self.folder, stderr=subprocess.PIPE, text=True
            ) as run:
                while run.poll() is None and " NSTEP =" not in self.read("mdout"):
                    time.sleep(0.01)
                run.send_signal(number)
                message = run.communicate()[1]
            self.assertEqual(run.returncode, 75, message)
            self.assertNotRegex(self.read("mdout"), "TIMINGS|Final Performance")
            stopped = self.state_in("restrt")
            self.write_mdin(nstlim=re.search(r"after step (\d+)", message)[1], **thermostat)
            self.mdgpu(*flags)
            self.assertEqual(self.state_in("restrt"), stopped)

    def test_chained_ascii_runs_draw_new_noise(self):
        # At this friction, a velocity is almost nothing but the last step's noise.
        self.write_mdin(nstlim=1, ntt=3, gamma_ln=1000, ig=5, ntxo=1)
        self.mdgpu("-r", "first")
        self.mdgpu("-O", "-c", "first", "-r", "second")
        a, b = (read_rst7(self.read(name))[3 * ATOMS : -6] for name in ("first", "second"))
        self.assertLess(abs(sum(x * y for x, y in zip(a, b, strict=True)) / sum(x * x for x in a)), 0.1)


class OnEmulatedGpu(Job):
    visible_devices = "0"

    def test_describes_the_card_and_checks_it(self):
        self.assertEqual(self.mdgpu().stderr, "")
        self.assertRegex(
            self.read("mdout"), r"(?s)GPU DEVICE INFO.*\| *First forces agree with the CPU.*TIMINGS"
        )

    def test_a_failing_card_stops_the_run_before_any_output(self):
        self.assert_refused("first forces are wrong.*another", SIMT_CORRUPT="1")

    def test_a_full_card_gets_a_plain_message(self):
        self.assert_refused("the GPU is out of memory; ", SIMT_MEMORY_MIB="1")

    def test_a_velocity_past_all_numbers_is_explained(self):
        self.mdgpu("--device", "cpu", "-r", "start")
        speed = struct.pack(">d", NetCDF(self.folder / "start").values("velocities")[0] / 20.455)
        content = (self.folder / "start").read_bytes()
        at = content.index(speed[:6])
        (self.folder / "start").write_bytes(content[:at] + struct.pack(">d", 1e35) + content[at + 8 :])
        self.assertRegex(
            self.mdgpu("-O", "-c", "start", status=1).stderr, r"step 1: the velocity of atom 1 \("
        )

    def test_a_card_that_is_not_there_is_refused(self):
        self.assert_refused("there is no GPU 3", "--device", "3")
        self.assert_refused("`1` names a GPU", CUDA_VISIBLE_DEVICES="1")

    def test_a_hidden_card_leaves_the_cpu(self):
        self.assertRegex(self.mdgpu(CUDA_VISIBLE_DEVICES="").stderr, "on the CPU .* because CUDA sees no GPU")

    def test_a_blow_up_names_its_step_and_atoms(self):
        self.assert_blow_up_is_explained()

    def test_a_clash_names_its_atoms(self):
        self.assert_clash_is_explained()


if __name__ == "__main__":
    unittest.main()
