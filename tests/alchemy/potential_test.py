"""The potential of a free-energy calculation. Usage: potential_test.py PROGRAM [unittest's arguments]"""

import random
import re
import unittest

from transformations import (
    ACES,
    ASPARAGINE,
    DISANG,
    RESTRAINTS,
    SERINE,
    SIDE_CHAINS,
    SMOOTHSTEP,
    TWINS,
    WATER,
    WHOLE,
    NetCDF,
    Resumable,
    Transformed,
)

EWALD = "&ewald netfrc=0, vdwmeth={}, nfft1=40, nfft2=40, nfft3=40, order={} /\n"
HELD = {"nmropt": 1, "ntr": 1, "restraint_wt": 3, "restraintmask": "'@CA,OG,ND2'"}
GROWING = "TypeRestBA, smooth_step2, symmetric, 1.0, 0.0\n"
OPTIONS = {
    "classic": SIDE_CHAINS,
    "net charge": SIDE_CHAINS | {"crgmask": "':5@OD1,O'", "scalpha": 0.3, "scbeta": 5},
    "smoothstep": WHOLE | SMOOTHSTEP,
    "smooth weights only": WHOLE | SMOOTHSTEP | {"gti_vdw_sc": 0, "gti_ele_sc": 0},
    "smooth softness only": WHOLE | {"gti_vdw_sc": 1, "gti_ele_sc": 1, "gti_chg_keep": 0},
    "fading Lennard-Jones only": WHOLE | ACES | {"gti_cut_sc": 1, "gti_vdw_exp": 6},
    "two molecules in a core": WHOLE | {"timask2": "':4-8'", "scmask2": "':4-8'"},
    "restraints": SIDE_CHAINS | HELD,
    "growing restraints": SIDE_CHAINS | HELD | SMOOTHSTEP | {"gti_bat_sc": 1},
    "part of a molecule, ACES": SIDE_CHAINS | ACES | {"gti_add_sc": 6},
    **{f"gti_add_sc={rule}": WHOLE | ACES | {"gti_add_sc": rule} for rule in (2, 3, 4, 5, 6, 25)},
    "gti_add_sc=0": SIDE_CHAINS | {"gti_add_sc": 0},
}


STENCIL = {-2: 1, -1: -8, 1: 8, 2: -1}


def slope_of(values, step):
    return sum(weight * value for weight, value in zip(STENCIL.values(), values, strict=True)) / (12 * step)


class SinglePoints:
    def evaluate(self, keywords, ewald="", **more):
        """The terms of the first step, and as `whole` the potential whose slopes the forces are."""
        self.write_mdin(ewald + (DISANG if "nmropt" in keywords else ""), ntwf=1, **keywords | more)
        self.mdgpu("-O", "--energy-log", "log.csv")
        header, *_, row = (line.split(",") for line in self.read("log.csv").splitlines())
        terms = dict(zip(header, map(float, row), strict=True))
        return terms | {"whole": terms["EPtot"] + terms.get("SC_EPtot", 0)}

    def forces(self):
        return NetCDF(self.folder / "mdfrc").values("forces")


class Differences(Transformed, SinglePoints):
    """A water lies across each side chain, so that the soft core matters."""

    LAMBDA = 0.4

    def set_up(self, name):
        self.load("cluster")
        for oxygen, target, away in ((91, 13, (1.7, 0.7, 0.1)), (94, 38, (0.2, -1.3, 1.3))):
            shift = [self.positions[target][k] - self.positions[oxygen][k] + away[k] for k in range(3)]
            for atom in range(oxygen, oxygen + 3):
                self.positions[atom] = [x + d for x, d in zip(self.positions[atom], shift, strict=True)]
        self.write_start(self.positions)
        (self.folder / "disang").write_text(RESTRAINTS)
        (self.folder / "lambda.sch").write_text(GROWING if "growing" in name else "")
        self.keywords = OPTIONS[name] | {"clambda": self.LAMBDA}
        self.twins = TWINS if self.keywords["scmask1"] == SIDE_CHAINS["scmask1"] else {}
        self.ewald = EWALD.format(1, 4 + len(name) % 3)

    def assert_close(self, found, expected, what):
        self.assertAlmostEqual(found, expected, delta=0.02 + 1e-4 * abs(expected), msg=what)

    def check_lambda(self):
        step, far = 0.005, 0.85
        listed = ",".join(
            f"{at:.4f}" for at in (*(self.LAMBDA + k * step for k in STENCIL), self.LAMBDA, far)
        )
        here = self.evaluate(self.keywords, self.ewald, ifmbar=1, mbar_lambda=listed)
        *around, own, beyond = self.other_states()[0].values()
        self.assertAlmostEqual(own, here["EPtot"], delta=1e-7)
        self.assert_close(slope_of(around, step), here["DV/DL"], "DV/DL")
        there = self.evaluate(self.keywords, self.ewald, clambda=far)
        self.assertAlmostEqual(beyond, there["EPtot"], delta=1e-3)
        self.assertEqual(there["SC_EPtot"], here["SC_EPtot"])

    def check_forces(self):
        """Along a random line, on which twins move together."""
        draw = random.Random(1)
        line = [[draw.gauss(0, 1) for _ in range(3)] for _ in self.positions]
        for twin, mover in self.twins.items():
            line[twin] = line[mover]
        self.evaluate(self.keywords, self.ewald)
        forces = self.forces()
        movers = [atom for atom in range(len(line)) if atom not in self.twins]
        pull = sum(forces[3 * atom + k] * line[atom][k] for atom in movers for k in range(3))
        energies, step = [], 8e-3  # A pair's displacement is rounded to 2e-6 Å, so less would be noisy.
        for length in (k * step for k in STENCIL):
            rows = zip(self.positions, line, strict=True)
            self.write_start([[x + length * d for x, d in zip(*row, strict=True)] for row in rows])
            energies.append(self.evaluate(self.keywords, self.ewald)["whole"])
        self.assert_close(-slope_of(energies, step), pull, "the forces")

    def check_virial(self):
        """Molecules keep their shapes as the cell grows. Restraints and the dispersion term are left out."""
        keywords = {name: value for name, value in self.keywords.items() if name not in HELD}
        masses = re.search(r"(?s)%FLAG MASS.*?\)(.*?)%", self.read("prmtop"))[1].split()
        masses = [0 if atom in self.twins else float(mass) for atom, mass in enumerate(masses)]
        molecules = [[*SERINE, *ASPARAGINE]] if self.twins else [SERINE, ASPARAGINE]
        molecules += [WATER[k : k + 3] for k in range(0, len(WATER), 3)]

        def scaled_by(factor):
            positions = []
            for atoms in molecules:
                mass = sum(masses[atom] for atom in atoms)
                centre = [
                    sum(masses[atom] * self.positions[atom][k] for atom in atoms) / mass for k in range(3)
                ]
                positions += [
                    [self.positions[atom][k] + (factor - 1) * centre[k] for k in range(3)] for atom in atoms
                ]
            self.write_start(positions, factor)
            return self.evaluate(keywords, EWALD.format(0, 4), ntp=1, barostat=1)

        step = 6e-3
        slope = slope_of([scaled_by(1 + k * step)["whole"] for k in STENCIL], step)
        self.assert_close(scaled_by(1)["VIRIAL"], slope / 2, "the virial")

    def check(self, *names):
        for name in names:
            with self.subTest(name):
                self.set_up(name)
                self.check_lambda()
                self.check_forces()
                self.check_virial()


