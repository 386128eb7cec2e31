"""A case's physics in OpenMM's terms (nm, ps, kJ/mol), and a timed run of it."""

import itertools
import math
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import openmm as api
from openmm import app, unit

from .cases import START, TOPOLOGY, UNTILED
from .engines import KJ_PER_KCAL
from .machine import Failed, Skipped
from .mdin import Physics
from .tiling import Tiling

BORN_MODELS = {1: app.HCT, 2: app.OBC1, 5: app.OBC2, 6: None, 7: app.GBn, 8: app.GBn2}
NO_CUTOFF = 99  # Angstroms: Amber's inputs ask for no cutoff by a large one.
# For each class: the kinds of term that it lists, with the places of the atoms among a term's parameters.
TERMS = {
    "System": {"Constraint": range(2)},
    "HarmonicBondForce": {"Bond": range(2)},
    "HarmonicAngleForce": {"Angle": range(3)},
    "PeriodicTorsionForce": {"Torsion": range(4)},
    "CMAPTorsionForce": {"Torsion": range(1, 9)},
    "NonbondedForce": {"Particle": range(0), "Exception": range(2)},
}


def plain(value: Any) -> Any:
    return value.value_in_unit_system(unit.md_unit_system) if unit.is_quantity(value) else value


def replicate(system: Any, copies: int) -> None:
    """Appends copies of all particles and terms, which is far faster than reading a tiled parm7."""
    count = system.getNumParticles()
    offsets = range(count, copies * count, count)
    for mass in [plain(system.getParticleMass(k)) for k in range(count)] * len(offsets):
        system.addParticle(mass)
    for k in filter(system.isVirtualSite, range(count)):
        site = system.getVirtualSite(k)
        parents, weights = [site.getParticle(j) for j in range(3)], [site.getWeight(j) for j in range(3)]
        for offset in offsets:
            moved = (parent + offset for parent in parents)
            system.setVirtualSite(k + offset, api.ThreeParticleAverageSite(*moved, *weights))
    for owner in (system, *system.getForces()):
        for kind, atoms in TERMS[type(owner).__name__].items():
            get, add = getattr(owner, f"get{kind}Parameters"), getattr(owner, f"add{kind}")
            terms = [map(plain, get(k)) for k in range(getattr(owner, f"getNum{kind}s")())]
            columns = list(zip(*terms, strict=True))
            for offset in offsets:
                shifted = [[x + offset for x in c] if k in atoms else c for k, c in enumerate(columns)]
                for term in zip(*shifted, strict=True):
                    add(*term)


