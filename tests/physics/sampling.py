"""Long runs. Each study starts its runs when it is made, and later gives tables and draws panels."""

from typing import NamedTuple

import numpy as np
from physical_validation.util import ensemble, kinetic_energy
from pymbar.timeseries import statistical_inefficiency
from runs import BLOCKS, CONFORMANCE, HERE, Estimate, jackknife
from scipy import stats

BOLTZMANN = 0.0019872065  # kcal/mol/K
BAR = 1.43933e-5  # kcal/mol/Å³
WATER, TEMPERATURE = HERE / "water", 298
BAR_PER_SLOPE = BOLTZMANN * TEMPERATURE / BAR
LANGEVIN = f"temp0={TEMPERATURE}, ntt=3, gamma_ln=2,"


def freedoms(log):
    return round(2 * log["EKtot"][0] / (BOLTZMANN * log["TEMP(K)"][0]))


def slope_of_random_walk(time, values):
    """The slope through the means of ten blocks. Their scatter about the line would understate its error.

    If the walk gains a variance D in unit time, the means of adjacent blocks of length t differ with a
    variance of 2Dt/3, and the slope over a time T has a variance of 6D/5T.
    """
    blocks = BLOCKS // 2
    time, values = ([part.mean() for part in np.array_split(x, blocks)] for x in (time, values))
    length = time[1] - time[0]
    diffusion = 1.5 * np.var(np.diff(values), ddof=1) / length
    return Estimate(np.polyfit(time, values, 1)[0], np.sqrt(1.2 * diffusion / (blocks * length)))


class Drift:
    LIMIT = 1e-4  # kT/ns for each degree of freedom, at 2 fs
    LIMIT_AT_4_FS = 1e-2
    PS = 2000  # At this length, the energy's random walk gives the slope an error under half of LIMIT.

    def __init__(self, runner):
        def start(name, system, fs, *flags):
            # The systems are as thin as tleap left them, and would spend the run condensing.
            settings = ("tol=1e-7,", "dsum_tol=1e-6", f"{LANGEVIN} ntp=1, taup=0.3,", flags)
            folder, picoseconds = "nve-" + "".join(name.split()), self.PS * self.shares[name] / runner.share
            return runner.dynamics(
                folder, CONFORMANCE / "systems" / system, picoseconds, fs / 1000, 250, *settings
            )

        # The small system runs its full length in a short validation too, and so is held to the real limit.
        self.shares = {"2 fs": max(1, runner.share), "4 fs": runner.share, "2 fs prolate": runner.share}
        self.runs = {
            "2 fs": start("2 fs", "hexamer", 2),
            "4 fs": start("4 fs", "peptide-hmr", 4),
            "2 fs prolate": start("2 fs prolate", "hexamer", 2, "--prolate"),
        }

    def series(self, name):
        """Against ns, in kT for each degree of freedom."""
        log = self.runs[name].result()
        unit = BOLTZMANN * log["TEMP(K)"].mean() * freedoms(log)
        return (log["TIME(PS)"] - log["TIME(PS)"][0]) / 1000, (log["Etot"] - log["Etot"][:20].mean()) / unit

    def tables(self):
        rows = []
        for name in self.runs:
            limit = self.LIMIT_AT_4_FS if name == "4 fs" else self.LIMIT
            drift = slope_of_random_walk(*self.series(name))
            # In a short run, the energy's fast fluctuations give the slope a noise of length^(-3/2).
            limit *= max(1, self.shares[name] ** -1.5)
            passed = abs(drift.value) < limit
            log = self.runs[name].result()
            rows.append([name, f"{log['TEMP(K)'].mean():.0f}", f"{drift:.1e}", f"{limit:.0e}", passed])
        yield "Energy drift", ["Step", "Temperature, K", "kT/ns for each degree of freedom", "Limit"], rows

    def draw(self, panels):
        axes = next(panels)
        for name in ("4 fs", "2 fs"):
            axes.plot(*self.series(name), linewidth=0.5, label=name)
        axes.set(title="Total energy, NVE", xlabel="ns", ylabel="kT for each degree of freedom")


class Thermostat(NamedTuple):
    name: str
    cntrl: str
    is_canonical: bool = True
    middle_friction: float = 0  # 1/ps
    # As in Amber, a collision of the middle scheme prints the mean of two unrelated velocities.
    prints_collisions: bool = False

    def expected_mean(self, fs):
        """The middle scheme's friction leaves the two velocities a correlation of exp(-friction * step)."""
        return TEMPERATURE * (1 + np.exp(-self.middle_friction * fs / 1000)) / 2


