// Helpers for the emulator's own tests.
#pragma once

#include <cuda_emulator.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string>
#include <vector>

#include "tests/catch.h"
#include "tests/emulator/controls.h"

inline void ok(cudaError_t error) { REQUIRE(error == cudaSuccess); }

struct Stream {
  Stream() { ok(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking)); }
  Stream(const Stream&) = delete;
  ~Stream() { cudaStreamDestroy(handle); }
  operator cudaStream_t() const { return handle; }

  void wait_for(cudaStream_t other) const {
    cudaEvent_t event = nullptr;
    ok(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    ok(cudaEventRecord(event, other));
    ok(cudaStreamWaitEvent(handle, event));
    ok(cudaEventDestroy(event));
  }

  cudaStream_t handle = nullptr;
};

template <class Value>
struct Buffer {
  explicit Buffer(std::size_t count) : size(count) { ok(cudaMalloc(&data, size * sizeof(Value))); }
  Buffer(const std::vector<Value>& values, cudaStream_t stream) : Buffer(values.size()) {
    ok(cudaMemcpyAsync(data, values.data(), size * sizeof(Value), cudaMemcpyHostToDevice, stream));
    ok(cudaStreamSynchronize(stream));
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { cudaFree(data); }

  std::vector<Value> read(cudaStream_t stream) const {
    std::vector<Value> values(size);
    ok(cudaMemcpyAsync(values.data(), data, size * sizeof(Value), cudaMemcpyDeviceToHost, stream));
    ok(cudaStreamSynchronize(stream));
    return values;
  }

  Value* data = nullptr;
  std::size_t size;
};

// Sets an environment variable for a scope.
struct Environment {
  Environment(const char* variable, const char* value) : name(variable) { setenv(name, value, 1); }
  ~Environment() { unsetenv(name); }
  const char* name;
};

// Runs a fault in a child process. Returns whether that died, with `message` on its standard error.
inline bool dies_with(const std::string& message, const std::function<void()>& fault) {
  std::array<int, 2> channel{};
  REQUIRE(pipe(channel.data()) == 0);
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(channel[1], STDERR_FILENO);
    std::signal(SIGSEGV, SIG_DFL);
    std::signal(SIGABRT, SIG_DFL);
    try {
      fault();
    } catch (...) {  // The child must not go on to run the other tests.
    }
    _exit(0);
  }
  close(channel[1]);
  std::string output;
  for (char character = 0; read(channel[0], &character, 1) == 1;) output += character;
  close(channel[0]);
  int status = 0;
  waitpid(child, &status, 0);
  UNSCOPED_INFO(output);
  return status != 0 && output.find(message) != std::string::npos;
}