class OnePotential(Differences):
    def test_every_option(self):
        self.check(*OPTIONS)


class OnEmulatedGpu(Differences):
    visible_devices = "0"

    def command(self, *flags):
        return super().command("--device", "gpu", *flags)

    def test_a_net_charge_and_aces(self):
        self.check("net charge", "part of a molecule, ACES")


class EndStates(Transformed, SinglePoints):
    def test_each_end_is_a_plain_run_of_its_molecule(self):
        ewald, start = EWALD.format(1, 4), self.positions
        for end, (system, atoms) in enumerate((("serine", SERINE), ("asparagine", ASPARAGINE))):
            self.load(system)
            self.write_start([start[atom] for atom in (*atoms, *WATER)])
            plain, forces = self.evaluate({}, ewald), self.forces()
            self.load("cluster")
            for name in ("classic", "smoothstep", "gti_add_sc=6"):
                with self.subTest(system=system, option=name):
                    mixed = self.evaluate(OPTIONS[name], ewald, clambda=end)
                    cores = re.findall(r"SC_EPtot *= *(\S+)", self.read("mdout"))
                    self.assertAlmostEqual(mixed["EPtot"] + float(cores[end]), plain["EPtot"], delta=2e-3)
                    on_water = zip(self.forces()[-3 * len(WATER) :], forces[-3 * len(WATER) :], strict=True)
                    self.assertLess(max(abs(a - b) - 2e-5 * abs(b) for a, b in on_water), 2e-3)

    def test_cmap_and_four_site_water(self):
        """An ff19SB peptide and one OPC water fade, in a full box."""
        Resumable.load(self, "opc-octahedron")
        ewald = "&ewald netfrc=0 /\n"
        plain, forces = self.evaluate({"cut": 9}, ewald), self.forces()
        self.assertNotEqual(plain["CMAP"], 0)
        for rule in (1, 6):
            fading = {"icfe": 1, "ifsc": 1, "timask1": "':1-3,99'", "scmask1": "':1-3,99'", "cut": 9}
            mixed = self.evaluate(fading, ewald, gti_add_sc=rule, ifmbar=1, mbar_lambda="0,0.0001")
            # Kept pairs have no cutoff, so they add a little dispersion.
            self.assertAlmostEqual(mixed["whole"], plain["EPtot"], delta=0.3 if rule == 1 else 0.02)
            self.assertLess(max(abs(a - b) for a, b in zip(self.forces(), forces, strict=True)), 0.02)
            own, next_to = self.other_states()[0].values()
            self.assertAlmostEqual((next_to - own) / 1e-4, mixed["DV/DL"], delta=0.005 * abs(mixed["DV/DL"]))

    def test_a_ghost_may_lie_exactly_on_another_atom(self):
        shift = [a - b for a, b in zip(self.positions[13], self.positions[49], strict=True)]
        for atom in WATER[:3]:
            self.positions[atom] = [x + d for x, d in zip(self.positions[atom], shift, strict=True)]
        self.write_start(self.positions)
        ghost = {"icfe": 1, "ifsc": 1, "timask1": "':1-6'", "scmask1": "':1-6'", "gti_add_sc": 6}
        terms = self.evaluate(ghost, clambda=1, ifmbar=1, mbar_lambda="0,0.5,1")
        whole, half, own = self.other_states()[0].values()
        self.assertTrue(whole > 1e6 > half > own, (whole, half, own))
        self.assertLess(abs(terms["DV/DL"]), 1e4)
        self.assertNotIn("***", self.read("mdout"))


if __name__ == "__main__":
    unittest.main()
