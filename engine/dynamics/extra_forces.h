// What acts after the force field's virial is known: restraints, a field, and the passing on of forces from
// lone pairs. Whatever a system lacks costs it nothing.
#pragma once

#include "engine/dynamics/domain.h"

namespace mdgpu {

class ExtraForces {
 public:
  ExtraForces(Backend& backend, Domain& domain, const System& system, const ForceSettings& settings);

  // Sums the energies too, unless `sums` is null.
  void add(ExternalSums* sums);
  // For a volume move. The field is left out: its energy depends on how far ions have drifted.
  void measure(ExternalSums* sums) { restrain(false, sums); }
  void place_lone_pairs();

  // Of the last forces. It waits for the back end.
  std::vector<RestraintValue> restraint_values() const { return restraint_values_.download(); }
  void restore(const std::vector<RestraintValue>& restraint_values) {
    restraint_values_.upload(restraint_values);
  }

 private:
  struct PointStore {
    Buffer<Member> members;
    Buffer<Vec3<Mean>> sums;
  };

  Points points_of(const PointStore& store) const;
  void locate(PointStore& store);
  void restrain(bool pushes, ExternalSums* sums);
  void run(LonePairs::Task task);

  Backend& backend_;
  Domain& domain_;
  Vec3d field_;
  bool field_is_voltage_;
  Buffer<PositionRestraint> position_restraints_;
  Buffer<Restraint> restraints_;
  Buffer<int> restraint_of_point_;
  Buffer<RestraintValue> restraint_values_;
  PointStore restrained_;
  Buffer<LonePair> lone_pairs_;
  Buffer<Vec3<Force>> lone_pair_forces_;
  PointStore frames_;
};

}  // namespace mdgpu
