// Monte Carlo moves between protonation states, which differ only in their charges (Mongan, Case and
// McCammon, J. Comput. Chem. 25, 2038, 2004). A state has the weight exp(-G/kT), with
//
//   G = E - E_model + kT ln 10 (protons × pH - pKa term),
//
// where E is the Coulomb, 1-4 Coulomb and generalised Born energy. The Born radii do not depend on the
// charges, so only the pairs of atoms that change are computed. Energies are in kcal/mol, and charges in the
// stored unit.
#pragma once

#include "kernels/core/random.h"
#include "kernels/core/units.h"
#include "kernels/implicit/born_model.h"

namespace mdgpu::constant_ph {

struct Protonation {
  int first_charge;  // in Residues::state_charges
  int protons;
  double model_energy, pka_term;
};

struct Residue {
  int first_atom, atoms;
  Range states;     // in Residues::states
  Range hydrogens;  // in Residues::hydrogens: the atoms that have no charge in some state
};

// A pair that has Coulomb's energy over a divisor, and an atom in a residue that titrates.
struct ScaledPair {
  int atom[2];
  double inverse_divisor;
};

// One residue's change of state, or two at once. A second residue of -1 means none.
struct Move {
  int residue[2], state[2];
};

struct Titration {
  double ph;
  Move move;      // the one being tried
  Energy change;  // of E, by that move
};

inline constexpr int kLoggedMoves = 1024;

// The residues and their states, in the back end's memory.
struct Residues {
  int count;
  const Residue* residue;
  const Protonation* states;
  const double* state_charges;
  const int* hydrogens;
  int* present;     // each residue's state, from 0
  double* charges;  // by input index
  Titration* titration;
  Tiles tiles;

  MDGPU_INLINE const Protonation& state_of(int index, int state) const {
    return states[residue[index].states.first + state];
  }

  // Calls use(atom, its new charge) for the atoms of the move's residues.
  template <class Use>
  MDGPU_INLINE void for_each_atom(const Move& move, const Use& use) const {
    MDGPU_UNROLL
    for (int k = 0; k < 2; ++k) {
      if (move.residue[k] < 0) continue;
      const Residue own = residue[move.residue[k]];
      const double* after = state_charges + state_of(move.residue[k], move.state[k]).first_charge;
      for (int atom = 0; atom < own.atoms; ++atom) use(own.first_atom + atom, after[atom]);
    }
  }

  MDGPU_INLINE double charge_after(const Move& move, int atom) const {
    MDGPU_UNROLL
    for (int k = 0; k < 2; ++k) {
      if (move.residue[k] < 0) continue;
      const int offset = atom - residue[move.residue[k]].first_atom;
      if (offset >= 0 && offset < residue[move.residue[k]].atoms)
        return state_charges[state_of(move.residue[k], move.state[k]).first_charge + offset];
    }
    return charges[atom];
  }

  MDGPU_INLINE float distance2(int a, int b) const {
    return norm2(displacement(TilePair::of(tiles, a, b, AtomBlock::kCharge)));
  }
};

// The random numbers of a step's moves, which are numbered from 0. Each move has two draws.
struct MoveDraws {
  RandomKey key;
  int number;

  MDGPU_INLINE RandomDraw operator()(int64_t step, int which) const {
    return {key, step, Purpose::protonation, AtomId{2 * number + which}};
  }
};

MDGPU_INLINE int pick(double uniform, int count) { return static_cast<int>(uniform * count); }

// Picks another state for a residue. One time in four a neighbour changes too, so that a shared proton can
// pass between them. Neighbours do not depend on the states, so each move is as likely as its reverse.
struct ProposeMove {
  Residues all;
  MoveDraws draws;
  int residue;  // or -1 for one at random

  MDGPU_INLINE int items() const { return 1; }

  MDGPU_INLINE void operator()(int /*item*/) const {
    const int64_t step = all.tiles.step_state->step;
    const RandomDraw first = draws(step, 0), second = draws(step, 1);
    const int own = residue >= 0 ? residue : pick(first.uniform(0), all.count);
    const int neighbour = first.uniform(1) < 0.25 ? pick_neighbour(own, second.uniform(0)) : -1;
    all.titration->move = {
        {own, neighbour},
        {other_state(own, first.uniform(2)), neighbour < 0 ? 0 : other_state(neighbour, second.uniform(1))}};
    all.titration->change = {};
  }

 private:
  MDGPU_INLINE int other_state(int index, double uniform) const {
    const int state = pick(uniform, all.residue[index].states.size() - 1);
    return state + (state >= all.present[index]);
  }

