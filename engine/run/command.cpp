// Signals, the commands that run no job, and the exit status.
#include "engine/run/command.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sysexits.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "engine/job/diagnosis.h"
#include "engine/run/check.h"
#include "engine/run/ensemble.h"

namespace mdgpu {
namespace {

std::atomic<bool> stop_requested;  // a signal handler can reach nothing but a global

// What to print in place of running a job, if anything.
std::optional<std::string> answer(const io::CommandLine& command_line, Communicator& communicator) {
  if (command_line.help) return io::help_text();
  if (command_line.version) return io::version_text();
  if (command_line.list_devices) return communicator.list_devices();
  if (command_line.check_links) return communicator.check_links(command_line);
  if (command_line.check && !command_line.starts_replicas()) return check_job(command_line, communicator);
  return std::nullopt;
}

// Otherwise an output would get its number, and with that the messages. Writes to it still fail.
void fill_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);  // which takes the lowest free number
}

// Batch systems send the first three before the time limit, and the kernel SIGXCPU at that of CPU time.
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
}

int run_command(int count, const char* const* words, Communicator& communicator) {
  try {
    const io::CommandLine command_line = io::parse_command_line(count, words);
    communicator.configure(command_line);
    const std::optional<std::string> text = answer(command_line, communicator);
    if (!text) {
      const Outcome outcome = command_line.starts_replicas()
                                  ? run_ensemble(command_line, communicator, stop_requested)
                                  : run_job(command_line, communicator, stop_requested);
      return outcome == Outcome::stopped ? EX_TEMPFAIL : EXIT_SUCCESS;
    }
    if (communicator.leads()) fmt::print("{}", *text);
    communicator.any(false);  // so that no process reports success while the leader can still fail
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    communicator.fail(explain(error));
  }
  return EXIT_FAILURE;
}

}  // namespace mdgpu
