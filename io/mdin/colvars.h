// Reads the umbrellas of infe = 1: the &pmd namelist of an mdin, and the &colvar records of the file that it
// names. Also formats the log of their values.
#pragma once

#include "io/mdin/disang.h"

namespace mdgpu::io {

// The settings of &pmd, with sander's defaults.
struct Pmd {
  std::string cv_file = "nfe-pmd-cv";
  std::string output_file = "nfe-pmd.dat";
  std::int64_t output_freq = 50;  // At least 1
};

// Returns nothing if the run has no umbrellas. Throws one Error that lists every problem, a line each.
std::optional<Pmd> parse_pmd(const Mdin& mdin, Warnings& warnings);

// Returns at least one umbrella, each as the &rst record with the same energy: its angles are in degrees, and
// its force constants are half the strengths. Throws as parse_pmd does.
std::vector<NmrRestraint> parse_colvars(std::string_view text, const std::string& path, const Mdin& mdin,
                                        const Topology& topology, Warnings& warnings);

std::string format_pmd_heading(std::span<const NmrRestraint> umbrellas);
// The time is in ps, and the values are in Å or radians.
std::string format_pmd_line(double time, std::span<const double> values);

}  // namespace mdgpu::io
