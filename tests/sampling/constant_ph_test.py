"""Constant pH. Usage: constant_ph_test.py PROGRAM [unittest's arguments]"""

import math
import re
import unittest

from support import IMPLICIT, IN_WATER, KB, LANGEVIN, MONTE_CARLO, ONE_STEP, ROOT, NetCDF, Sampling

TITRATES = IMPLICIT | {"icnstph": 1, "ntcnstph": 1}
STILL = {"dt": 1e-9, "ntc": 1, "ntf": 1, "ig": 1, "ntwx": 0, "ntpr": 0}
LYSINE = ROOT / "inputs/constant-ph"
LADDER = TITRATES | LANGEVIN | {"irest": 0, "ntx": 1, "nstlim": 2, "numexchg": 4, "ntwx": 2}


class Titration(Sampling):
    def load_lysine(self):
        for name, source in (("prmtop", "system.parm7"), ("inpcrd", "system.rst7"), ("cpin", "cpin.in")):
            self.write(name, (LYSINE / source).read_text())

    def array(self, name):
        return [
            float(x)
            for x in re.search(rf"{name}=([-\d.,\s]+)", self.read("cpin"))[1].replace(",", " ").split()
        ]

    def write_ladder(self, keyword, values, **keywords):
        (self.folder / "mdin").unlink(missing_ok=True)
        for k, value in enumerate(values):
            self.write_mdin(**keywords | {keyword: value})
            (self.folder / "mdin").rename(self.folder / f"mdin.{k:03}")
        return "--replicas", str(len(values)), "-rem", "4" if keyword == "solvph" else "1"


