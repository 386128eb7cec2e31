// Puts the kernels of restraints, fields and lone pairs in order.
#include "engine/dynamics/extra_forces.h"

namespace mdgpu {

ExtraForces::ExtraForces(Backend& backend, Domain& domain, const System& system,
                         const ForceSettings& settings)
    : backend_(backend),
      domain_(domain),
      field_(settings.field),
      field_is_voltage_(settings.field_is_voltage),
      position_restraints_(backend, system.position_restraints),
      restraints_(backend, system.restraints.restraints),
      restraint_of_point_(backend, system.restraints.restraint_of_point),
      restraint_values_(backend, restraints_.size()),
      restrained_{{backend, system.restraints.members},
                  Buffer<Vec3<Mean>>(backend, restraint_of_point_.size())},
      lone_pairs_(backend, system.lone_pairs.pairs),
      lone_pair_forces_(backend, lone_pairs_.size()),
      frames_{{backend, system.lone_pairs.members}, Buffer<Vec3<Mean>>(backend, 3 * lone_pairs_.size())} {}

Points ExtraForces::points_of(const PointStore& store) const {
  return {domain_.store().atoms(), static_cast<int>(store.members.size()), store.members.data(),
          store.sums.data()};
}

void ExtraForces::locate(PointStore& store) {
  store.sums.clear();
  backend_.run(SumPoints{points_of(store)});
  domain_.sum(store.sums);
}

void ExtraForces::restrain(bool pushes, ExternalSums* sums) {
  if (position_restraints_.size() > 0)
    backend_.run(PositionRestraintForces{domain_.store().atoms(),
                                         static_cast<int>(position_restraints_.size()),
                                         position_restraints_.data(), pushes, sums});
  if (restraints_.size() == 0) return;
  locate(restrained_);
  backend_.run(RestraintForces{points_of(restrained_), restraints_.data(), restraint_of_point_.data(),
                               restraint_values_.data(), pushes, sums});
}

void ExtraForces::run(LonePairs::Task task) {
  backend_.run(LonePairs{task, points_of(frames_), static_cast<int>(lone_pairs_.size()), lone_pairs_.data(),
                         lone_pair_forces_.data()});
}

// The frames are still those of the last placing: a barostat since then has only shifted them.
void ExtraForces::add(ExternalSums* sums) {
  restrain(true, sums);
  if (norm2(field_) > 0) backend_.run(FieldForces{domain_.store().atoms(), field_, field_is_voltage_, sums});
  if (lone_pairs_.size() == 0) return;
  run(LonePairs::Task::take_forces);
  domain_.sum(lone_pair_forces_);
  run(LonePairs::Task::pass_forces_on);
}

void ExtraForces::place_lone_pairs() {
  if (lone_pairs_.size() == 0) return;
  locate(frames_);
  run(LonePairs::Task::place);
}

}  // namespace mdgpu
