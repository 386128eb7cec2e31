// The kinds of trajectory, appending to them, and the checks on a run's further outputs.
#include "io/coordinates/trajectory.h"

#include "io/command/command_line.h"
#include "io/files/netcdf_image.h"
#include "io/mdin/mdin.h"
#include "tests/io/mdin_support.h"

namespace mdgpu::io {
namespace {

constexpr Vector positions[] = {
    {9.191, 10.007, 11.038}, {10.124, 9.892, 11.592}, {10.813, 9.261, 11.034}, {9.97, 9.484, 12.588}, {}};
constexpr Vector velocities[] = {{1, 2, 3}, {}, {}, {}, {}};
constexpr Vector forces[] = {{-1234.567, 123456.7, -0.5}, {}, {}, {}, {}};
constexpr Frame frame{1, positions, velocities, forces, {{24.435, 24.634, 24.739}, {90, 90, 90}}};

struct TrajectoryFile {
  std::string path;
  std::int64_t interval;
  FrameLayout layout;
};

// Of a system of five atoms, in the order coordinates, forces, velocities.
std::vector<TrajectoryFile> plan(const std::string& settings) {
  std::vector<TrajectoryFile> files;
  for (Output& output : plan_files({}, parse(cntrl(settings))).outputs) {
    if (!output.frames) continue;
    output.frames->atom_count = std::min<std::size_t>(output.frames->atom_count, 5);
    files.push_back({output.path, output.interval, *output.frames});
  }
  return files;
}

std::string written(const std::string& path, const FrameLayout& layout, Opening opening = Opening::afresh) {
  TrajectoryWriter(path, layout, "ACE", opening).write_frame(frame);
  return read_file(path);
}

TEST_CASE("ASCII frames have sander's columns, and give up decimals before they overflow") {
  const Scratch scratch;
  const std::string path = scratch.path("frames");
  const std::vector<TrajectoryFile> files = plan("ioutfm=0, ntwx=1, ntwv=2, ntwf=3, ntwprt=4");
  CHECK((files.at(2).path == "mdvel" && files.at(1).interval == 3));
  CHECK(written(path, files[0].layout).substr(81) ==
        "   9.191  10.007  11.038  10.124   9.892  11.592  10.813   9.261  11.034   9.970\n   9.484  12.588\n"
        "  24.435  24.634  24.739\n");
  check_holds(written(path, files[2].layout), "\n   1.000   2.000   3.000");
  check_holds(written(path, files[1].layout), "\n-1234.57123456.7  -0.500");
  CHECK((fits_ascii_frame(positions) && !fits_ascii_frame(forces)));
  TrajectoryWriter writer(path, files[1].layout, "", Opening::afresh);
  const std::vector<Vector> huge(4, {1e7, 0, 0});
  check_holds(error_of([&] { writer.write_frame({.forces = huge}); }), "overflows");
}

TEST_CASE("a NetCDF file holds velocities and forces beside the coordinates, and needs no box") {
  const Scratch scratch;
  const std::vector<TrajectoryFile> files = plan("igb=1, ntwx=1, ntwv=-1, ntwf=-1, ntwprt=1");
  REQUIRE(files.size() == 1);
  const NetcdfImage file("", written(scratch.path("frames"), files[0].layout));
  CHECK((!file.has("cell_lengths") && file.scale_factor("velocities") == 20.455));
  CHECK(file.values("velocities", 3) == std::vector<double>{1, 2, 3});
  CHECK((file.values("coordinates", 3)[0] == 9.191F && file.values("forces", 3)[2] == -0.5));
}

TEST_CASE("appending keeps every whole frame, and refuses a file of another layout") {
  const Scratch scratch;
  const std::string path = scratch.path("frames");
  for (const std::string format : {"ntwx=1, ioutfm=0", "ntwx=1, ioutfm=1"}) {
    const FrameLayout layout = plan(format).at(0).layout;
    TrajectoryWriter writer(path, layout, "ACE", Opening::afresh);
    writer.write_frame(frame);
    const std::string one = read_file(path);
    writer.write_frame(frame);
    writer.close();
    const std::string two = read_file(path), last = two.substr(one.size());
    CHECK(std::ssize(last) == frame_size(layout));
    CHECK(written(scratch.file("frames", ""), layout, Opening::append) == one);
    CHECK(written(scratch.file("frames", one), layout, Opening::append) == two);
    CHECK(written(scratch.file("frames", one + last.substr(0, 30)), layout, Opening::append) == two);
    CHECK(written(scratch.file("frames", one + last), layout, Opening::append).size() ==
          two.size() + last.size());

    scratch.file("frames", two);
    for (const std::string& other :
         {format + ", ntwprt=4", format + ", igb=1", format + (layout.ascii ? ", ioutfm=1" : ", ioutfm=0")}) {
      check_holds(error_of([&] { check_appendable(path, plan(other).at(0).layout); }), "-A cannot add");
      check_holds(error_of([&] { written(path, plan(other).at(0).layout, Opening::append); }),
                  "-A cannot add");
    }
    CHECK(read_file(path) == two);
    for (std::size_t size = 1; size < one.size() && !layout.ascii; ++size) {
      CHECK_FALSE(
          error_of([&] { check_appendable(scratch.file("cut", one.substr(0, size)), layout); }).empty());
    }
  }
}

TEST_CASE("the further outputs are checked before any is opened") {
  const Scratch scratch;
  const auto error_with = [&](const std::string& settings, const std::string& cards = "",
                              bool append = false) {
    JobOptions line;
    line.append = append;
    FileNames& files = line.files;
    for (std::string* name :
         {&files.mdout, &files.restart, &files.mdinfo, &files.velocities, &files.energies}) {
      *name = scratch.path(*name);
    }
    return error_of([&] { check_outputs(files, plan_files(line, parse(cntrl(settings) + cards))); });
  };
  for (const char* name : {"mdvel", "mden", "restrt_20"}) scratch.file(name, "earlier");
  CHECK(error_with("nstlim=50, ntwr=-15").empty());
  CHECK(error_with("ntwv=1", "", true).empty());
  check_holds(error_with("ntwv=1"), "mdvel: exists already");
  check_holds(error_with("ntwe=1", "", true), "is not an mden file");
  check_holds(error_with("nstlim=50, ntwr=-10", "", true), "restrt_20: exists already");
}

}  // namespace
}  // namespace mdgpu::io
