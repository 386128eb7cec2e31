// Restraints of atoms to reference positions (ntr = 1), and restraints on distances, angles and torsions from
// a DISANG file. kernels.h has the equations.
#pragma once

#include "engine/methods/alchemy/alchemy.h"
#include "engine/methods/restraints/kernels.h"
#include "io/mdin/disang.h"

namespace mdgpu::restraints {

// Adds positional restraints to the job, and returns the number of restrained atoms. Throws io::Error for a
// reference that does not fit.
size_t add_position_restraints(Job& job, const Starts& starts);

class GeometricRestraints final : public Method {
 public:
  // `weights` are ramps of a factor on all the restraints' energies. `dump` is the DUMPAVE file, and has an
  // interval of 0 if there is none.
  GeometricRestraints(Simulation& simulation, std::vector<io::NmrRestraint> records,
                      const std::vector<Ramp>& weights, io::Output dump);

  void add_forces(const ForceRequest& request) override;
  void report(int64_t step, MethodReport& report) override;
  void serialize(io::Archive& archive) override;

 private:
  Simulation& simulation_;
  Backend& backend_ = simulation_.backend();
  std::vector<io::NmrRestraint> records_;
  io::Output dump_;
  Buffer<Ramp> weights_;
  Buffer<Restraint> restraints_;
  Buffer<int> restraint_of_point_;
  Buffer<RestraintValue> values_{backend_, records_.size()};  // as of the last force evaluation
  std::optional<PointStore> points_;
  int terms_ = simulation_.add_energy_terms(
      TermKind::restraint,
      {{"nmr_bond", "NMR Bond"}, {"nmr_angle", "NMR Angle"}, {"nmr_torsion", "NMR Torsion"}});
};

}  // namespace mdgpu::restraints
