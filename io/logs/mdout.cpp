// Formats mdout and mdinfo, and finds how far the run in an existing mdout came.
#include "io/logs/mdout.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <ctime>
#include <fstream>

#include "io/common/text.h"
#include "io/common/version.h"
#include "io/mdin/keywords.h"

namespace mdgpu::io {
namespace {

constexpr std::string_view banner = "Amber-compatible mdgpu", last_label = "Total wall time";

std::string heading(std::string_view title) {
  return fmt::format("\n{0:-<80}\n{1}\n{0:-<80}\n\n", "", title);
}

std::string format_banner(const JobOptions& options) {
  std::tm now{};
  const std::time_t seconds = std::time(nullptr);
  localtime_r(&seconds, &now);
  std::string text = fmt::format(
      "\n          {0:-<55}\n          {9} {1:>32}\n          {0:-<55}\n\n"
      "| Run on {2:02}/{3:02}/{4} at {5:02}:{6:02}:{7:02}\n\n{8}File Assignments:\n",
      "", version, now.tm_mon + 1, now.tm_mday, now.tm_year + 1900, now.tm_hour, now.tm_min, now.tm_sec,
      options.append      ? "  [-A]ppending output\n\n"
      : options.overwrite ? "  [-O]verwriting output\n\n"
                          : "",
      banner);
  const FileNames& files = options.files;
  for (const auto& [label, path] : {std::pair{"MDIN", files.mdin},
                                    {"MDOUT", files.mdout},
                                    {"INPCRD", files.coordinates},
                                    {"PARM", files.topology},
                                    {"RESTRT", files.restart},
                                    {"REFC", files.reference},
                                    {"MDVEL", files.velocities},
                                    {"MDEN", files.energies},
                                    {"MDCRD", files.trajectory},
                                    {"MDINFO", files.mdinfo},
                                    {"MDFRC", files.forces}}) {
    text += fmt::format("|{:>7}: {}\n", label, harmless(path));
  }
  return text;
}

std::string format_echo(std::string_view mdin) {
  std::string text = "\n\n Here is the input file:\n\n";
  while (!mdin.empty()) text += harmless(take_line(mdin)) + '\n';
  return text + '\n';
}

std::string format_processor(const GpuInfo& gpu) {
  return fmt::format(
      "|            CUDA_VISIBLE_DEVICES: {}\n"
      "|   CUDA Capable Devices Detected: {:6}\n"
      "|           CUDA Device ID in use: {:6}\n"
      "|                CUDA Device Name: {}\n"
      "|     CUDA Device Global Mem Size: {:6} MB\n"
      "| CUDA Device Num Multiprocessors: {:6}\n"
      "|           CUDA Device Core Freq: {:6.2f} GHz\n"
      "|              Physical GPU index: {:>6}\n"
      "|                      PCI bus ID: {}\n"
      "|                            UUID: {}\n"
      "|                   NVIDIA driver: {}\n"
      "|                           cuFFT: {}\n",
      harmless(gpu.visible_devices.value_or("not set")), gpu.device_count, gpu.device_id, gpu.name,
      gpu.memory_mib, gpu.multiprocessors, gpu.clock_ghz,
      gpu.physical_index ? std::to_string(*gpu.physical_index) : "unknown", gpu.pci_bus_id, gpu.uuid,
      gpu.driver_version, gpu.cufft_version);
}

std::string format_processor(const CpuInfo& cpu) {
  return fmt::format(
      "|  Running on the CPU: {}\n"
      "|             Threads: {}\n"
      "|         SIMD target: {}\n",
      harmless(cpu.reason), cpu.threads, cpu.simd_target);
}

std::string format_pointers(std::vector<int> pointers) {
  constexpr std::pair<std::string_view, int> places[] = {
      {"NATOM  ", 0},  {"NTYPES ", 1},  {"NBONH ", 2},   {"MBONA  ", 3},  {"NTHETH ", 4},
      {"MTHETA ", 5},  {"NPHIH ", 6},   {"MPHIA  ", 7},  {"NHPARM ", 8},  {"NPARM  ", 9},
      {"NNB   ", 10},  {"NRES   ", 11}, {"NBONA  ", 12}, {"NTHETA ", 13}, {"NPHIA ", 14},
      {"NUMBND ", 15}, {"NUMANG ", 16}, {"NPTRA  ", 17}, {"NATYP ", 18},  {"NPHB   ", 19},
      {"IFBOX  ", 27}, {"NMXRS  ", 28}, {"IFCAP ", 29},  {"NEXTRA ", 30}, {"NCOPY  ", 31}};
  pointers.resize(32);
  std::string text;
  for (std::size_t i = 0; i < std::size(places); ++i) {
    text += fmt::format(" {}={}{}", places[i].first, whole(pointers[places[i].second], 8),
                        i % 4 == 3 || i + 1 == std::size(places) ? "\n" : "");
  }
  return text;
}

// Formats one line of section 2, given the names of its keywords.
std::string format_settings(const Mdin& mdin, std::string_view names, int integer_width = 8) {
  std::string text;
  for (const std::string_view name : split_words(names)) {
    text += fmt::format("{}{:<8}=", text.empty() ? "     " : ", ", name);
    const Number value = value_of(mdin, name);
    if (const auto* integer = std::get_if<std::int64_t>(&value)) {
      text += whole(*integer, integer_width);
    } else {
      // Amber's five decimals would show tol=1e-7 as zero.
      const double real = std::get<double>(value);
      const bool fits = parse_real(fixed(real, 10, 5)) == real;
      text += fits ? fixed(real, 10, 5) : fmt::format(" {:9}", real);
    }
  }
  return text + '\n';
}

std::string format_potential(const Mdin& mdin) {
  const auto line = [&](std::string_view names) { return format_settings(mdin, names); };
  std::string text = "\nPotential function:\n" + line("ntf ntb igb") + line("dielc cut");
  if (mdin.igb > 0) text += line("intdiel extdiel saltcon") + line("rgbmax offset") + line("gbsa surften");
  if (mdin.itgtmd > 0) text += line("itgtmd tgtrmsd tgtmdfrc");
  if (mdin.fswitch > 0) text += line("fswitch");
  if (mdin.lj1264 >= 0) text += line("lj1264");
  if (mdin.has_electric_field()) text += line("efx efy efz efn");
  text += "\nFrozen or restrained atoms:\n" + line("ibelly ntr");
  return mdin.restraintmask.empty() ? text : text + line("restraint_wt");
}

std::string format_dynamics(const Mdin& mdin) {
  const auto line = [&](std::string_view names) { return format_settings(mdin, names); };
  std::string text =
      "\nMolecular dynamics:\n" + format_settings(mdin, "nstlim nscm nrespa", 10) + line("t dt");
  if (mdin.numexchg > 0) text += "\nReplica exchange:\n" + format_settings(mdin, "numexchg", 10);
  const auto thermostat = [&](std::string_view name, const std::string& lines) {
    text += fmt::format("\n{} temperature regulation:\n{}", name, lines);
  };
  if (mdin.ntt == 1) thermostat("Berendsen (weak-coupling)", line("temp0 tempi tautp"));
  // The spelling is Amber's.
  if (mdin.ntt == 2) thermostat("Anderson (strong collision)", line("ig vrand") + line("temp0 tempi"));
  if (mdin.ntt == 3) thermostat("Langevin dynamics", line("ig") + line("temp0 tempi gamma_ln"));
  if (mdin.ntt == 11) thermostat("Bussi", line("ig") + line("temp0 tempi tautp"));
  if (mdin.ischeme == 1)
    thermostat("Middle-scheme", line("ig ischeme ithermostat") + line("temp0 tempi therm_par"));
  if (mdin.ntp > 0) {
    text += "\nPressure regulation:\n" +
            line(mdin.baroscalingdir > 0 ? "ntp barostat baroscalingdir" : "ntp barostat") +
            line(mdin.barostat == 1 ? "pres0 comp taup" : "pres0 mcbarint");
  }
  if (mdin.number("igamd") > 0)
    text += "\nGaussian accelerated MD:\n" + line("igamd iep ied irest_gamd") +
            format_settings(mdin, "ntcmdprep ntcmd ntebprep nteb", 10) + line("sigma0p sigma0d");
  if (mdin.number("iamd") > 0)
    text += "\nAccelerated MD:\n" + line("iamd ethreshp alphap") + line("ethreshd alphad");
  if (mdin.number("scaledmd") > 0) text += "\nScaled MD:\n" + line("scaledmd scaledmd_lambda");
  if (mdin.number("icnstph") > 0)
    text += "\nConstant pH options:\n" +
            line(mdin.ntb > 0 ? "icnstph ntcnstph ntrelax" : "icnstph ntcnstph") + line("solvph");
  if (mdin.csurften > 0) text += "\nConstant surface tension:\n" + line("csurften gamma_ten ninterface");
  return text;
}

std::string format_control_data(Mdin mdin, const RunSetup& setup) {
  mdin.ig = setup.seed;
  const auto line = [&](std::string_view names) { return format_settings(mdin, names); };
  std::string text = "\nGeneral flags:\n" + line(mdin.jar == 1 ? "imin nmropt jar" : "imin nmropt");
  text += "\nNature and format of input:\n" + line("ntx irest ntrx");
  text += "\nNature and format of output:\n" + line("ntxo ntpr ntrx ntwr") + line("iwrap ntwx ntwv ntwe") +
          line("ioutfm ntwprt idecomp ntwf") + (mdin.ntave > 0 ? line("ntave") : "");
  text += format_potential(mdin);
  text += mdin.minimises() ? "\nEnergy minimization:\n" + line("maxcyc ncyc ntmin") + line("dx0 drms")
                           : format_dynamics(mdin);
  if (mdin.ntc > 1) text += "\nSHAKE:\n" + line("ntc jfastw") + line("tol");
  if (mdin.ntb == 0) return text;

  const auto& [lengths, angles] = setup.box;
  return text + "\nEwald parameters:\n" + line("vdwmeth eedmeth netfrc") +
         fmt::format(
             "     Box X ={}   Box Y ={}   Box Z ={}\n"
             "     Alpha ={}   Beta  ={}   Gamma ={}\n"
             "     NFFT1 ={:5}       NFFT2 ={:5}       NFFT3 ={:5}\n"
             "     Cutoff={}   Tol   ={:9.2E}\n"
             "     Ewald Coefficient ={}\n"
             "     Interpolation order ={:5}\n",
             fixed(lengths[0], 9, 3), fixed(lengths[1], 9, 3), fixed(lengths[2], 9, 3),
             fixed(angles[0], 9, 3), fixed(angles[1], 9, 3), fixed(angles[2], 9, 3), setup.pme_grid[0],
             setup.pme_grid[1], setup.pme_grid[2], fixed(mdin.cut, 9, 3), mdin.dsum_tol,
             fixed(setup.ewald_coefficient, 9, 5), mdin.order);
}

double ns_per_day(const Timings::Interval& interval, double dt) {
  return interval.seconds > 0 ? 86.4 * static_cast<double>(interval.steps) * dt / interval.seconds : 0;
}

double percent_done(const Timings& timings) {
  if (timings.total_steps == 0) return 100;
  return 100 * static_cast<double>(timings.done()) / static_cast<double>(timings.total_steps);
}

// Returns the estimated time to the end of the run, and its unit.
std::pair<double, std::string_view> time_left(const Timings& timings) {
  const auto& [steps, seconds] = timings.all;
  const auto remaining = static_cast<double>(timings.total_steps - timings.done());
  const double left = steps > 0 ? seconds * remaining / static_cast<double>(steps) : 0;
  if (left < 60) return {left, "seconds"};
  if (left < 3600) return {left / 60, "minutes"};
  return {left / 3600, "hours"};
}

std::string format_speed(std::string_view which, const Timings::Interval& interval, double dt) {
  const auto ratio = [](double top, double bottom) { return fixed(bottom > 0 ? top / bottom : 0, 11, 2); };
  const auto steps = static_cast<double>(interval.steps);
  const double nanoseconds = steps * dt / 1000;
  return fmt::format(
      "|     Average timings for {} steps:\n"
      "|     Elapsed(s) ={} Per Step(ms) ={}\n"
      "|         ns/day ={}   seconds/ns ={}\n",
      which, fixed(interval.seconds, 11, 2), ratio(1000 * interval.seconds, steps),
      fixed(ns_per_day(interval, dt), 11, 2), ratio(interval.seconds, nanoseconds));
}

std::string format_speeds(const Timings& timings) {
  std::string all = format_speed("all", timings.all, timings.dt);
  if (timings.recent.steps == 0) return all;
  return format_speed("last" + whole(timings.recent.steps, 8), timings.recent, timings.dt) + "|\n" + all;
}

}  // namespace

std::string harmless(std::string_view text, std::size_t width) {
  std::string line = printable(text, width);
  for (const std::string_view marker :
       {"RESOURCE   USE", "CONTROL  DATA", "ATOMIC", "RESULTS", "TIMINGS", "Final Performance Info",
        last_label.data(), "NSTEP", "A V E R A G E S", "R M S", "FINAL", "TI region", "Energy at", "DV/DL",
        "MBAR"})
    boost::replace_all(line, marker, lower_case(marker));
  return line;
}

std::string format_note(std::string_view text) {
  std::string lines;
  while (!text.empty()) lines += "| " + harmless(take_line(text)) + '\n';
  return lines;
}

std::string format_device(const DeviceInfo& device, std::optional<int> rank) {
  const bool gpu = std::holds_alternative<GpuInfo>(device.processor);
  const auto line = [&](std::string_view label, const std::string& value) {
    return fmt::format("|{:>{}}: {}\n", label, gpu ? 32 : 20, harmless(value));
  };
  return fmt::format("|------------------- {} DEVICE INFO --------------------\n|\n{}{}{}{}|\n|{:-<56}\n",
                     gpu ? "GPU" : "CPU", rank ? line("Task ID", fmt::format("{:6}", *rank)) : "",
                     std::visit([](const auto& info) { return format_processor(info); }, device.processor),
                     line("Host", device.host), line("Cores", device.cores), "");
}

std::string format_preamble(const JobOptions& options, const Mdin& mdin, const Topology& topology,
                            const RunSetup& setup) {
  std::string text = format_banner(options);
  // This comes before the mdin, since edgembar takes the first clambda in the file.
  if (!options.lambdas.empty())
    text += '\n' +
            format_note(fmt::format("Under --lambdas, this window has clambda = {}", mdin.number("clambda")));
  text += format_echo(mdin.text);
  if (mdin.ig < 0)
    text += format_note(fmt::format("Note: ig = {}. Setting random seed to {}.", mdin.ig, setup.seed)) + '\n';
  text += setup.devices;
  if (!setup.notes.empty()) text += '\n';
  for (const std::string& note : setup.notes) text += format_note(note);

  // The titles lie where parsers look for `name = value`, so any = in them is blanked.
  const auto title = [](std::string words) {
    std::replace(words.begin(), words.end(), '=', ' ');
    return harmless(trim(words), 80) + '\n';
  };
  text += heading("   1.  RESOURCE   USE: ") + format_pointers(topology.pointers);
  text += heading("   2.  CONTROL  DATA  FOR  THE  RUN") + title(topology.title) +
          format_control_data(mdin, setup) + setup.control_data;
  text += heading("   3.  ATOMIC COORDINATES AND VELOCITIES") + title(setup.coordinates_title);
  text += fmt::format(" begin time read from input coords ={} ps\n", fixed(setup.begin_time, 10, 3));
  return text + heading("   4.  RESULTS");
}

std::string format_barostat_counts(std::int64_t attempts, std::int64_t successes) {
  const double percent =
      attempts > 0 ? 100 * static_cast<double>(successes) / static_cast<double>(attempts) : 0;
  return fmt::format(
      "| MC Barostat: {:10} volume changes attempted.\n| MC Barostat: {:10} changes successful ({:6.2f}%)\n",
      attempts, successes, percent);
}

std::string format_timings(const Timings& timings) {
  const double total = timings.setup_seconds + timings.all.seconds;
  std::string text = heading("   5.  TIMINGS");
  if (!timings.minimisation) {
    text += fmt::format("|  Final Performance Info:\n|     {0:-<53}\n{1}|     {0:-<53}\n\n", "",
                        format_speeds(timings));
  }
  return text + fmt::format(
                    "|  Setup wall time:    {:8.0f}    seconds\n"
                    "|  NonSetup wall time: {:8.0f}    seconds\n"
                    "|  {}:    {:8.0f}    seconds {:8.2f} hours\n",
                    timings.setup_seconds, timings.all.seconds, last_label, total, total / 3600);
}

std::string format_mdinfo(const EnergyTable& energies, const Timings& timings) {
  const auto [left, unit] = time_left(timings);
  return format_energies(energies) + fmt::format(
                                         "| Current Timing Info\n| -------------------\n"
                                         "| Total steps:{} | Completed:{} ({:5.1f}%) | Remaining:{}\n|\n{}|\n"
                                         "| Estimated time remaining:{} {}.\n {:-<78}\n",
                                         whole(timings.total_steps, 10), whole(timings.done(), 10),
                                         percent_done(timings),
                                         whole(timings.total_steps - timings.done(), 10),
                                         format_speeds(timings), fixed(left, 10, 1), unit, "");
}

std::string format_progress(const EnergyTable& energies, const Timings& timings) {
  const auto [left, unit] = time_left(timings);
  // Rounded down, so that it reads 100 only at the end.
  const double percent = std::floor(10 * percent_done(timings)) / 10;
  if (timings.minimisation)
    return fmt::format("{:5.1f}%  {:.1f} kcal/mol  at most {:.1f} {} left", percent, energies["eptot"], left,
                       unit);
  return fmt::format("{:5.1f}%  {:.2f} ns/day  {:.1f} K  {:.1f} {} left", percent,
                     ns_per_day(timings.all, timings.dt), energies["temperature"], left, unit);
}

bool LoggedRun::has_restart(const std::string& path) const {
  return !restart.empty() && (restart == harmless(path) || same_file(restart, path));
}

LoggedRun inspect_mdout(const std::string& path) {
  if (!is_plain_file(path))
    return {path == standard_output || is_special_file(path) ? LogState::other : LogState::absent};
  constexpr std::string_view restart_label = "| RESTRT: ";
  LoggedRun run{size_of_file(path) == 0 ? LogState::absent : LogState::other};
  std::ifstream file(path);
  std::int64_t offset = 0;
  for (std::string line; std::getline(file, line); offset += std::ssize(line) + 1) {
    if (line.find(banner) != std::string::npos) run = {LogState::begun, offset};
    if (run.state == LogState::other) continue;
    if (run.restart.empty() && line.starts_with(restart_label))
      run.restart = line.substr(restart_label.size());
    const auto words = split_words(run.state == LogState::begun ? std::string_view(line) : "");
    if (words.size() > 2 && words[0] == "NSTEP" && words[2] != "0") run.state = LogState::under_way;
    if (line.find(last_label) != std::string::npos) run.state = LogState::finished;
  }
  return run;
}

}  // namespace mdgpu::io
