// Locks a file so that only one run writes it. The lock holds between the threads of a process, the processes
// of a host and the hosts of a cluster.
#pragma once

#include <sys/types.h>

#include <istream>
#include <memory>
#include <string>

#include "io/files/lock_file.h"

namespace mdgpu::io {

// Locks the open file until its descriptor is closed or the process ends, and returns null. If the file
// system has no locks that other hosts see, it creates and returns a LockFile named `lock_file` instead.
// Throws Error, naming `path`, if another run holds the lock.
std::unique_ptr<LockFile> lock_or_refuse(int descriptor, const std::string& path,
                                         const std::string& lock_file);

// Whether the device is mounted so that locks succeed but apply only on this host. `mounts` is the text of
// /proc/self/mountinfo.
bool has_local_locks(std::istream& mounts, dev_t device);

}  // namespace mdgpu::io