class Thermostats:
    """The kinetic energy of n degrees of freedom is gamma distributed: mean nkT/2, width kT √(n/2).

    Amber's kinetic energy is that of the mean of two half-step velocities, which reads low by a share that
    shrinks with the step. So the distribution is tested at a short step, and its mean at the usual one too.
    """

    STEP_BIAS = 0.01  # The share of the mean that motion within a step of 2 fs may take.
    FRICTION = 5  # 1/ps
    LEAST_CHANCE = 1e-3
    THERMOSTATS = (
        Thermostat("Langevin", "ntt=3, gamma_ln=5,"),
        Thermostat("Andersen", "ntt=2, vrand=100,"),
        Thermostat("Bussi", "ntt=11, tautp=0.1,"),
        Thermostat(
            "Langevin, middle", f"ischeme=1, ithermostat=1, therm_par={FRICTION},", middle_friction=FRICTION
        ),
        Thermostat("Andersen, middle", "ischeme=1, ithermostat=2, therm_par=5,", prints_collisions=True),
        Thermostat("Berendsen", "ntt=1, tautp=0.1,", is_canonical=False),  # The test must find it too narrow.
    )

    def __init__(self, runner):
        def start(k, fs, cntrl):
            interval = round(26 / fs) | 1  # Odd, so that it does not keep time with the collisions.
            return runner.dynamics(
                f"thermostat-{k}-{fs}fs", WATER, 100, fs / 1000, interval, f"temp0={TEMPERATURE}, {cntrl}"
            )

        self.runs = {
            (thermostat, fs): start(k, fs, thermostat.cntrl)
            for k, thermostat in enumerate(self.THERMOSTATS)
            for fs in (2, 0.5)
        }
        self.is_short = runner.share < 1

    def log_of(self, thermostat, fs=0.5):
        log = self.runs[thermostat, fs].result()
        return log[log["TEMP(K)"] > 0.7 * TEMPERATURE] if thermostat.prints_collisions else log

    def tables(self):
        rows = []
        for thermostat in self.THERMOSTATS:
            log, usual = self.log_of(thermostat), jackknife(np.mean, self.log_of(thermostat, 2)["TEMP(K)"])
            by_mean = jackknife(np.mean, log["TEMP(K)"])
            by_width = jackknife(np.std, log["TEMP(K)"] * np.sqrt(freedoms(log) / 2))
            chance = kinetic_energy.check_distribution(
                log["EKtot"], TEMPERATURE, freedoms(log), BOLTZMANN, verbosity=0, screen=False, filename=None,
                ene_unit=None, temp_unit=None, data_is_uncorrelated=False,
            )  # fmt: skip
            if (
                self.is_short
            ):  # Its few samples are not independent, so its errors and p are too small to judge by.
                means_hold = all(abs(mean.value / TEMPERATURE - 1) < 0.05 for mean in (usual, by_mean))
                passed = means_hold and (
                    0.6 < by_width.value / TEMPERATURE < 1.4 or not thermostat.is_canonical
                )
            else:
                is_canonical = chance > self.LEAST_CHANCE and by_width.agrees(TEMPERATURE)
                means_hold = by_mean.agrees(thermostat.expected_mean(0.5))
                means_hold &= usual.agrees(thermostat.expected_mean(2), self.STEP_BIAS * TEMPERATURE)
                passed = means_hold and is_canonical == thermostat.is_canonical
            figures = [f"{usual:.1f}", f"{by_mean:.1f}", f"{by_width:.0f}", f"{chance:.2g}"]
            rows.append([thermostat.name, *figures, passed])
        header = ["Thermostat", "Mean at 2 fs, K", "Mean at 0.5 fs, K", "By the width, K", "p"]
        yield f"Kinetic energy at {TEMPERATURE} K", header, rows

    def draw(self, panels):
        axes = next(panels)
        for thermostat in self.THERMOSTATS:
            log = self.log_of(thermostat)
            axes.hist(log["TEMP(K)"], 30, density=True, histtype="step", label=thermostat.name)
        shape, x = freedoms(log) / 2, np.linspace(*axes.get_xlim(), 200)
        axes.plot(x, stats.gamma.pdf(x, shape, scale=TEMPERATURE / shape), "k--", label="Theory")
        axes.set(title="Kinetic energy, 0.5 fs", xlabel="As a temperature, K", ylabel="Probability density")