class Simulation:
    def __init__(
        self, files: Path, tiling: Tiling, physics: Physics, platform: str, threads: int, frames: Path
    ) -> None:
        self.physics, self.frames = physics, frames
        self.version: str = api.__version__
        self.departures: list[str] = []
        try:
            device = api.Platform.getPlatformByName(platform)
        except api.OpenMMException as error:
            raise Failed(" ".join([str(error), *api.Platform.getPluginLoadFailures()])) from None
        warnings.simplefilter("ignore")
        start = app.AmberInpcrdFile(str(files / START))
        self.system = self.read_system(app.AmberPrmtopFile(str(files / TOPOLOGY)))
        positions = np.array(plain(start.positions))
        if physics.periodic:
            positions = self.tile(positions, np.array([plain(v) for v in start.boxVectors]), tiling)
        self.add_couplings()
        self.integrator = self.make_integrator()
        properties = {"Threads": str(threads)} if platform == "CPU" else {"Precision": "mixed"}
        self.context = api.Context(self.system, self.integrator, device, properties)
        self.context.setPositions(positions)
        self.context.computeVirtualSites()
        if physics.continues:
            self.context.setVelocities(np.tile(plain(start.velocities), (math.prod(tiling), 1)))
        else:
            self.context.setVelocitiesToTemperature(physics.start_temperature, 1)
        self.energy = self.potential_energy()
        self.check_grid()
        # A GPU compiles kernels when they are first used, the barostat's included.
        self.integrator.step(2 if platform == "CPU" else 110)
        self.potential_energy()

    def read_system(self, topology: Any) -> Any:
        physics = self.physics
        options = {"constraints": app.HBonds if physics.constrained else None, "removeCMMotion": False}
        options["rigidWater"] = physics.constrained
        if physics.periodic:
            options |= {"nonbondedMethod": app.PME, "nonbondedCutoff": physics.cutoff / 10}
        elif physics.cutoff < NO_CUTOFF:
            raise Skipped("has no plain cutoff without a box")
        elif model := BORN_MODELS.get(physics.born_model):
            options |= {"implicitSolvent": model, "sasaMethod": None, "temperature": physics.temperature}
            options["implicitSolventSaltConc"] = physics.salt * unit.molar
            if physics.born_cutoff < NO_CUTOFF:
                self.departures.append("has no rgbmax, and sums the Born radii over all atoms")
        system = topology.createSystem(**options)
        if custom := [type(f).__name__ for f in system.getForces() if type(f).__name__.startswith("Custom")]:
            self.departures.append(f"needs its slower, general kernels: {', '.join(custom)}")
        return system

    @property
    def nonbonded(self) -> Any:
        return next(force for force in self.system.getForces() if isinstance(force, api.NonbondedForce))

    def tile(self, positions: Any, box: Any, tiling: Tiling) -> Any:
        if tiling != UNTILED:
            replicate(self.system, math.prod(tiling))
        self.system.setDefaultPeriodicBoxVectors(
            *(api.Vec3(*v) * n for v, n in zip(box, tiling, strict=True))
        )
        self.nonbonded.setPMEParameters(10 * self.physics.ewald_coefficient, *self.physics.grid)
        self.nonbonded.setUseDispersionCorrection(self.physics.dispersion_correction)
        cells = itertools.product(*map(range, tiling))
        return np.concatenate([positions + np.array(cell) @ box for cell in cells])

    def add_couplings(self) -> None:
        physics = self.physics
        if physics.centring_interval:
            self.system.addForce(api.CMMotionRemover(physics.centring_interval))
        interval = physics.barostat_interval if physics.barostat == "Monte Carlo" else 100
        if physics.barostat:
            self.system.addForce(api.MonteCarloBarostat(physics.pressure, physics.temperature, interval))
        if physics.barostat == "Berendsen":
            self.departures.append(
                f"has no Berendsen barostat, and tries a Monte Carlo move every {interval} steps instead"
            )

    def make_integrator(self) -> Any:
        physics = self.physics
        if physics.thermostat:
            integrator = api.LangevinMiddleIntegrator(
                physics.temperature, 1 / physics.coupling_time, physics.step
            )
        else:
            integrator = api.VerletIntegrator(physics.step)
        if physics.thermostat not in (None, "Langevin"):
            self.departures.append(f"runs Langevin dynamics in place of the {physics.thermostat} thermostat")
        integrator.setConstraintTolerance(physics.tolerance)
        return integrator

    def check_grid(self) -> None:
        if not self.physics.periodic:
            return
        if self.physics.order != 5:
            self.departures.append(f"has PME splines of order 5 only, not {self.physics.order}")
        _, *grid = self.nonbonded.getPMEParametersInContext(self.context)
        if tuple(grid) != self.physics.grid:
            self.departures.append(f"changed the PME grid to {' x '.join(map(str, grid))}")

    def potential_energy(self) -> float:
        energy = float(plain(self.context.getState(getEnergy=True).getPotentialEnergy())) / KJ_PER_KCAL
        if not math.isfinite(energy):
            raise Failed("the energy is not finite")
        return energy

    def first_energy(self) -> float:
        return self.energy

    def run(self, steps: int) -> float:
        """Returns the seconds, with the case's energies and frames. The latter are bare floats."""
        energies, frames = self.physics.energy_interval or steps + 1, self.physics.frame_interval or steps + 1
        stops = sorted({*range(0, steps, energies), *range(0, steps, frames), steps})
        with self.frames.open("wb") as trajectory:
            begin = time.perf_counter()
            for last, step in itertools.pairwise(stops):
                self.integrator.step(step - last)
                if step % energies == 0:
                    self.potential_energy()
                if step % frames == 0:
                    positions = self.context.getState(getPositions=True).getPositions(asNumpy=True)
                    trajectory.write(np.asarray(positions._value, np.float32).tobytes())
            self.context.getState(getPositions=True, getVelocities=True)  # As for a restart.
            seconds = time.perf_counter() - begin
        self.potential_energy()
        return seconds
