// Names a run's output files, and checks them before any is opened.
#include "io/files/run_files.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <span>

#include "io/common/error.h"
#include "io/common/text.h"

namespace mdgpu::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view checkpoint_flag = "the checkpoint beside -r";

// A run may write millions of numbered restarts. So instead of listing them, this tests whether any existing
// or reserved name is among them.
void check_numbered_restarts(const std::string& restart, const FilePlan& plan,
                             std::span<const NamedFile> taken) {
  const auto is_copy = [&](const std::string& path) {
    const std::int64_t step = parse_integer(path.substr(path.rfind('_') + 1)).value_or(0);
    return step > 0 && step <= plan.steps && (step % plan.copy_interval == 0 || step == plan.steps) &&
           same_file(path, numbered_restart(restart, step));
  };
  check_writable(numbered_restart(restart, plan.steps), true);
  for (const auto& [flag, path] : taken) {
    if (!is_copy(path)) continue;
    throw Error(path, "{} names a numbered copy of the restart (ntwr < 0); give -r another name", flag);
  }
  if (plan.overwrite) return;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(fs::absolute(restart).parent_path(), unreadable)) {
    if (!is_copy(entry.path())) continue;
    throw Error(entry.path().string(), "exists already; add -O to overwrite it, or give -r another name");
  }
}

// Checks that -A appends to a file of the right kind, in case the user has mistyped a name.
void check_continues(const NamedFile& output) {
  if (output.flag == "-remlog" && size_of_file(output.path) > 0)
    throw Error(output.path,
                "cannot be added to, since cpptraj would read only its first run; give -remlog another name");
  constexpr std::array<std::string_view, 3> openings[] = {
      {"-o", "----", "mdout"}, {"-e", "L0 ", "mden"}, {"--energy-log", "NSTEP,", "energy log"}};
  for (const auto& [flag, opening, kind] : openings) {
    if (flag != output.flag || size_of_file(output.path) == 0) continue;
    if (trim(read_part(output.path, 0, 80)).starts_with(opening)) continue;
    throw Error(output.path, "is not an {} file, so -A cannot add to it; give {} another name", kind, flag);
  }
}

}  // namespace

std::string numbered(const std::string& output, const Replica& replica) {
  return output.empty() || is_special_file(output) ? output : output + '.' + replica.number();
}

std::string numbered_restart(const std::string& restart, std::int64_t step) {
  return fmt::format("{}_{}", restart, step);
}

std::string checkpoint_of(const std::string& restart, bool ascii_restart) {
  return is_special_file(restart) ? "" : ascii_restart ? restart + ".checkpoint" : restart;
}

std::string previous_checkpoint(const std::string& checkpoint) {
  return hidden_stem(checkpoint) + ".previous";
}

std::vector<NamedFile> list_outputs(const FileNames& files, const FilePlan& plan) {
  std::vector<NamedFile> outputs(plan.outputs.begin(), plan.outputs.end());
  outputs.insert(outputs.begin() + 1, {{"-r", files.restart}, {"-inf", files.mdinfo}});
  if (plan.ascii_restart) outputs.push_back({checkpoint_flag, checkpoint_of(files.restart, true)});
  outputs.insert(outputs.end(), plan.states.begin(), plan.states.end());
  std::erase_if(outputs, [](const NamedFile& output) { return output.path.empty(); });
  return outputs;
}

void check_outputs(const FileNames& files, const FilePlan& plan) {
  std::vector<NamedFile> taken = plan.inputs;
  const bool may_replace_reference = !plan.needs_reference || same_file(files.reference, files.coordinates);
  for (const NamedFile& output : list_outputs(files, plan)) {
    const bool holds_state = output.flag == "-r" || output.flag == checkpoint_flag;
    check_writable(output.path, holds_state || output.flag == "-inf" ||
                                    std::ranges::count(plan.states, output.flag, &NamedFile::flag) > 0);
    std::error_code missing;
    const fs::file_status status = fs::status(output.path, missing);
    if (fs::is_character_file(status)) continue;
    const bool stream = is_stream(output.path);
    const auto is_netcdf = [&](const Output& o) {
      return o.flag == output.flag && o.frames && !o.frames->ascii;
    };
    if ((stream || fs::is_fifo(status)) && std::ranges::any_of(plan.outputs, is_netcdf)) {
      throw Error(output.path, "is a {}, and a NetCDF header is rewritten at every frame; name a file",
                  stream ? "stream" : "pipe");
    }
    for (const NamedFile& other : taken) {
      const bool chained =
          holds_state && (other.flag == "-c" || (other.flag == "-ref" && may_replace_reference));
      if (output.flag == "-cprestrt" && other.flag == "-cpin") continue;
      if (!chained && !(stream && is_stream(other.path)) && same_file(output.path, other.path)) {
        throw Error(output.path, "{} and {} name the same file; give {} another name", other.flag,
                    output.flag, output.flag);
      }
    }
    check_unlocked(output.path);
    if (plan.append) check_continues(output);
    const bool exempt = output.flag == "-inf" || output.flag == checkpoint_flag;
    if (is_plain_file(output.path) && !plan.overwrite && !plan.append && !exempt) {
      throw Error(output.path, "exists already; add -O to overwrite it, or give {} another name",
                  output.flag);
    }
    taken.push_back(output);
  }
  if (plan.copy_interval > 0) check_numbered_restarts(files.restart, plan, taken);
}

}  // namespace mdgpu::io
