// Memory that other processes open. Exporting device memory moves it into a shared file.
#include <sys/mman.h>

#include <cstring>
#include <set>

#include "tests/emulator/memory.h"
#include "tests/emulator/runtime.h"

namespace simt {
namespace {

struct Export {
  SharedFile::Name file;
  std::size_t size;
  int card;
};

using Registered = std::set<void*>;
using Imports = std::map<ino_t, Allocation*>;

void move_to_file(Allocation& allocation) {
  auto file = std::make_unique<SharedFile>(allocation.pages_size);
  char* copy = static_cast<char*>(file->map(allocation.pages_size));
  mprotect(allocation.pages, allocation.pages_size, PROT_READ);
  std::memset(copy, 0xff, allocation.pages_size);
  std::memcpy(copy + (allocation.data - allocation.pages), allocation.data, allocation.size);
  munmap(copy, allocation.pages_size);
  back_with(allocation, std::move(file));
}

}  // namespace
}  // namespace simt

using namespace simt;

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* pointer) {
  return call([&] {
    Allocation* allocation = allocation_at(pointer);
    require(allocation != nullptr && allocation->space == Space::device && allocation->times_opened == 0,
            cudaErrorInvalidValue, "only a pointer that cudaMalloc gave can be exported");
    if (!allocation->file) move_to_file(*allocation);
    *handle = pack<cudaIpcMemHandle_t>(Export{allocation->file->name(), allocation->size, allocation->card});
  });
}

cudaError_t cudaIpcOpenMemHandle(void** pointer, cudaIpcMemHandle_t handle, unsigned flags) {
  return call([&] {
    require(flags == cudaIpcMemLazyEnablePeerAccess, cudaErrorInvalidValue,
            "the flags must be cudaIpcMemLazyEnablePeerAccess");
    static int opened = 0;
    require(++opened <= setting("SIMT_PEER_MAPPINGS", INT32_MAX), cudaErrorMapBufferObjectFailed);
    const auto source = unpack<Export>(handle);
    auto file = std::make_unique<SharedFile>(source.file);
    require(source.card == current_card() || are_peers(current_card(), source.card),
            cudaErrorPeerAccessUnsupported);
    Allocation*& allocation = global<Imports>()[source.file.inode];
    if (allocation == nullptr || allocation->freed) {
      allocation = &reserve(Space::device, source.size, source.card);
      back_with(*allocation, std::move(file));
    }
    ++allocation->times_opened;
    allocation->loses_data = are_broken_peers(current_card(), source.card);
    serve_other_processes();
    *pointer = allocation->data;
  });
}

// Unlike cudaFree, this does not promise to wait for work that uses the memory.
cudaError_t cudaIpcCloseMemHandle(void* pointer) {
  return call([&] {
    Allocation* allocation = allocation_at(pointer);
    require(allocation != nullptr && allocation->times_opened > 0, cudaErrorInvalidValue,
            "the pointer to close is not open");
    if (--allocation->times_opened == 0) retire(*allocation);
  });
}

cudaError_t cudaHostRegister(void* pointer, size_t /*size*/, unsigned flags) {
  return call([&] {
    static int pinned = 0;
    require(++pinned <= setting("SIMT_HOST_REGISTER", INT32_MAX), cudaErrorNotSupported);
    require(flags == cudaHostRegisterMapped, cudaErrorNotSupported, "only mapped host memory is emulated");
    require(global<Registered>().insert(pointer).second, cudaErrorHostMemoryAlreadyRegistered);
    serve_other_processes();
  });
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* pointer, unsigned /*flags*/) {
  return call([&] {
    require(global<Registered>().contains(pointer), cudaErrorInvalidValue,
            "the host memory is not registered");
    *on_device = pointer;
  });
}

cudaError_t cudaHostUnregister(void* pointer) {
  return call([&] { require(global<Registered>().erase(pointer) == 1, cudaErrorHostMemoryNotRegistered); });
}
