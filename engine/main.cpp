// The mdgpu command.
#include <fmt/core.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "engine/run.h"

int main(int count, char** words) {
  // A file size limit or a closed pipe then shows as a failed write, which gets a message.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  try {
    const mdgpu::io::CommandLine command_line = mdgpu::io::parse_command_line(count, words);
    if (command_line.help)
      fmt::print("{}", mdgpu::io::help_text());
    else if (command_line.version)
      fmt::print("{}", mdgpu::io::version_text());
    else
      mdgpu::run_job(command_line);
    return EXIT_SUCCESS;
  } catch (const std::bad_alloc&) {
    std::fputs("mdgpu: error: out of memory; ask for more, or use a smaller system or PME grid\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "mdgpu: error: %s\n", error.what());
  }
  return EXIT_FAILURE;
}
