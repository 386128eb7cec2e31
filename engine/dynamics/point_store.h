// Points that are weighted means of atomic positions, such as centres of mass; lists of single atoms; and the
// lone pairs (virtual sites that are not on water) that are placed from points. The atoms may belong to any
// rank.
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

// Gives every rank the exact positions or velocities of some atoms, whichever ranks own them.
class ChosenAtoms {
 public:
  explicit ChosenAtoms(Domain& domain) : domain_(domain) {}

  // Takes the atoms' input indices.
  void choose(std::span<const int> atoms) {
    count_ = static_cast<int>(atoms.size());
    ids_.upload(mapped(atoms, [](int atom) { return AtomId{atom}; }));
    list_.make_room(count_);
  }

  // The list stays in the back end's memory until the next call.
  const Vec3d* gather(const Vec3d* by_slot) {
    if (count_ == 0) return nullptr;
    domain_.backend().run(GatherVectors{domain_.store().atoms(), count_, ids_.data(), by_slot, list_.data()});
    domain_.sum(list_.data(), list_.data() + count_);
    return list_.data();
  }

  // Waits for the back end.
  std::vector<Vec3d> read(const Vec3d* by_slot) {
    gather(by_slot);
    return list_.download(0, count_);
  }

  void set_velocities(const Vec3d* list) {
    domain_.backend().run(SetVelocities{domain_.store().atoms(), count_, ids_.data(), list});
  }

 private:
  Domain& domain_;
  int count_ = 0;
  Buffer<AtomId> ids_{domain_.backend()};
  Buffer<Vec3d> list_{domain_.backend()};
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
