// Points that are weighted means of atomic positions, such as centres of mass, and the lone pairs (virtual
// sites that are not on water) that are placed from such points. The atoms may belong to any rank.
#pragma once

#include "engine/dynamics/domain.h"

namespace mdgpu {

class PointStore {
 public:
  // There must be at least one member.
  PointStore(Domain& domain, const std::vector<Member>& members)
      : domain_(domain),
        members_(domain.backend(), members),
        sums_(domain.backend(), members.back().point + 1) {}

  // Returns the points as of the last call to `locate`.
  Points points() const {
    return {domain_.store().atoms(), static_cast<int>(members_.size()), members_.data(), sums_.data()};
  }

  Points locate() {
    sums_.clear();
    domain_.backend().run(SumPoints{points()});
    domain_.sum(sums_);
    return points();
  }

 private:
  Domain& domain_;
  Buffer<Member> members_;
  Buffer<Vec3<Mean>> sums_;
};

class LonePairStore {
 public:
  LonePairStore(Domain& domain, const LonePairTables& tables)
      : domain_(domain), frames_(domain, tables.members), pairs_(domain.backend(), tables.pairs) {}

  void place() { run(LonePairs::Task::place, frames_.locate()); }

  // Moves the lone pairs' forces onto the atoms that define them. The points from the last call to `place`
  // still serve, since at most a barostat has shifted the molecules since then.
  void pass_forces_on() {
    run(LonePairs::Task::take_forces, frames_.points());
    domain_.sum(forces_);
    run(LonePairs::Task::pass_forces_on, frames_.points());
  }

 private:
  void run(LonePairs::Task task, const Points& frames) {
    domain_.backend().run(
        LonePairs{task, frames, static_cast<int>(pairs_.size()), pairs_.data(), forces_.data()});
  }

  Domain& domain_;
  PointStore frames_;
  Buffer<LonePair> pairs_;
  Buffer<Vec3<Force>> forces_{domain_.backend(), pairs_.size()};
};

}  // namespace mdgpu
