// Points that are weighted means of atomic positions, such as centres of mass, and the lone pairs (virtual
// sites that are not on water) that are placed from such points. The atoms may belong to any rank.
#pragma once

#include "engine/dynamics/domain.h"

namespace mdgpu {

class PointStore {
 public:
  PointStore(Backend& backend, Domain& domain, const std::vector<Member>& members)
      : backend_(backend),
        domain_(domain),
        members_(backend, members),
        sums_(backend, members.back().point + 1) {}

  // Returns the points as of the last call to `locate`.
  Points points() const {
    return {domain_.store().atoms(), static_cast<int>(members_.size()), members_.data(), sums_.data()};
  }

  Points locate() {
    sums_.clear();
    backend_.run(SumPoints{points()});
    domain_.sum(sums_);
    return points();
  }

 private:
  Backend& backend_;
  Domain& domain_;
  Buffer<Member> members_;
  Buffer<Vec3<Mean>> sums_;
};

class LonePairStore {
 public:
  LonePairStore(Backend& backend, Domain& domain, const LonePairTables& tables)
      : backend_(backend),
        domain_(domain),
        frames_(backend, domain, tables.members),
        pairs_(backend, tables.pairs) {}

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
    backend_.run(LonePairs{task, frames, static_cast<int>(pairs_.size()), pairs_.data(), forces_.data()});
  }

  Backend& backend_;
  Domain& domain_;
  PointStore frames_;
  Buffer<LonePair> pairs_;
  Buffer<Vec3<Force>> forces_{backend_, pairs_.size()};
};

}  // namespace mdgpu
