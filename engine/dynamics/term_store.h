// The bonded terms and the exclusions, in a back end's memory.
//
// A whole system has them all. A domain has only those of the atoms that its rank owns, or has owned lately.
// It takes them from the System when an atom first arrives.
#pragma once

#include "engine/dynamics/atom_store.h"

namespace mdgpu {

class TermStore {
 public:
  // The system must outlive the store.
  TermStore(Backend& backend, const System& system, bool is_domain);

  BondedSpans held() const;
  // The terms to evaluate: all, or in a domain those that `choose_own` found.
  BondedSpans own() const;
  Exclusions exclusions() const { return {exclusions_of_.data(), partners_.data()}; }

  // The remaining functions are for a domain. `add` skips the atoms that it already has, and takes effect in
  // `choose_own`.
  void add(std::span<const int> atoms);
  void clear();
  int atoms_held() const { return atoms_held_; }
  // Finds the terms whose first atom is owned. Waits, and returns the other ranks' atoms that they need. The
  // wait also serves the work that `meanwhile` queues.
  std::vector<int> choose_own(const Atoms& atoms, const Work& meanwhile);

 private:
  static constexpr int kKinds = BondedSpans::kKinds;

  template <class Term>
  struct Kind {
    Buffer<Term> terms;
    int held;
    CountStore own;
  };
  template <class... Terms>
  using Kinds = std::tuple<Kind<Terms>...>;

  // Calls use(kind, the system's terms of that kind, its number) for each kind of term.
  void for_each_kind(const auto& use);
  void add_terms(std::span<const int> atoms);
  void add_exclusions(std::span<const int> atoms);

  Backend& backend_;
  const System& system_;
  bool is_domain_;
  BondedSpans::As<Kinds> kinds_;
  Buffer<Range> exclusions_of_{backend_};
  Buffer<AtomId> partners_{backend_};

  Lists terms_of_;  // for each first atom: the index of a term × kKinds + the number of its kind
  std::vector<bool> has_terms_, has_exclusions_;
  int atoms_held_ = 0, partners_held_ = 0, last_foreign_ = 0;
  std::vector<NewExclusions> unindexed_;
  Buffer<NewExclusions> new_exclusions_{backend_};
  Buffer<int> counts_{backend_}, chosen_{backend_}, foreign_{backend_}, is_listed_{backend_};
};

}  // namespace mdgpu
