// Uploads bonded terms and exclusions, and finds those of a domain.
#include "engine/dynamics/term_store.h"

#include <algorithm>

namespace mdgpu {

void TermStore::for_each_kind(const auto& use) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    (use(std::get<kIndex>(kinds_), std::get<kIndex>(system_.bonded.lists), static_cast<int>(kIndex)), ...);
  }
  (std::make_index_sequence<kKinds>{});
}

TermStore::TermStore(Backend& backend, const System& system, bool is_domain)
    : backend_(backend),
      system_(system),
      is_domain_(is_domain),
      kinds_(std::apply(
          [&]<class... Terms>(const std::vector<Terms>&...) {
            return std::tuple{Kind<Terms>{Buffer<Terms>(backend), 0, CountStore(backend, is_domain)}...};
          },
          system.bonded.lists)) {
  const int atoms = system.atom_count();
  if (is_domain) {
    for_each_kind([&](auto& kind, const auto& terms, int /*number*/) {
      kind.terms.reserve(std::min(terms.size(), kSpareItems));
    });
    terms_of_ = Lists::from(atoms, [&](const Lists::Add& add) {
      for_each_kind([&](auto& /*kind*/, const auto& terms, int number) {
        for (int k = 0; k < std::ssize(terms); ++k) add(index_of(terms[k].atom[0]), k * kKinds + number);
      });
    });
    has_terms_.resize(atoms);
    has_exclusions_.resize(atoms);
    counts_.reserve(kKinds + 1);
    partners_.reserve(kSpareItems);
    new_exclusions_.reserve(kSpareItems);
    exclusions_of_.reserve(atoms);
    foreign_.reserve(atoms);
    is_listed_.reserve(atoms);
    return;
  }
  for_each_kind([](auto& kind, const auto& terms, int /*number*/) {
    kind.terms.upload(terms);
    kind.held = static_cast<int>(terms.size());
  });
  if (!system.is_periodic()) return;
  const Lists& exclusions = system.connectivity.exclusions;
  std::vector<Range> ranges(atoms);
  for (int atom = 0; atom < atoms; ++atom)
    ranges[atom] = {exclusions.firsts()[atom], exclusions.firsts()[atom + 1]};
  exclusions_of_.upload(ranges);
  partners_.upload(mapped(exclusions.values(), [](int id) { return AtomId{id}; }));
}

BondedSpans TermStore::held() const {
  return std::apply(
      [](const auto&... kinds) {
        return BondedSpans{{kinds.terms.data(), Count(kinds.held), nullptr}...};
      },
      kinds_);
}

// Each kind's list of chosen terms has room for all that its buffer can hold, and so seldom moves.
BondedSpans TermStore::own() const {
  if (!is_domain_) return held();
  const int* chosen = chosen_.data();
  const auto next = [&]<class Term>(const Kind<Term>& kind) {
    return TermSpan<Term>{kind.terms.data(), kind.own.count(),
                          std::exchange(chosen, chosen + kind.terms.size())};
  };
  return std::apply([&](const auto&... kinds) { return BondedSpans{next(kinds)...}; }, kinds_);
}

void TermStore::add(std::span<const int> atoms) {
  std::vector<int> added;
  for (const int atom : atoms) {
    if (has_terms_[atom]) continue;
    has_terms_[atom] = true;
    added.push_back(atom);
  }
  std::ranges::sort(added);  // so that successive terms share their atoms
  atoms_held_ += static_cast<int>(added.size());
  add_terms(added);
  add_exclusions(added);
}

void TermStore::add_terms(std::span<const int> atoms) {
  std::vector<int> indices[kKinds];
  for (const int atom : atoms)
    for (const int term : terms_of_[atom]) indices[term % kKinds].push_back(term / kKinds);
  for_each_kind([&](auto& kind, const auto& terms, int number) {
    kind.terms.upload(mapped(indices[number], [&](int index) { return terms[index]; }), kind.held);
    kind.held += static_cast<int>(indices[number].size());
  });
}

// The search also reads the exclusions of halo atoms, but these matter only if they name an owned atom. So an
// atom brings along the lists of its partners.
void TermStore::add_exclusions(std::span<const int> atoms) {
  const Lists& exclusions = system_.connectivity.exclusions;
  std::vector<AtomId> partners;
  const auto add_list = [&](int atom) {
    if (has_exclusions_[atom]) return;
    has_exclusions_[atom] = true;
    const int first = partners_held_ + static_cast<int>(partners.size());
    for (const int partner : exclusions[atom]) partners.push_back(AtomId{partner});
    unindexed_.push_back({atom, {first, first + static_cast<int>(exclusions[atom].size())}});
  };
  for (const int atom : atoms) {
    add_list(atom);
    for (const int partner : exclusions[atom]) add_list(partner);
  }
  partners_.upload(partners, partners_held_);
  partners_held_ += static_cast<int>(partners.size());
}

void TermStore::clear() {
  for_each_kind([](auto& kind, const auto& /*terms*/, int /*number*/) { kind.held = 0; });
  has_terms_.assign(has_terms_.size(), false);
  has_exclusions_.assign(has_exclusions_.size(), false);
  atoms_held_ = partners_held_ = 0;
  exclusions_of_.clear();
  unindexed_.clear();
}

std::vector<int> TermStore::choose_own(const Atoms& atoms, const Work& meanwhile) {
  const std::vector<NewExclusions> added = std::exchange(unindexed_, {});
  new_exclusions_.upload(added);
  ChooseTerms choose{held(),
                     atoms,
                     counts_.data(),
                     nullptr,
                     {},
                     foreign_.data(),
                     is_listed_.data(),
                     static_cast<int>(added.size()),
                     new_exclusions_.data(),
                     exclusions_of_.data()};
  int room = 0;
  for_each_kind([&](auto& kind, const auto& /*terms*/, int number) {
    choose.first_of_kind[number] = std::exchange(room, room + static_cast<int>(kind.terms.size()));
  });
  chosen_.reserve(room);
  choose.chosen = chosen_.data();
  backend_.run(choose);
  meanwhile();

  // Guessing the number of foreign atoms saves a second wait.
  std::vector<int> foreign(std::min<size_t>(2 * last_foreign_ + 256, foreign_.size()));
  backend_.queue_download(foreign.data(), foreign_.data(), std::span(foreign).size_bytes());
  const std::vector<int> counts = counts_.download();
  counts_.clear();
  is_listed_.clear();
  for_each_kind([&](auto& kind, const auto& /*terms*/, int number) { kind.own.set(counts[number]); });
  last_foreign_ = counts[kKinds];
  if (last_foreign_ > std::ssize(foreign)) return foreign_.download(0, last_foreign_);
  foreign.resize(last_foreign_);
  return foreign;
}

}  // namespace mdgpu
