#!/usr/bin/env python3
"""Counts a plain step's double-precision work in a binary's sm_89 machine code, and fails if it is too much.

A GeForce card does such instructions at 1/64 of its usual rate. A lane slot is one instruction in one lane of
a warp, busy or idle. Each instruction is traced to its source functions, and weighted by how often they run
for an atom of tiled DHFR. Needs cuobjdump and nvdisasm on PATH; scripts/sass installs them.
"""

import argparse
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from sass import INSTRUCTION, output_of, sections, short_name

MOST_SLOTS = 200
ATOMS, WATERS, OTHER_GROUPS, STARS = 23558, 7023, 1268, 790
FLOAT_TERMS, BONDS = 4561 + 5769 + 6556, 1302
DOUBLE = re.compile(r"D(ADD|MUL|FMA|SETP|MNMX)|(F2F|F2I|I2F|FRND)\S*\.[FSU]64")
DEFINITION = re.compile(r"^\s*(?:MDGPU_INLINE|__device__|__global__).*?(\w+)\(|^struct (\w+)")
# These run only with a thermostat, a barostat, virtual sites, sums, or a ring of constraints.
NOT_IN_A_PLAIN_STEP = {
    *("MolecularVirial", "SumCentres", "FinishStep", "add_block_sums", "add_motion", "thermal_velocity"),
    *("pass_on_forces", "place_extra_points", "shake"),
}


@cache
def scopes_of(path: str) -> list[frozenset[str]]:
    """For each line of a source file, the names of the last struct and the last function that began."""
    scopes, struct, function = [frozenset[str]()], "", ""
    for line in Path(path).read_text().splitlines():
        if found := DEFINITION.match(line):
            function = found[1] or ""
            struct = found[2] or (struct if line.startswith(" ") else "")
        scopes.append(frozenset((struct, function)))
    return scopes


def double_instructions(code: str) -> Iterator[set[str]]:
    """The scopes that each was inlined through. Subroutines, for rare operands, are left out."""
    scopes: set[str] = set()
    is_complete = False
    for line in code.partition("\n$")[0].splitlines():
        if place := re.search(r'//## File "(.*?)", line (\d+)', line):
            if is_complete:
                scopes, is_complete = set(), False
            scopes |= scopes_of(place[1])[int(place[2])]
        elif instruction := INSTRUCTION.search(line):
            is_complete = True
            if DOUBLE.match(instruction[2]):
                yield scopes


def weigh(kernel: str, scopes: set[str]) -> tuple[str, float]:
    """The part of the step that an instruction belongs to, and its lanes in one copy of DHFR."""
    if kernel == "update_atoms<false>" and not scopes & NOT_IN_A_PLAIN_STEP:
        if "settle" in scopes:
            return "SETTLE", WATERS
        if "solve_star" in scopes:  # The code has four sizes of star, and each takes up to three rounds.
            return "Other constraints", STARS * 3 / 4
        return "Leap-frog", 3 * WATERS + 4 * OTHER_GROUPS
    if kernel == "for_each_item<BondedForces>":
        if "add_in_float" in scopes:  # Three kinds of term. A dihedral's series has up to four rounds.
            return "Bonded", FLOAT_TERMS / 3 * (4 if "sum_series" in scopes else 1)
        if "Spring" in scopes:  # Two kinds.
            return "Bonded", BONDS / 2
        if scopes >= {"evaluate_in_double", "to_fixed"}:  # The kinds have 16 atoms, and a bond takes one.
            return "Bonded", BONDS / 16
    if kernel == "gather_forces<4>":
        return "Gather", 4 * ATOMS
    if kernel == "apply_influence" and not scopes & {"add", "add_block_sums", "as"}:
        return "Influence", 6 * ATOMS
    if kernel.startswith("spread_by_tiles<4>"):
        return "Spread", ATOMS
    return "", 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary.resolve()
    slots: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        output_of("cuobjdump", "--extract-elf", "sm_89", str(binary), folder=folder)
        for cubin in Path(folder).iterdir():
            listing = output_of("nvdisasm", "--print-line-info-inline", "--print-code", str(cubin))
            for symbol, code in sections(listing, r"^\.text\.(\S+):$").items():
                kernel = short_name(symbol)
                for scopes in double_instructions(code):
                    part, lanes = weigh(kernel, scopes)
                    slots[part] += round(lanes)
    print("\nDouble-precision lane slots for an atom, on sm_89")
    print("   ", ", ".join(f"{part} {count / ATOMS:.0f}" for part, count in (+slots).most_common()))
    print(f"    In all {slots.total() / ATOMS:.0f}, of at most {MOST_SLOTS}")
    if missing := {"SETTLE", "Other constraints", "Leap-frog", "Bonded", "Gather"} - set(+slots):
        print(f"error: no instruction was traced to {', '.join(sorted(missing))}", file=sys.stderr)
        return 1
    return int(slots.total() > MOST_SLOTS * ATOMS)


if __name__ == "__main__":
    sys.exit(main())
