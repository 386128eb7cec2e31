// Restraints of atoms to reference positions (ntr = 1) or to an RMSD from them (itgtmd = 1), and restraints
// on distances, angles and torsions from a DISANG file or from the cv_file of &pmd (umbrellas). kernels.h has
// the equations.
#pragma once

#include "engine/methods/alchemy/alchemy.h"
#include "engine/methods/restraints/kernels.h"
#include "io/mdin/disang.h"

namespace mdgpu::restraints {

// Returns the reference positions, with each molecule made whole. Unless the reference is to be fitted, each
// is also put in the same image as at the start. Throws io::Error for a reference of another system.
std::vector<Vec3d> place_reference(const Job& job, const Starts& starts, bool is_fitted);
void add_targeted_md(Job& job, const Starts& starts);

// Adds positional restraints to the job, and returns the number of restrained atoms. Throws io::Error for a
// reference that does not fit.
size_t add_position_restraints(Job& job, const Starts& starts);

// How umbrellas are reported. The log has an interval of 0 if there are none.
struct UmbrellaReport {
  io::Output log;
  double start_time = 0, time_step = 0;  // ps
  bool omits_nmr_terms = false;

  // Formats the log's line for the forces of a step. The umbrellas come last among the records.
  std::string line(int64_t step, std::span<const io::NmrRestraint> records,
                   std::span<const RestraintValue> values) const;
};

class GeometricRestraints final : public Method {
 public:
  // `weights` are ramps of a factor on all the restraints' energies. `dump` is the DUMPAVE file, and has an
  // interval of 0 if there is none.
  GeometricRestraints(Simulation& simulation, std::vector<io::NmrRestraint> records,
                      const std::vector<Ramp>& weights, io::Output dump, UmbrellaReport umbrellas = {});

  void add_forces(const ForceRequest& request) override;
  void report(int64_t step, MethodReport& report) override;
  void serialize(io::Archive& archive) override;

 private:
  Simulation& simulation_;
  Backend& backend_ = simulation_.backend();
  std::vector<io::NmrRestraint> records_;
  io::Output dump_;
  UmbrellaReport umbrellas_;
  Buffer<Ramp> weights_;
  Buffer<Restraint> restraints_;
  Buffer<int> restraint_of_point_;
  Buffer<RestraintValue> values_{backend_, records_.size()};  // as of the last force evaluation
  std::optional<PointStore> points_;
  int terms_ = simulation_.add_energy_terms(TermKind::restraint,
                                            {{"nmr_bond", "NMR Bond", 0, !umbrellas_.omits_nmr_terms},
                                             {"nmr_angle", "NMR Angle", 0, !umbrellas_.omits_nmr_terms},
                                             {"nmr_torsion", "NMR Torsion", 0, !umbrellas_.omits_nmr_terms},
                                             {"umbrella", "PMD", 0, umbrellas_.log.interval > 0}});
};

}  // namespace mdgpu::restraints
