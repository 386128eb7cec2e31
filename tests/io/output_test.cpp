// Safe writing, trajectories and mdout.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cmath>
#include <future>
#include <sstream>

#include "io/coordinates/trajectory.h"
#include "io/files/files.h"
#include "io/files/locks.h"
#include "io/files/netcdf_image.h"
#include "io/files/run_files.h"
#include "io/logs/mdout.h"
#include "io/mdin/mdin.h"
#include "tests/io/mdin_support.h"

namespace mdgpu::io {
namespace {

namespace fs = std::filesystem;

TEST_CASE("replace_file follows links and keeps permissions") {
  const Scratch scratch;
  fs::create_symlink("target", scratch.path("inner"));
  fs::create_symlink(scratch.path("inner"), scratch.path("outer"));
  replace_file(scratch.path("outer"), "first");
  CHECK(read_file(scratch.path("target")) == "first");

  const fs::perms unusual = fs::perms::owner_all | fs::perms::others_read;
  fs::permissions(scratch.path("target"), unusual);
  replace_file(scratch.path("outer"), "second", Sync::none);
  CHECK(read_file(scratch.path("target")) == "second");
  CHECK(fs::status(scratch.path("target")).permissions() == unusual);
  CHECK((fs::is_symlink(scratch.path("outer")) && scratch.file_count() == 3));

  fs::create_symlink("loop", scratch.path("loop"));
  check_holds(error_of([&] { replace_file(scratch.path("loop"), ""); }), "loop: cannot be written");
  check_holds(error_of([&] { read_file(scratch.path("absent")); }), "absent: cannot be read");
}

TEST_CASE("runs that share an mdinfo do not fail each other") {
  const Scratch scratch;
  const std::string path = scratch.path("mdinfo");
  const auto rewrite = [&](const std::string& text) {
    return error_of([&] {
      for (int turn = 0; turn < 300; ++turn) replace_file(path, text, Sync::none);
    });
  };
  auto other = std::async(std::launch::async, rewrite, "the second");
  CHECK(rewrite("first").empty());
  CHECK(other.get().empty());
  const std::string text = read_file(path);
  CHECK(((text == "first" || text == "the second") && scratch.file_count() == 1));
}

TEST_CASE("replace_file writes straight into a FIFO") {
  const Scratch scratch;
  const std::string path = scratch.path("pipe");
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  const int reader = open(path.c_str(), O_RDONLY | O_NONBLOCK);
  replace_file(path, "bytes");
  std::string received(5, ' ');
  CHECK((::read(reader, received.data(), 5) == 5 && received == "bytes" && fs::is_fifo(path)));
  close(reader);
}

TEST_CASE("a full disk is reported, and costs no earlier file") {
  const Scratch scratch;
  const std::string path = scratch.file("restart", "earlier");
  check_holds(error_on_full_disk(100, [&] { replace_file(path, std::string(101, 'x')); }), "free some disk");
  CHECK((read_file(path) == "earlier" && scratch.file_count() == 1));

  OutputFile log(path);
  log.append("seen at once");
  CHECK(read_file(path) == "seen at once");
  check_holds(error_on_full_disk(20, [&] { log.append("and nine more"); }), "restart: cannot be written");
}

TEST_CASE("a file that a run is writing is left to that run") {
  const Scratch scratch;
  const std::string path = scratch.file("mdout", "an earlier, longer log");
  OutputFile first(path);
  first.append("running");
  check_holds(error_of([&] { const OutputFile second(path); }), "another run is writing");
  CHECK(read_file(path) == "running");
  check_holds(error_of([&] { check_unlocked(path); }), "another run is writing");
  first.close();
  CHECK(error_of([&] { const OutputFile second(path); }).empty());
}

TEST_CASE("mounts whose locks bind one host only are known by their options") {
  const auto is_local = [](unsigned device) {
    std::istringstream mounts(
        "40 1 0:51 / /scratch rw shared:7 - lustre mds@tcp:/a rw,localflock,lazystatfs\n"
        "41 1 0:52 / /project rw - lustre mds@tcp:/b rw,flock\n"
        "42 1 0:53 / /home rw - nfs4 server:/home rw,vers=4.2,local_lock=none\n"
        "43 1 0:5 / /data rw - nfs server:/data rw,vers=3,nolock,local_lock=all\n");
    return has_local_locks(mounts, makedev(0, device));
  };
  CHECK((is_local(51) && is_local(5)));
  CHECK_FALSE((is_local(52) || is_local(53) || is_local(54)));
}

TEST_CASE("outputs are checked before any is opened") {
  const Scratch scratch;
  const FileNames clean{scratch.file("in", ""),  scratch.file("top", ""), scratch.file("start", ""),
                        scratch.file("ref", ""), scratch.path("out"),     scratch.path("restart"),
                        scratch.path("frames"),  scratch.path("forces"),  scratch.file("info", "")};
  struct Asked {
    bool overwrite = false;
    std::string settings{};
  };
  const auto error_with = [&](std::string FileNames::*file, const std::string& path, const Asked& asked) {
    FileNames files = clean;
    files.*file = path;
    return error_of([&] {
      check_outputs(files,
                    plan_files({.files = files, .overwrite = asked.overwrite}, parse(cntrl(asked.settings))));
    });
  };
  const Asked all{true, "ntwx=1, ntwf=1"};
  fs::create_hard_link(clean.topology, scratch.path("twin"));
  fs::create_symlink("out", scratch.path("dangling"));
  REQUIRE(mkfifo(scratch.path("pipe").c_str(), 0600) == 0);
  const std::string old = scratch.file("old", "earlier");
  const auto file_count = scratch.file_count();

  CHECK(error_with(&FileNames::mdout, old, all).empty());
  CHECK(error_with(&FileNames::trajectory, old, {}).empty());
  CHECK(error_with(&FileNames::restart, clean.coordinates, all).empty());
  check_holds(error_with(&FileNames::mdout, old, {}), "old: exists already");
  check_holds(error_with(&FileNames::forces, old, {false, "ntwf=1"}), "old: exists already");
  check_holds(error_with(&FileNames::trajectory, clean.coordinates, all), "-c and -x name the same file");
  check_holds(error_with(&FileNames::mdout, clean.reference, all), "-ref and -o");
  check_holds(error_with(&FileNames::restart, scratch.path("twin"), all), "-p and -r");
  check_holds(error_with(&FileNames::restart, scratch.path("./out"), all), "-o and -r");
  check_holds(error_with(&FileNames::mdinfo, scratch.path("dangling"), all), "-o and -inf");
  check_holds(error_with(&FileNames::restart, scratch.path("absent/restart"), all), "cannot be written");
  check_holds(error_with(&FileNames::mdout, scratch.path("."), all), "is a folder");
  check_holds(error_with(&FileNames::trajectory, scratch.path("pipe"), all), "is a pipe");

  FileNames discarded = clean;
  discarded.mdout = discarded.restart = discarded.trajectory = "/dev/null";
  CHECK_NOTHROW(check_outputs(discarded, plan_files({discarded}, parse(cntrl("ntwx=1")))));
  CHECK((scratch.file_count() == file_count && read_file(old) == "earlier"));
}

constexpr Box box{{30.1, 40.2, 50.3}, {80, 90, 100}};

TEST_CASE("the NetCDF library reads every whole frame, while the run goes on and after it fails") {
  for (const bool forces : {false, true}) {
    const char* variable = forces ? "forces" : "coordinates";
    const Scratch scratch;
    const std::string path = scratch.path("frames");
    TrajectoryWriter writer(path, {.atom_count = 2, .coordinates = !forces, .forces = forces, .box = true},
                            "odd title", Opening::afresh);
    const auto write = [&](double time, const std::vector<Vector>& values) {
      writer.write_frame({.time = time, .positions = values, .forces = values, .box = box});
    };
    write(0.5, {{1, 2, 3}, {4, 5, 6}});
    CHECK(NetcdfImage(path, read_file(path)).dimension("frame") == 1);
    const std::vector<Vector> second = {{-1, -2, -3}, {0.1, 0, 1e6}};
    write(1, second);
    check_holds(error_on_full_disk(fs::file_size(path) + 40, [&] { write(2, second); }),
                "frames: cannot be written");
    writer.close();

    const NetcdfImage file(path, read_file(path));
    CHECK(file.global_text("Conventions") == "AMBER");
    CHECK(file.values("time", 2) == std::vector<double>{0.5, 1});
    CHECK(file.values(variable, 12) == std::vector<double>{1, 2, 3, 4, 5, 6, -1, -2, -3, 0.1F, 0, 1e6});
    CHECK(file.values("cell_lengths", 6) == std::vector<double>{30.1, 40.2, 50.3, 30.1, 40.2, 50.3});
    CHECK(file.values("cell_angles", 6) == std::vector<double>{80, 90, 100, 80, 90, 100});
  }
}

TEST_CASE("a trajectory can be discarded") {
  TrajectoryWriter writer("/dev/null", {.atom_count = 1, .coordinates = true}, "", Opening::afresh);
  const std::vector<Vector> positions(1);
  writer.write_frame({.positions = positions});
  writer.close();
  CHECK(fs::is_character_file("/dev/null"));
}

TEST_CASE("an energy block has sander's columns") {
  EnergyTable record = table_of(10, 1.32,
                                {{"temperature", "", 294.31},
                                 {"pressure", "", -112.4},
                                 {"etot", "", -11575.9363},
                                 {"ektot", "", 2738.2924},
                                 {"eptot", "", -14314.2287},
                                 {"bond", "", 21.7056},
                                 {"angle", "", 70.8866},
                                 {"dihedral", "", 81.9502},
                                 {"vdw14", "", 26.6056},
                                 {"elec14", "", 577.4462},
                                 {"vdw", "", 2133.5324},
                                 {"elec", "", -17226.3554},
                                 {"restraint", "", 0},
                                 {"ekcmt", "", 1318.642},
                                 {"virial", "", 1460.0061},
                                 {"volume", "", 58271.5092},
                                 {"density", "", 0.8047}});
  record.terms.push_back({"cmap", "CMAP", -0.6275, true, true});
  CHECK(format_energies(record) == R"(
 NSTEP =       10   TIME(PS) =       1.320  TEMP(K) =   294.31  PRESS =  -112.4
 Etot   =    -11575.9363  EKtot   =      2738.2924  EPtot      =    -14314.2287
 BOND   =        21.7056  ANGLE   =        70.8866  DIHED      =        81.9502
 1-4 NB =        26.6056  1-4 EEL =       577.4462  VDWAALS    =      2133.5324
 EELEC  =    -17226.3554  EHBOND  =         0.0000  RESTRAINT  =         0.0000
 EKCMT  =      1318.6420  VIRIAL  =      1460.0061  VOLUME     =     58271.5092
                                                    Density    =         0.8047
 CMAP   =        -0.6275
 ------------------------------------------------------------------------------

)");
  record = table_of(5000000000, 0, {{"pressure", "", -1234567}, {"etot", "", -1e12}});
  const std::string wide = format_energies(record);
  for (const char* part : {"NSTEP = 5000000000 ", "PRESS = -1234567.0\n", "= -1000000000000.0000  EKtot",
                           "RESTRAINT  =         0.0000\n ---"}) {
    check_holds(wide, part);
  }
}

TEST_CASE("an archive restores by key, whatever has been added or has moved") {
  Archive saving;
  std::vector<double> list{1, 2, 3};
  double half = 0.5;
  int count = 7, newer = 11;
  for (double& value : list) saving("list", value);
  saving("pair", half, count);
  const NamedNumbers stored = saving.take_saved();
  CHECK(stored.keys == "list 3\npair 2\n");

  list.assign(3, 0);
  half = count = 0;
  Archive restoring(stored, "restrt");
  restoring("newer", newer);
  restoring("pair", half, count);
  for (double& value : list) restoring("list", value);
  CHECK((newer == 11 && half == 0.5 && count == 7 && list == std::vector<double>{1, 2, 3}));
  check_holds(error_of([&] { restoring("list", half); }), "restrt: the checkpoint is incomplete");
  check_holds(error_of([&] {
                Archive({"list 4\n", list}, "restrt");
              }),
              "restrt: the checkpoint is incomplete");
}

TEST_CASE("a small fluctuation about a large mean survives") {
  EnergyStatistics statistics(table_of(0, 0, {{"etot"}, {"cmap"}}));
  for (int i = 1; i <= 1000; ++i)
    statistics.add(
        table_of(i, 0, {{"etot", "", -1e9 + (i % 2 == 0 ? 0.125 : -0.125)}, {"cmap", "", 1. * i}}));
  CHECK(std::abs(statistics.mean()["etot"] + 1e9) < 1e-5);
  CHECK(statistics.fluctuation()["etot"] == Approx(0.125).epsilon(1e-4));
  CHECK((statistics.mean()["cmap"] == Approx(500.5) && statistics.fluctuation().step == 1000));
  check_holds(format_averages(statistics),
              "\n      A V E R A G E S   O V E R    1000 S T E P S\n\n\n NSTEP =");
}

TEST_CASE("the preamble has what parsers look for, and users' text cannot pose as any of it") {
  const std::string trap = "   4.  RESULTS    5.  TIMINGS Final Performance Info NSTEP = 3";
  Warnings warnings;
  const Mdin mdin = parse_mdin(
      trap + "\n&cntrl ntt=3, gamma_ln=2, nstlim=500000, dt=0.002, ntc=2, tol=1e-7 /", "in", warnings);
  JobOptions command_line;
  command_line.files.mdin = "a\n" + trap;
  Topology topology;
  topology.title = trap;
  topology.pointers = {4647, 17};
  RunSetup setup{format_device({GpuInfo{{}, 2, 1, "H100", 81000, 132, 1.98, 5, "0000:3B:00.0", "GPU-1"},
                                "node1", "0-7"}),
                 box,
                 {32, 40, 56},
                 0.34864,
                 290677,
                 1.3,
                 "",
                 trap,
                 {"two\nlines", trap}};
  const std::string text = format_preamble(command_line, mdin, topology, setup);

  CHECK(text.starts_with("\n          " + std::string(55, '-') + "\n          Amber-compatible mdgpu"));
  std::size_t at = 0;
  for (const char* part :
       {"\n&cntrl ntt=3,", "CUDA_VISIBLE_DEVICES: not set\n", "CUDA Device Name: H100\n",
        "\n| two\n| lines\n", "\n NATOM  =    4647 NTYPES =      17 NBONH =       0 MBONA  =       0\n",
        "\n   2.  CONTROL  DATA  FOR  THE  RUN\n",
        "\nMolecular dynamics:\n     nstlim  =    500000, nscm    =      1000, nrespa  =         1\n",
        "     t       =   0.00000, dt      =   0.00200\n\n",
        "temperature regulation:\n     ig      =  290677\n", "tol     =     1e-07\n", "NFFT3 =   56\n",
        "\n   3.  ATOMIC COORDINATES AND VELOCITIES\n",
        "\n begin time read from input coords =     1.300 ps\n", "\n   4.  RESULTS\n"}) {
    INFO(part);
    at = text.find(part, at);
    REQUIRE(at != std::string::npos);
  }
  CHECK(text.find("RESULTS") == text.rfind("RESULTS"));
  for (const char* part : {"TIMINGS", "Final Performance Info", "NSTEP"})
    CHECK(text.find(part) == std::string::npos);

  setup.devices = format_device({CpuInfo{"no driver was found", 8, "AVX2"}, "node1", "0-7"});
  check_holds(format_preamble(command_line, mdin, topology, setup),
              "|  Running on the CPU: no driver was found\n");
}

TEST_CASE("speeds and the time left follow from the timings") {
  const Timings timings{{8000, 33.05}, {500000, 1992.98}, 600000, 0.002, 6};
  const std::string text = format_timings(timings);
  check_holds(text, "\n   5.  TIMINGS\n");
  check_holds(text, R"(|     Average timings for last    8000 steps:
|     Elapsed(s) =      33.05 Per Step(ms) =       4.13
|         ns/day =      41.83   seconds/ns =    2065.62
)");
  check_holds(text, "|         ns/day =      43.35   seconds/ns =    1992.98\n");
  check_holds(text, "|  Total wall time:        1999    seconds     0.56 hours\n");
  check_holds(format_timings({}), "|         ns/day =       0.00   seconds/ns =       0.00\n");

  const std::string info = format_mdinfo(table_of(0, 0, {}), timings);
  check_holds(info, "| Total steps:    600000 | Completed:    500000 ( 83.3%) | Remaining:    100000\n");
  check_holds(info, "| Estimated time remaining:       6.6 minutes.\n");
  CHECK(format_progress(table_of(0, 0, {{"temperature", "", 299.84}}), timings) ==
        " 83.3%  43.35 ns/day  299.8 K  6.6 minutes left");
  Timings resumed = timings;
  resumed.earlier_steps = 99'999;
  CHECK(format_progress(table_of(0, 0, {}), resumed) == " 99.9%  43.35 ns/day  0.0 K  0.0 seconds left");
  check_holds(format_barostat_counts(8, 3), "         3 changes successful ( 37.50%)\n");
}

}  // namespace
}  // namespace mdgpu::io
