"""What mdgpu makes of unusual topologies. Usage: topology_test.py PROGRAM [unittest's arguments]"""

import re
import unittest

from job import ATOMS, Job, energy_blocks

SINGLE_POINT = {"irest": 0, "ntx": 1, "nstlim": 1, "ntc": 1, "ntf": 1, "ntwx": 0}
NO_BOX = SINGLE_POINT | {"ntb": 0, "cut": 999}
# sander's EGB for gb-protein, by igb, the name of the first residue, and the element given to its O.
ELEMENTS = 1, 6, 7, 8, 15, 16, 17
BORN_ENERGIES = {
    (7, "ALA"): (-469.8108, -474.0400, -473.3903, -470.1595, -474.0123, -473.7657, -474.0123),
    (8, "ALA"): (-490.1088, -489.3706, -490.5355, -489.3802, -489.4661, -493.7743, -508.2829),
    (8, "DA"): (-489.6823, -492.4743, -491.8954, -493.4037, -490.9115, -493.4136, -513.7099),
}


class Topology(Job):
    def edit_section(self, flag, edit):
        """Calls `edit` on the list of a section's fields, which are whole numbers or names."""
        text = self.read("prmtop")
        found = re.search(rf"%FLAG {flag}\s*\n%FORMAT\((\d+)(\w)(\d+)\)\s*\n([^%]*)", text)
        count, kind, width = int(found[1]), found[2], int(found[3])
        fields = [
            line[at : at + width] for line in found[4].splitlines() for at in range(0, len(line), width)
        ]
        fields = [int(field) for field in fields] if kind == "I" else fields
        edit(fields)
        lines = (fields[at : at + count] for at in range(0, len(fields), count))
        body = "".join("".join(f"{field:{width}}" for field in line) + "\n" for line in lines)
        (self.folder / "prmtop").write_text(text[: found.start(4)] + body + text[found.end(4) :])

    def set_field(self, flag, index, value):
        self.edit_section(flag, lambda fields: fields.__setitem__(index, value))

    def list_molecules(self, sizes):
        self.edit_section("ATOMS_PER_MOLECULE", lambda fields: fields.__setitem__(slice(None), sizes(fields)))
        count = len(re.search(r"%FLAG ATOMS_PER_MOLECULE\s*\n.*\n([^%]*)", self.read("prmtop"))[1].split())
        self.set_field("SOLVENT_POINTERS", 1, count)

    def first_energies(self, ewald=""):
        with (self.folder / "mdin").open("a") as mdin:
            mdin.write(ewald and f"&ewald {ewald} /\n")
        self.mdgpu("-O")
        return next(iter(energy_blocks(self.folder / "mdout").values()))

    def molecules(self):
        return int(re.search(r"Molecules: (\d+)", self.read("mdout"))[1])

    def test_every_element_has_sanders_born_parameters(self):
        self.load("gb-protein")
        for (igb, residue), energies in BORN_ENERGIES.items():
            self.set_field("RESIDUE_LABEL", 0, residue)
            self.write_mdin(**NO_BOX, igb=igb)
            for element, expected in zip(ELEMENTS, energies, strict=True):
                with self.subTest(igb=igb, residue=residue, element=element):
                    self.set_field("ATOMIC_NUMBER", 15, element)
                    self.assertAlmostEqual(self.first_energies()["EGB"], expected, delta=0.002)

    def test_the_list_of_exclusions_counts_only_where_it_does_in_sander(self):
        grid = "nfft1=30, nfft2=36, nfft3=30"
        for system, last, cntrl, ewald, expected in (
            ("gb-protein", 11, NO_BOX | {"igb": 0}, "", -1264.9121),
            ("gb-protein", 11, NO_BOX | {"igb": 6}, "", -1272.9907),
            ("gb-protein", 11, NO_BOX | {"igb": 0}, "chngmask=0", -1272.9907),
            ("hexamer", 5, SINGLE_POINT | {"cut": 7}, grid, -6291.4112),
            ("hexamer", 5, SINGLE_POINT | {"cut": 7}, f"{grid}, chngmask=0", -6295.9377),
            ("lone-pairs", 5, SINGLE_POINT | {"cut": 7}, f"{grid}, chngmask=0", -7901.1678),
        ):
            with self.subTest(system=system, cntrl=cntrl, ewald=ewald):
                self.load(system)
                self.set_field("EXCLUDED_ATOMS_LIST", last, 40)  # the last partner of the first atom
                self.write_mdin(**cntrl)
                self.assertAlmostEqual(self.first_energies(ewald)["EELEC"], expected, delta=0.02)

    def test_a_barostat_takes_molecules_from_the_bonds_when_their_list_is_wrong_or_coarse(self):
        self.write_mdin(ntp=1, ig=1)
        self.mdgpu()
        expected = self.state_in("restrt")
        for name, sizes in {
            "across bonds": lambda sizes: [sizes[1], sizes[0], *sizes[2:]],
            "the whole box": lambda sizes: [ATOMS],
            "all solvent": lambda sizes: [sizes[0], ATOMS - sizes[0]],
            "pairs of waters": lambda sizes: [
                sizes[0],
                *(sum(sizes[k : k + 2]) for k in range(1, len(sizes), 2)),
            ],
            "a solute with a water": lambda sizes: [sizes[0] + sizes[1], *sizes[2:]],
        }.items():
            with self.subTest(name):
                self.load("peptide-hmr")
                self.list_molecules(sizes)
                stderr = self.mdgpu("-O").stderr
                self.assertEqual("ATOMS_PER_MOLECULE separates" in stderr, name == "across bonds")
                self.assertEqual(self.state_in("restrt"), expected)

    def test_chains_that_are_listed_as_one_molecule_stay_one(self):
        self.load("lipid")
        self.mdgpu()
        apart = self.molecules()
        self.list_molecules(lambda sizes: [sizes[0] + sizes[1], *sizes[2:]])
        self.mdgpu("-O")
        self.assertEqual(self.molecules(), apart)  # Each of the two has three residues.
        four_each = [1, 30, 60, 90, 135, 160, 190, 220, 269]
        self.edit_section("RESIDUE_POINTER", lambda firsts: firsts.__setitem__(slice(9), four_each))
        self.mdgpu("-O")
        self.assertEqual(self.molecules(), apart - 1)

    def test_an_octahedron_keeps_its_angles(self):
        self.load("opc-octahedron")
        self.write_mdin(**SINGLE_POINT)
        expected = self.first_energies()["EPtot"]
        *lines, box = self.read("inpcrd").splitlines()
        for angles in ("", 3 * f"{0:12.7f}"):
            (self.folder / "inpcrd").write_text("\n".join([*lines, box[:36] + angles, ""]))
            self.assertEqual(self.first_energies()["EPtot"], expected)
        (self.folder / "inpcrd").write_text("\n".join([*lines, box[:36] + 3 * f"{90:12.7f}", ""]))
        self.assert_refused("right angles, but prmtop is for a truncated octahedron", "-O")


if __name__ == "__main__":
    unittest.main()
