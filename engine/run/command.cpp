// Handles signals, the commands that run no job (such as --help), and the exit status.
#include "engine/run/command.h"

#include <fcntl.h>
#include <malloc.h>
#include <sysexits.h>
#include <unistd.h>

#include <boost/algorithm/string/join.hpp>
#include <csignal>
#include <cstdlib>

namespace mdgpu {
namespace {

std::atomic<bool> stop_requested;  // a signal handler can reach nothing but a global

// What to print in place of running a job, if anything.
std::optional<std::string> answer(const io::CommandLine& command_line, Launcher& launcher) {
  Communicator& ranks = launcher.communicator();
  if (command_line.help) return io::help_text();
  if (command_line.version) return io::version_text();
  if (command_line.list_devices)
    return boost::join(ranks.all_gather_texts(ranks.rank() == ranks.host_ranks()[0] ? list_devices() : ""),
                       "");
  if (command_line.check_links) return launcher.check_links();
  if (command_line.check && !command_line.starts_replicas()) return check_job(command_line, ranks);
  return std::nullopt;
}

// If a standard descriptor were left closed, an output file would get its number, and messages would end up
// in that file. /dev/null is opened read-only, so writes to the descriptor still fail.
void fill_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);  // which takes the lowest free number
}

// Batch systems send SIGTERM, SIGUSR1 or SIGUSR2 before the time limit. Linux sends SIGXCPU at the limit on
// CPU time.
void handle_signals() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { stop_requested = true; };
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU}) sigaction(number, &action, nullptr);
  struct sigaction inherited {};
  sigaction(SIGHUP, nullptr, &inherited);
  if (inherited.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // nohup ignores it
  action.sa_flags |= SA_RESETHAND;  // a second Ctrl-C ends the program at once
  sigaction(SIGINT, &action, nullptr);
  // A file size limit or a closed pipe then shows as a failed write, which gets a message.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
}

}  // namespace

void prepare_process() {
  fill_standard_descriptors();
  handle_signals();
  // Left alone, glibc raises this limit as large blocks are freed, and then keeps the memory of later ones.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
}

int run_command(int count, const char* const* words, Launcher& launcher) {
  try {
    const io::CommandLine command_line = io::parse_command_line(count, words);
    launcher.configure(command_line);
    const std::optional<std::string> text = answer(command_line, launcher);
    if (!text) {
      const Outcome outcome = command_line.starts_replicas() ? run_ensemble(launcher, stop_requested)
                                                             : run_job(launcher, stop_requested);
      return outcome == Outcome::stopped ? EX_TEMPFAIL : EXIT_SUCCESS;
    }
    if (launcher.communicator().is_root()) fmt::print("{}", *text);
    launcher.communicator().barrier();  // No rank may report success while rank 0 can still fail.
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    launcher.fail(io::explain(error));
  }
  return EXIT_FAILURE;
}

}  // namespace mdgpu
