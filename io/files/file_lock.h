// Keeps a file to one run, among the threads of a process, the processes of a host and the hosts of a
// cluster.
#pragma once

#include <sys/types.h>

#include <istream>
#include <memory>
#include <string>

#include "io/files/lock_file.h"

namespace mdgpu::io {

// Locks the open file until its descriptor is closed or the process ends, and returns null. Where the file
// system has no locks that other hosts see, returns a lock file of this name in their stead.
// Throws Error, naming `path`, if another run has the file.
std::unique_ptr<LockFile> lock_or_refuse(int descriptor, const std::string& path,
                                         const std::string& lock_file);

// Whether the device is mounted so that locks succeed, but bind this host only. `mounts` is the text of
// /proc/self/mountinfo.
bool has_local_locks(std::istream& mounts, dev_t device);

}  // namespace mdgpu::io
