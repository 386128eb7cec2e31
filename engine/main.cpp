// The mdgpu command.
#include <fmt/core.h>
#include <sysexits.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "engine/run.h"

namespace {

std::atomic<bool> stop_requested;  // a signal handler can reach nothing but a global

// Batch systems send SIGTERM or SIGUSR1 before the time limit.
void handle_signals() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { stop_requested = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGUSR1, &action, nullptr);
  action.sa_flags |= SA_RESETHAND;  // a second Ctrl-C ends the program at once
  sigaction(SIGINT, &action, nullptr);
  // A file size limit or a closed pipe then shows as a failed write, which gets a message.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
}

}  // namespace

int main(int count, char** words) {
  handle_signals();
  try {
    const mdgpu::io::CommandLine command_line = mdgpu::io::parse_command_line(count, words);
    if (command_line.help)
      fmt::print("{}", mdgpu::io::help_text());
    else if (command_line.version)
      fmt::print("{}", mdgpu::io::version_text());
    else if (mdgpu::run_job(command_line, stop_requested) == mdgpu::Outcome::stopped)
      return EX_TEMPFAIL;
    return EXIT_SUCCESS;
  } catch (const std::bad_alloc&) {
    std::fputs("mdgpu: error: out of memory; ask for more, or use a smaller system or PME grid\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "mdgpu: error: %s\n", error.what());
  }
  return EXIT_FAILURE;
}
