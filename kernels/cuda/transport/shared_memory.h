// Host memory that the GPUs of several processes map. It lies in a file without a name, which other processes
// open through /proc, so nothing is left behind if a job is killed.
#pragma once

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "kernels/cuda/runtime.h"

namespace mdgpu::cuda {

class SharedMemory {
 public:
  struct Name {
    int process, descriptor;
    uint64_t inode, bytes;
  };

  // The memory starts as zeros. Both constructors throw Failure.
  explicit SharedMemory(size_t bytes) : file_(fdopen(memfd_create("mdgpu", MFD_CLOEXEC), "r+")) {
    if (!file_ || ftruncate(fileno(file_.get()), static_cast<off_t>(bytes)) != 0) fail();
    const std::string path = path_of(name_ = {getpid(), fileno(file_.get()), 0, bytes});
    name_.inode = inode_of(path);
    map();
  }

  // In another namespace of processes the path may lead to some other file, which its inode gives away.
  explicit SharedMemory(const Name& name) : name_(name) {
    if (inode_of(path_of(name)) == name.inode) file_.reset(std::fopen(path_of(name).c_str(), "r+e"));
    if (!file_) fail();
    map();
  }

  const Name& name() const { return name_; }
  std::byte* on_device() const { return static_cast<std::byte*>(on_device_); }

 private:
  struct Close {
    void operator()(FILE* file) const { std::fclose(file); }
  };
  struct Unmap {
    size_t bytes;
    void operator()(void* memory) const { munmap(memory, bytes); }
  };

  [[noreturn]] static void fail() { throw Failure("host memory cannot be shared with another rank"); }

  static std::string path_of(const Name& name) {
    return "/proc/" + std::to_string(name.process) + "/fd/" + std::to_string(name.descriptor);
  }

  static uint64_t inode_of(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) fail();
    return status.st_ino;
  }

  void map() {
    void* memory = mmap(nullptr, name_.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file_.get()), 0);
    if (memory == MAP_FAILED) fail();
    mapping_ = {memory, Unmap{name_.bytes}};
    check(cudaHostRegister(memory, name_.bytes, cudaHostRegisterMapped),
          "pin shared host memory; try --halo mpi");
    pinning_.reset(memory);
    check(cudaHostGetDevicePointer(&on_device_, memory, 0), "map shared host memory");
  }

  std::unique_ptr<FILE, Close> file_;
  Name name_{};
  std::unique_ptr<void, Unmap> mapping_{nullptr, Unmap{0}};
  Owned<void*, cudaHostUnregister> pinning_;
  void* on_device_ = nullptr;
};

}  // namespace mdgpu::cuda
