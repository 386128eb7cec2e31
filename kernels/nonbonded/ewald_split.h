// How the Ewald sum splits 1/r into a smooth part, which PME sums, and a rest, which ends at a cutoff.
//
// Amber's smooth part is erf(βr)/r. The prolate split has (1/r) ∫ ψ(t) dt instead, from 0 to r/cutoff, where
// ψ is the prolate spheroidal wave function of order zero, scaled so that its integral to 1 is 1. No function
// of that range has a narrower spectrum, so its cutoff can be shorter on the same grid (Liang, Lu, Barnett,
// Greengard and Jiang, arXiv:2505.09727, 2025).
#pragma once

#include <vector>

namespace mdgpu {

class EwaldSplit {
 public:
  // Takes Amber's cutoff and β. The prolate split gets the parameters that make it as accurate as Amber's, at
  // a grid spacing of 1 Å.
  EwaldSplit(double cutoff, double beta, bool is_prolate);

  bool is_prolate() const { return !series_.empty(); }
  double cutoff() const { return cutoff_; }  // Å; of the Coulomb pairs
  // In 1/Å. For the prolate split, that of the Gaussian which has the same spectrum near m = 0.
  double beta() const { return beta_; }
  // The longest wave vector that PME must keep, |m| in 1/Å. It belongs to the shortest wavelength.
  double longest_wave() const { return longest_wave_; }

  // The smooth part, and its derivative over r.
  double smooth(double r) const;
  double smooth_slope(double r) const;
  // The factor that replaces exp(-π²m²/β²) in the prolate split. It falls to 0 at longest_wave().
  double prolate_spectrum(double m2) const;

 private:
  double cutoff_, beta_, longest_wave_;
  double bandwidth_ = 0;        // c
  std::vector<double> series_;  // ψ(t), in powers of t²
};

}  // namespace mdgpu
