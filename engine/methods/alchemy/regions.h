// The atoms that a free-energy calculation transforms. Region 1 exists only in state 0, at λ = 0, and region
// 2 only in state 1. All other atoms are the environment. Each region may have a soft core. Its other atoms
// pair up, in order, with those of the other region; such twins share one position.
#pragma once

#include "engine/job/job.h"
#include "engine/methods/alchemy/sites.h"

namespace mdgpu::alchemy {

struct Regions {
  std::vector<int8_t> state;  // for each atom: 0, 1 or kEnvironment
  std::vector<bool> is_soft;
  std::array<std::vector<int>, 2> atoms, cores;
  std::map<int, int> twins;  // from region 2 to region 1

  // What a term or restraint on some atoms touches.
  struct Touched {
    bool state[2];
    bool any_soft, all_soft;

    bool any_region() const { return state[0] || state[1]; }
    bool both_regions() const { return state[0] && state[1]; }
  };

  Touched touched_by(const auto& term_atoms) const {
    Touched touched{{}, false, true};
    for (const auto id : term_atoms) {
      const auto atom = static_cast<int>(id);
      if (state[atom] != kEnvironment) touched.state[state[atom]] = true;
      touched.any_soft |= is_soft[atom];
      touched.all_soft &= is_soft[atom];
    }
    return touched;
  }

  bool exists_in(int end_state, int atom) const { return state[atom] != 1 - end_state; }
};

// Evaluates and checks the masks. Throws io::Error.
Regions find_regions(const Job& job, const io::Restart& start);

// Makes the topology one from which a System can be made: sets the charges, drops the terms between the
// regions, joins the twins and merges their constraints. Returns the number of constraints on each core.
std::array<int, 2> edit_topology(const Regions& regions, Job& job, const Starts& starts);

// Where a list of atoms has one of two twins, adds the other.
void add_twins(const Regions& regions, std::vector<int>& atoms);

double net_charge(const Regions& regions, const io::Topology& topology, int state);

}  // namespace mdgpu::alchemy
