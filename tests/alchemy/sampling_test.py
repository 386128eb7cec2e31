"""A free energy that is known exactly. Usage: sampling_test.py PROGRAM [unittest's arguments]

In an ideal gas at constant pressure, one diatomic turns into another. A restraint on each ties it to an atom,
and a restraint that keeps its strength ties a soft core to another.
"""

import math
import statistics
import unittest

from transformations import DISANG, Transformed

KT = 0.0019872065 * 300
BAR = 6.0221367e-2 / 4184  # kcal/mol/Å³
PRESSURE, MOLECULES = 10, 8  # Restraints join two pairs of the ten molecules.
BONDS, TIES = ((4, 1.5), (16, 2)), ((0.5, 2), (2, 3))  # k and r0 of k (r - r0)², in each end state
RESTRAINTS = "".join(
    f"&rst iat={atoms}, r1=-99, r2={r}, r3={r}, r4=99, rk2={k}, rk3={k} /\n"
    for atoms, (k, r) in (("1,5", TIES[0]), ("3,5", TIES[1]), ("7,8", (1, 2)))
)
RUN = {"icfe": 1, "ifsc": 1, "timask1": "':1,5'", "scmask1": "':5'", "timask2": "':2'", "nmropt": 1}
RUN |= {"ntt": 3, "gamma_ln": 10, "tempi": 300, "dt": 0.004, "cut": 4, "nstlim": 40, "ntpr": 40}
RUN |= {"ntp": 1, "barostat": 2, "mcbarint": 4, "pres0": PRESSURE, "numexchg": 1500}
LAMBDAS, BLOCKS = (0, 0.1, 0.3, 0.6, 1), 10


def exact_free_energy(at):
    def of(wells):
        (k0, r0), (k1, r1) = wells
        radii = [(k + 0.5) / 200 for k in range(3000)]
        energies = [(1 - at) * k0 * (r - r0) ** 2 + at * k1 * (r - r1) ** 2 for r in radii]
        return -KT * math.log(sum(r * r * math.exp(-u / KT) for r, u in zip(radii, energies, strict=True)))

    return of(BONDS) + of(TIES)


def by_mbar(samples):
    """Each sample has its energy in every state, and the states have equal numbers of them."""
    factors = [[math.exp(-u / KT) for u in sample.values()] for sample in samples]
    sums = [1.0] * len(LAMBDAS)
    for _ in range(60):
        weights = [1 / sum(f / z for f, z in zip(row, sums, strict=True)) for row in factors]
        sums = [sum(w * row[k] for w, row in zip(weights, factors, strict=True)) for k in range(len(sums))]
    return -KT * math.log(sums[-1] / sums[0])


def blocks_of(series):
    size = len(series) // (BLOCKS + 1)
    return [series[size * k : size * (k + 1)] for k in range(1, BLOCKS + 1)]


class Wells(Transformed):
    def assert_agrees(self, estimates, exact, largest_error):
        error = statistics.stdev(estimates) / math.sqrt(len(estimates))
        self.assertLess(error, largest_error)
        self.assertAlmostEqual(statistics.fmean(estimates), exact, delta=4 * error)

    def test_with_volume_moves_and_exchanges(self):
        self.load("gas")
        (self.folder / "disang").write_text(RESTRAINTS)
        self.write_mdin("&ewald nfft1=8, nfft2=8, nfft3=8 /\n" + DISANG, **RUN)
        self.mdgpu("--lambdas", ",".join(map(str, LAMBDAS)), "--energy-log", "log", "--threads", "1")
        self.assertGreater(self.read("rem.log").count(" T "), RUN["numexchg"])

        windows = [blocks_of(self.other_states(f"mdout.{k:03}")) for k in range(len(LAMBDAS))]
        estimates = [
            by_mbar([sample for window in block for sample in window]) for block in zip(*windows, strict=True)
        ]
        self.assert_agrees(estimates, exact_free_energy(1) - exact_free_energy(0), 0.025)
        logs = [self.energy_log(f"log.{k:03}") for k in range(len(LAMBDAS))]
        for at, log in zip(LAMBDAS, logs, strict=True):
            slope = (exact_free_energy(at + 1e-4) - exact_free_energy(at - 1e-4)) / 2e-4
            self.assert_agrees([*map(statistics.fmean, blocks_of([row["DV/DL"] for row in log]))], slope, 0.6)
        volumes = [statistics.fmean(row["VOLUME"] for row in rows) for rows in zip(*logs, strict=True)]
        volume = (MOLECULES + 1) * KT / (PRESSURE * BAR)
        self.assert_agrees([*map(statistics.fmean, blocks_of(volumes))], volume, 0.02 * volume)


if __name__ == "__main__":
    unittest.main()