class Moves(Titration):
    def test_a_move_has_the_energy_of_two_single_points(self):
        """At 0.1 K, a move that costs 0.02 kcal/mol is never taken, and one that gains as much always is."""
        for model in ({}, {"igb": 8, "cut": 9, "rgbmax": 9}, {"igb": 1, "intdiel": 2, "saltcon": 1}):
            self.load_lysine()
            settings = TITRATES | STILL | model | {"irest": 0, "ntx": 1, "temp0": 0.1, "solvph": 10.4}
            self.write_mdin(**settings | {"nstlim": 0})
            energies = []
            for state in (1, 0):
                self.set_states([state])
                energies.append(self.energy_log()[0]["EPtot"])
            self.write_mdin(**settings | {"nstlim": 1})
            for cost in (-0.02, 0.02):
                self.edit("cpin", r"STATENE=.*", f"STATENE=0,{energies[0] - energies[1] - cost},")
                self.mdgpu("-O")
                self.assertEqual(self.states(), [int(cost < 0)])

    def test_neighbours_have_their_boltzmann_weights(self):
        """The proton of a tyrosine is put on one of a lysine's, so that both often change in one move."""
        self.load("titratable")
        self.write("cpin", re.sub(r"STATEINF\([0125]\)%\w+=\d+,", "", self.read("cpin")))
        self.write(
            "cpin",
            self.read("cpin").replace("F(3)", "F(0)").replace("F(4)", "F(1)").replace("CNT=6", "CNT=2"),
        )
        self.edit("cpin", r"(?s)RESNAME=.*?RESSTATE", "RESSTATE")
        start = [float(x) for line in self.read("inpcrd").splitlines()[2:] for x in re.findall(".{12}", line)]
        for axis, gap in enumerate((1.9, 0, 0)):
            self.move_start(3 * 87 + axis, start[3 * 68 + axis] + gap - start[3 * 87 + axis])
        settings = TITRATES | STILL | {"temp0": 30000, "solvph": 10.2, "irest": 0, "ntx": 1}
        self.write_mdin(**settings | {"nstlim": 0})
        kt, weights = KB * 30000, {}
        model, protons, terms = map(self.array, ("STATENE", "PROTCNT", "PKA_CORR"))
        for states in ((0, 0), (0, 1), (1, 0), (1, 1)):
            self.set_states(states)
            energy = self.energy_log()[0]["EPtot"]
            for k in (10 + states[0], 12 + states[1]):
                energy += kt * math.log(10) * (protons[k] * 10.2 - terms[k]) - model[k]
            weights[states] = energy / kt
        weights = {states: math.exp(min(weights.values()) - g) for states, g in weights.items()}
        self.write_mdin(**settings | {"nstlim": 12000})
        self.mdgpu("-O")
        states, seen = [0, 0], []
        records = [
            re.findall(r"Residue +(\d) State: +(\d)", each) for each in self.read("cpout").split("\n\n")
        ]
        for record in records:
            for residue, state in record:
                states[int(residue)] = int(state)
            seen.append(tuple(states))
        self.assertAlmostEqual(sum(len(record) == 2 for record in records) / len(seen), 0.25, delta=0.02)
        for states, weight in weights.items():
            self.assertAlmostEqual(seen.count(states) / len(seen), weight / sum(weights.values()), delta=0.03)

    def test_a_relaxation_moves_only_the_water(self):
        self.prepare(
            "titratable-water", **IN_WATER | {"ntcnstph": 1, "nstlim": 1, "solvph": 60, "ntrelax": 0}
        )
        self.set_states([0, 0, 0, 0])
        unrelaxed = self.energy_log()[0]
        self.edit("mdin", "ntrelax=0", "ntrelax=30")
        relaxed = self.energy_log()[0]
        self.assertEqual(self.states(), [1, 0, 1, 1])
        for term in ("TIME(PS)", "ANGLE", "DIHED", "1-4 EEL"):
            self.assertEqual(relaxed[term], unrelaxed[term])
        self.assertLess(relaxed["EELEC"], unrelaxed["EELEC"] - 20)

    def test_temperature_exchange_keeps_the_pka(self):
        """The atoms stand still, so each temperature's populations follow from one energy."""
        self.load_lysine()
        settings = TITRATES | STILL | LANGEVIN | {"irest": 0, "ntx": 1, "solvph": 10.4}
        self.write_mdin(**settings | {"nstlim": 0})
        cost = self.array("STATENE")[0]
        for state in (1, 0):
            self.set_states([state])
            cost += (2 * state - 1) * self.energy_log()[0]["EPtot"]
        flags = self.write_ladder("temp0", (300, 360), **settings | {"nstlim": 1, "numexchg": 4000})
        self.mdgpu("-O", *flags)
        temperatures = [row[5] for row in self.rows("rem.log")]
        states = [re.findall(r"State: +(\d)", self.read(f"cpout.00{k}"))[1:] for k in (0, 1)]
        for kelvin in (300, 360):
            bare = [int(states[n % 2][n // 2]) for n, each in enumerate(temperatures) if each == kelvin]
            self.assertAlmostEqual(
                sum(bare) / len(bare), 1 / (1 + math.exp(cost / (KB * kelvin))), delta=0.04
            )
        swaps = sum(row[4] != row[5] for row in self.rows("rem.log"))
        self.assertGreater(swaps, 0.85 * 4000)


class Protocols(Titration):
    def test_resuming_in_implicit_solvent(self):
        self.prepare("titratable", **TITRATES | LANGEVIN | {"nstlim": 7, "solvph": 14, "ntwx": 3, "ntave": 2})
        self.assert_goes_on_from_every_step(7)
        self.assertNotEqual(self.states(), self.states("cpin"))

    def test_resuming_in_water(self):
        self.prepare("titratable-water", **IN_WATER | LANGEVIN | MONTE_CARLO | {"nstlim": 6, "solvph": 2})
        self.assert_goes_on_from_every_step(6)
        self.assertNotEqual(self.states(), self.states("cpin"))

    def test_a_chain_of_runs_is_one_run(self):
        self.prepare(
            "titratable", **TITRATES | LANGEVIN | {"nstlim": 2100, "ntwx": 0, "ntpr": 0, "solvph": 9}
        )
        self.mdgpu()
        expected = self.state_in("restrt"), self.states()
        self.assertEqual(self.read("cpout").count("\n\n"), 2100)
        self.edit("mdin", "nstlim=2100", "nstlim=1050")
        self.mdgpu("-O", "-cprestrt", "cpin", "-r", "half")
        self.mdgpu("-O", "-c", "half")
        self.assertEqual((self.state_in("restrt"), self.states()), expected)

    def test_ph_exchange_resumes_and_continues(self):
        self.load_lysine()
        flags = self.write_ladder("solvph", (10, 10.01, 10.02), **LADDER)

        def outputs():
            names = [f"{name}.00{k}" for name in ("cpout", "cprestrt", "restrt", "mdcrd") for k in range(3)]
            return [(self.folder / name).read_bytes() for name in (*names, "rem.log")]

        self.mdgpu(*flags)
        expected = outputs()
        self.mdgpu("-O", "--fresh", *flags, *ONE_STEP, status=75)
        for _ in range(4):
            self.mdgpu("--resume", *flags, *ONE_STEP, status=75)
        self.mdgpu("--resume", *flags)
        self.assertEqual(outputs(), expected)
        last = [row[3] for row in self.rows("rem.log")[-3:]]
        self.assertNotEqual(last, sorted(last))
        self.assertEqual(
            [NetCDF(self.folder / f"restrt.00{k}").values("remd_values")[0] for k in range(3)], last
        )
        self.write_ladder("solvph", (10, 10.01, 10.02), **LADDER | {"irest": 1, "ntx": 5})
        self.mdgpu("-O", *flags, "-c", "restrt", "-r", "next", "-cpin", "cprestrt", "-cprestrt", "next.cpin")
        self.assertEqual([row[2] for row in self.rows("rem.log")[:3]], last)

    def test_a_minimisation_takes_the_states(self):
        self.prepare("titratable", **TITRATES | {"imin": 1, "maxcyc": 1})
        before = self.energy_log()[0]["EGB"]
        self.set_states([1, 1, 1, 1, 1, 1])
        self.assertGreater(abs(self.energy_log()[0]["EGB"] - before), 10)

    def test_bad_input(self):
        for system, keywords, edit, message in (
            ("titratable", {"icnstph": 2}, None, "icnstph = 2 needs a box"),
            ("titratable", {"igb": 6}, None, "needs generalised Born"),
            ("titratable", {"mccycles": 2}, None, "not built yet"),
            ("titratable", {}, ("FIRST_ATOM=7,", "FIRST_ATOM=8,"), "'Residue: AS4 2' is given atoms 8 to 23"),
            ("titratable", {}, ("HIP 3", "HIE 3"), "but the topology has HIP 3"),
            ("titratable", {}, ("RESSTATE=0", "RESSTATE=5"), "resstate holds 5, which is not from 0 to 4"),
            ("titratable", {}, ("TRESCNT=6", "TRESCNT=7"), "lacks its value number 6"),
            ("titratable", {}, ("&CNSTPH\n", "&CNSTE\n"), "has no &CNSTPH namelist"),
            ("titratable", {"temp0": 310}, (r"PKA_CORR=[\d.,\s]+", ""), "holds only at 300 K"),
            ("titratable-water", {}, None, "is for a box of water, but icnstph = 1"),
        ):
            with self.subTest(message):
                self.prepare(system, **TITRATES | keywords)
                if edit:
                    self.edit("cpin", *edit)
                self.assert_refused(message)
        self.load_lysine()
        self.assert_refused(
            "(?s:.*)give each replica a pH of its own", *self.write_ladder("solvph", (7, 7), **LADDER)
        )


if __name__ == "__main__":
    unittest.main()