  MDGPU_INLINE bool are_neighbours(int a, int b) const {
    constexpr float kReach = 2;  // Å, between their hydrogens
    for (int i = all.residue[a].hydrogens.first; i < all.residue[a].hydrogens.end; ++i)
      for (int j = all.residue[b].hydrogens.first; j < all.residue[b].hydrogens.end; ++j)
        if (all.distance2(all.hydrogens[i], all.hydrogens[j]) < kReach * kReach) return a != b;
    return false;
  }

  MDGPU_INLINE int pick_neighbour(int own, double uniform) const {
    int count = 0;
    for (int other = 0; other < all.count; ++other) count += are_neighbours(own, other);
    for (int other = 0, skipped = pick(uniform, count); count > 0; ++other)
      if (are_neighbours(own, other) && skipped-- == 0) return other;
    return -1;
  }
};

// E is a quadratic form, ½ Σi Σj qi qj Kij, so it changes by Σi Δqi Σj (qj + Δqj/2) Kij. An item is one atom
// j, or one scaled pair.
struct SumChange {
  using Sums = Energy;
  Residues all;
  BornModel model;
  double inverse_dielectric;  // of the solute
  int pair_count;
  const ScaledPair* pairs;
  Sums* totals;

  MDGPU_INLINE int items() const { return all.tiles.atoms + pair_count; }

  MDGPU_INLINE void operator()(int item, Sums& sums) const {
    const Move move = all.titration->move;
    sums.add(item < all.tiles.atoms ? with_atom(move, item) : of_pair(move, pairs[item - all.tiles.atoms]));
  }

 private:
  MDGPU_INLINE double with_atom(const Move& move, int j) const {
    double potential = 0;
    all.for_each_atom(move, [&](int i, double after) {
      if (after != all.charges[i]) potential += (after - all.charges[i]) * coupling(i, j);
    });
    return potential * (all.charges[j] + all.charge_after(move, j)) / 2 * inverse_dielectric;
  }

  MDGPU_INLINE float coupling(int i, int j) const {
    const Tiles& tiles = all.tiles;
    const float r2 = all.distance2(i, j);
    if (!(r2 < square(model.cutoff))) return 0;
    const auto product = [&](int field) { return tiles.field(field, i) * tiles.field(field, j); };
    const float born =
        born_term(model, r2, 1.0F, product(AtomBlock::kBornRadius), product(AtomBlock::kInverseBornRadius))
            .energy;
    const uint32_t* excluded = tiles.exclusions_between(i / kBlockAtoms, j / kBlockAtoms);
    const bool is_excluded = i == j || (excluded && (excluded[i % kBlockAtoms] >> j % kBlockAtoms & 1));
    return is_excluded ? born : born + inverse_sqrt(kept_apart(r2));
  }

  MDGPU_INLINE double of_pair(const Move& move, const ScaledPair& pair) const {
    const auto [a, b] = pair.atom;
    const double change =
        all.charge_after(move, a) * all.charge_after(move, b) - all.charges[a] * all.charges[b];
    return change == 0 ? 0 : change * pair.inverse_divisor * inverse_sqrt(all.distance2(a, b));
  }
};

// Accepts or rejects the move by the Metropolis rule, and logs the states that its residues end in.
struct JudgeMove {
  Residues all;
  MoveDraws draws;
  int64_t interval;  // steps between moves
  Move* outcomes;    // of the last kLoggedMoves; may be null

  MDGPU_INLINE int items() const { return 1; }

  MDGPU_INLINE void operator()(int /*item*/) const {
    const StepState& step_state = *all.tiles.step_state;
    if (step_state.halted()) return;
    const Titration& titration = *all.titration;
    const double kt = kBoltzmann * step_state.targets.temperature;
    Move move = titration.move;
    double cost = titration.change.value();
    MDGPU_UNROLL
    for (int k = 0; k < 2; ++k) {
      if (move.residue[k] < 0) continue;
      const Protonation &before = all.state_of(move.residue[k], all.present[move.residue[k]]),
                        &after = all.state_of(move.residue[k], move.state[k]);
      cost += before.model_energy - after.model_energy +
              kt * std::numbers::ln10 *
                  ((after.protons - before.protons) * titration.ph + before.pka_term - after.pka_term);
    }
    const bool accepted = cost < -kt * log(draws(step_state.step, 0).uniform(3));
    if (accepted) all.for_each_atom(move, [&](int atom, double after) { all.charges[atom] = after; });
    MDGPU_UNROLL
    for (int k = 0; k < 2; ++k) {
      if (move.residue[k] < 0) continue;
      if (accepted) all.present[move.residue[k]] = move.state[k];
      move.state[k] = all.present[move.residue[k]];
    }
    if (outcomes) outcomes[step_state.targets.counter / interval % kLoggedMoves] = move;
  }
};

}  // namespace mdgpu::constant_ph
