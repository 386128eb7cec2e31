// The comparisons that several files of tests make.
#pragma once

#include "tests/catch.h"
#include "tests/engine/samples.h"

#define CHECK_NEAR(found, expected, tolerance) CHECK((found) == Approx(expected).epsilon(0).margin(tolerance))

namespace mdgpu::test {

// Defined in force_test.cpp. Holds each energy, the forces and the virial to the reference.
void check_against_reference(Sample sample);
Sample strained_mixture(const io::Vector& angles, unsigned seed);

// Defined in pair_list_test.cpp. Fails if the run misses or doubles a single pair.
void check_all_pairs(const Sample& sample, Run& run);
Sample charged_gas(const io::Box& box, double cutoff, int atoms, unsigned seed,
                   const Vec3d& share = {1, 1, 1});
io::Box random_box(const Vec3d& widths, unsigned seed);

// Defined in protocol_test.cpp. To be minimised: two of its waters are this far apart.
Sample tangled_mixture(double gap, bool constrained);

// Defined in invariance_test.cpp.
Sample swelling_mixture();
Sample hot_mixture(int copies, const io::Vector& angles, Barostat barostat);
void check_same_bits(const State& found, const State& expected);

// Defined in force_field_test.cpp. The second gives both samples some atoms of no charge, and `edited` other
// charges, which it returns.
Sample solvated_chain();
std::vector<AtomCharge> change_charges(Sample& sample, Sample& edited);

// Defined in fft_test.cpp, for the CPU only.
void check_convolutions();

// Defined in solvent_test.cpp. `everything` adds salt, both cutoffs, other dielectrics and the surface.
void check_solvent_against_reference(int model, bool everything, int atoms);

}  // namespace mdgpu::test
