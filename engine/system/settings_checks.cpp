// The checks of an mdin that io cannot make from that file alone, and warnings of likely mistakes.
#include "engine/system/settings.h"

#include <algorithm>

#include "io/common/text.h"

namespace mdgpu {
namespace {

void check_box(const io::Mdin& mdin, const io::FileNames& files, const io::Box& box, int kind_of_box) {
  const std::string& path = files.coordinates;
  const bool is_rectangular = std::ranges::all_of(box.angles, [](double a) { return fabs(a - 90) <= 1e-4; });
  if (is_rectangular && kind_of_box > 1)
    throw io::Error(
        path,
        "has a box with right angles, but {} is for {} (IFBOX = {}); restore the angles, or if the "
        "box is meant to be rectangular, give the topology that box with cpptraj's parmbox",
        files.topology, kind_of_box == 2 ? "a truncated octahedron" : "a triclinic cell", kind_of_box);
  if (const double edge = std::ranges::max(box.lengths); edge >= kLongestCellEdge)
    throw io::Error(path, "a box edge of {} Å is past the limit of {} Å; use a smaller box", edge,
                    kLongestCellEdge);
  if (const double width = smallest(to_cell(box).widths()); !(2 * mdin.cut < width))
    throw io::Error(mdin.where("cut"),
                    "cut = {} is not under half the box width ({:.3f} Å); lower cut or enlarge the box",
                    mdin.cut, width / 2);
  if (mdin.ntp > 1 && !is_rectangular)
    throw io::Error(mdin.where("ntp"),
                    "ntp = {} needs a rectangular box, as in Amber, and that of {} is not; set ntp = 1",
                    mdin.ntp, path);
}

}  // namespace

void check_mdin(const io::Mdin& mdin, io::Warnings& warnings) {
  if (mdin.ntave > 0 && mdin.ntave <= mdin.total_steps() && !mdin.is_boosted())
    warnings.push_back(mdin.where("ntave") +
                       ": running averages need the energies of every step, which slows the run; leave ntave "
                       "out unless you read them");
  if (mdin.barostat == 2 && mdin.ntp > 1 && mdin.fswitch <= 0)
    warnings.push_back(mdin.where("barostat") +
                       ": with a plain Lennard-Jones cutoff, Monte Carlo moves along single axes compress "
                       "membranes; for a bilayer, use barostat = 1");
  if (mdin.cut < 3)
    warnings.push_back(mdin.where("cut") +
                       ": the cutoff is shorter than an atom is wide; it is in Å, not nm");
}

void check_start(const io::Mdin& mdin, const io::FileNames& files, const io::Restart& restart,
                 const io::Topology& topology) {
  const std::string& path = files.coordinates;
  const int atom_count = topology.atom_count();
  if (std::ssize(restart.positions) != atom_count)
    throw io::Error(path,
                    "holds {}, but {} has NATOM = {}; give the coordinates that belong to this topology",
                    io::counted(restart.positions.size(), "atom"), files.topology, atom_count);
  if (mdin.ntb > 0 && !restart.box)
    throw io::Error(path, "has no box, which ntb = {} needs; give the coordinates of a solvated system",
                    mdin.ntb);
  if (mdin.ntx == 5 && restart.velocities.empty())
    throw io::Error(path,
                    "has no velocities, which ntx = 5 at {} asks for; set irest=0 and ntx=1 to start afresh",
                    mdin.where("ntx"));
  if (mdin.ntb > 0) check_box(mdin, files, restart.box.value(), topology.ifbox);
  if (topology.has_cap && mdin.ivcap != 2)
    throw io::Error(files.topology,
                    "has a solvent cap (IFCAP), which is not built yet; set ivcap = 2 to run without it");
  if (mdin.lj1264 == 1 && topology.lj_c.empty())
    throw io::Error(mdin.where("lj1264"),
                    "lj1264 = 1, but {} has no LENNARD_JONES_CCOEF; add it with ParmEd's add12_6_4",
                    files.topology);
  if (mdin.lj1264 != 0 && !topology.lj_c.empty() && (mdin.fswitch > 0 || mdin.ntb == 0))
    throw io::Error(
        files.topology,
        "has the 12-6-4 potential, which cannot be combined with {}; set lj1264 = 0 to leave it out",
        mdin.ntb == 0 ? "ntb = 0" : "fswitch");
  for (int atom = 0; atom < atom_count; ++atom)
    if (const Vec3d x = to_vec3(restart.positions[atom]);
        std::max(largest(x), -smallest(x)) >= kLargestCoordinate)
      throw io::Error(
          path, "atom {} lies over {} Å from the origin, as after a blow-up; start from an earlier restart",
          atom + 1, kLargestCoordinate);
}

}  // namespace mdgpu
