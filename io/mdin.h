// The control file. Fields bear Amber's names; keywords.cpp holds their defaults, ranges and meanings.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "io/error.h"

namespace mdgpu::io {

// Every value has been checked, and every default resolved.
struct Mdin {
  int imin{};
  int irest{};
  int ntx{};  // 1 or 5
  std::int64_t nstlim{};
  double dt{};
  double t{};
  std::int64_t nscm{};

  int ntt{};
  double tempi{};
  double temp0{};
  double tautp{};
  double gamma_ln{};  // 0 unless ntt=3
  int ig{};           // Below 0 leaves the choice of seed to the engine

  int ntb{};
  int ntp{};
  int barostat{};
  int mcbarint{};
  double pres0{};
  double comp{};
  double taup{};

  int ntc{};
  int ntf{};
  double tol{};
  double cut{};

  // An interval of 0 means never; the restart is written at the end all the same.
  std::int64_t ntpr{};
  std::int64_t ntwx{};
  std::int64_t ntwr{};
  std::int64_t ntwf{};
  int iwrap{};
  int ntxo{};
  int ioutfm{};

  // &ewald. The engine chooses a grid size or coefficient that is 0.
  int nfft1{};
  int nfft2{};
  int nfft3{};
  int order{};
  double dsum_tol{};
  double ew_coeff{};
  int vdwmeth{};
  int netfrc{};

  std::string path;
  std::string title;
  std::string text;                               // The whole file, for the echo in mdout.
  std::map<std::string, int, std::less<>> lines;  // Of the keywords that the file sets.

  // `prod.in:7`, or `prod.in` for a keyword left at its default.
  std::string where(std::string_view keyword) const;
};

// Both throw one Error that lists every problem, a line each.
Mdin read_mdin(const std::string& path, Warnings& warnings);
Mdin parse_mdin(std::string_view text, const std::string& path, Warnings& warnings);

}  // namespace mdgpu::io
