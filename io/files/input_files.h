// Reads a job's input files, with limits on their size that are far above any real use.
#pragma once

#include "io/files/files.h"

namespace mdgpu::io {

inline constexpr SizeLimit largest_mdin{16 << 20, "an mdin; check -i"};
inline constexpr SizeLimit largest_groupfile{16 << 20, "a groupfile; check -groupfile"};
inline constexpr SizeLimit largest_disang{256 << 20, "a list of restraints; check DISANG"};
inline constexpr SizeLimit largest_cv_file{256 << 20, "a list of umbrellas; check cv_file"};
inline constexpr SizeLimit largest_cpin{64 << 20, "a list of titrating residues; check -cpin"};
inline constexpr SizeLimit largest_topology{std::size_t{32} << 30, "a topology; check -p"};

// The largest restart is the checkpoint of a minimisation, at some 500 bytes an atom.
inline SizeLimit largest_restart(std::size_t atom_count) {
  return {(64 << 20) + 1024 * atom_count, "a restart of this topology; give one frame of this system"};
}

// Returns a NetCDF file unchanged. Text is converted from UTF-16 to UTF-8 if need be, and loses a leading
// byte-order mark; if all its lines end in a bare carriage return, these become line feeds. Throws Error,
// also for a compressed file.
std::string read_input(const std::string& path, const SizeLimit& limit);

}  // namespace mdgpu::io