def implied_difference(first, second):
    """Of the pressures in bar, from two series of volumes: Shirts, J. Chem. Theory Comput. 9, 909 (2013)."""
    centre, unit = first.mean(), first.std()
    samples = [(each - centre) / unit for each in (first, second)]
    inefficiencies = map(statistical_inefficiency, samples)
    line, errors = ensemble.do_max_likelihood_fit(*samples, *inefficiencies, np.zeros(2), verbose=False)
    return Estimate(-line[1] / unit * BAR_PER_SLOPE, errors[1] / unit * BAR_PER_SLOPE)


class Barostat(NamedTuple):
    name: str
    ps: int
    cntrl: str
    is_canonical: bool = True


class Barostats:
    """At two pressures, the distributions of volume have the ratio exp(-ΔP V/kT), times a constant."""

    HIGH = 501  # bar
    DENSITY = 0.997  # Izadi, Anandakrishnan and Onufriev, J. Phys. Chem. Lett. 5, 3863 (2014)
    ALLOWANCE = 0.004
    LEAST_PS = 100  # In a shorter run the blocks are correlated, and understate the density's error.
    BAROSTATS = (
        Barostat("Monte Carlo", 1000, "barostat=2, mcbarint=10,"),
        Barostat("Berendsen", 800, "barostat=1, taup=1,", is_canonical=False),  # To be found too narrow.
    )

    def __init__(self, runner):
        def start(folder, ps, bar, cntrl, *flags):
            if bar == 1:
                ps = max(ps, self.LEAST_PS / runner.share)
            cntrl = f"{LANGEVIN} ntp=1, pres0={bar}, {cntrl}"
            return runner.dynamics(folder, WATER, ps, 0.002, 50, cntrl, flags=flags)

        self.runs = {
            (name, bar): start(f"barostat-{k}-{bar}bar", length, bar, cntrl)
            for k, (name, length, cntrl, _) in enumerate(self.BAROSTATS)
            for bar in (1, self.HIGH)
        }
        self.prolate = start("barostat-prolate", 500, 1, self.BAROSTATS[0].cntrl, "--prolate")
        self.is_short = runner.share < 1

    def density_row(self, name, run):
        density = jackknife(np.mean, run.result()["Density"])
        passed = abs(density.value - self.DENSITY) < self.ALLOWANCE + self.is_short * 4 * density.error
        return [name, f"{density:.4f}", f"{self.DENSITY} within {self.ALLOWANCE}", passed]

    def volumes(self, name="Monte Carlo"):
        return [self.runs[name, bar].result()["VOLUME"] for bar in (1, self.HIGH)]

    def tables(self):
        ratios, densities = [], []
        for barostat in self.BAROSTATS:
            name = barostat.name
            densities.append(self.density_row(name, self.runs[name, 1]))
            if self.is_short and not barostat.is_canonical:
                continue  # Its volumes may not overlap yet.
            found = implied_difference(*self.volumes(name))
            passed = found.agrees(self.HIGH - 1) == barostat.is_canonical
            ratios.append([name, f"{self.HIGH - 1}", f"{found:.0f}", passed])
        densities.append(self.density_row("Monte Carlo, with `--prolate`", self.prolate))
        header = ["Barostat", "Difference set, bar", "Implied by the distributions"]
        yield "Volumes at two pressures", header, ratios
        header = ["Barostat", "Density, g/cm³", "Published"]
        yield f"OPC water at {TEMPERATURE} K and 1 bar", header, densities

    def draw(self, panels):
        axes, ratio, volumes = next(panels), next(panels), self.volumes()
        edges = np.histogram_bin_edges(np.concatenate(volumes), 40)
        low, high = (
            axes.hist(each, edges, histtype="step", label=f"{bar} bar")[0]
            for each, bar in zip(volumes, (1, self.HIGH), strict=True)
        )
        axes.set(title="Volume, Monte Carlo barostat", xlabel="Å³", ylabel="Samples")
        both = np.minimum(low, high) >= min(20, np.minimum(low, high).max())
        centres, measured = (edges[:-1] + edges[1:])[both] / 2, np.log(high[both] / low[both])
        ratio.plot(centres, measured, "o", label="Measured")
        slope = (1 - self.HIGH) / BAR_PER_SLOPE
        ratio.plot(
            centres, measured.mean() + slope * (centres - centres.mean()), "k--", label="Slope by theory"
        )
        ratio.set(title="Logarithm of their ratio", xlabel="Å³")
