// What the parts of the emulated CUDA runtime, and the stand-ins for its libraries, share.
#pragma once

#include <cuda_runtime_api.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <map>

#include "tests/emulator/machine.h"
#include "tests/emulator/schedule.h"

namespace simt {

// errors.cpp

struct Error {
  cudaError_t code;
  const char* misuse = nullptr;  // Printed, if the caller is at fault.
};

inline void require(bool condition, cudaError_t code, const char* misuse = nullptr) {
  if (!condition) throw Error{code, misuse};
}

// Makes the error the thread's last, and returns its code.
cudaError_t report(const Error& error);

// devices.cpp

// The card that this thread chose, or else device 0.
int current_card();

// Runs `body` under the runtime's lock, and turns an Error into its result.
cudaError_t locked(const Work& body);

// The same, with a context on the current card, as most API functions need.
cudaError_t call(const Work& body);

// Objects by opaque handle. No handle is given out twice, so use after destruction is always caught.
template <class Handle, class Object>
class Registry {
 public:
  Handle add(Object object = {}) {
    return objects_.emplace(std::bit_cast<Handle>(next_++), std::move(object)).first->first;
  }
  Object& operator[](Handle handle) {
    require(objects_.contains(handle), cudaErrorInvalidResourceHandle, "a handle is invalid or destroyed");
    return objects_.at(handle);
  }
  Object remove(Handle handle) {
    Object object = std::move((*this)[handle]);
    objects_.erase(handle);
    return object;
  }
  auto begin() { return objects_.begin(); }
  auto end() { return objects_.end(); }

 private:
  std::map<Handle, Object> objects_;
  std::uintptr_t next_ = 0x100;  // Above CUDA's special handles.
};

// The contents of an IPC handle.
template <class Handle, class Contents>
Handle pack(const Contents& contents) {
  static_assert(sizeof(Contents) <= sizeof(Handle));
  Handle handle{};
  std::memcpy(&handle, &contents, sizeof contents);
  return handle;
}

template <class Contents, class Handle>
Contents unpack(const Handle& handle) {
  Contents contents;
  std::memcpy(&contents, &handle, sizeof contents);
  return contents;
}

// The one State, never destroyed, because static objects may free device resources at exit.
template <class State>
State& global() {
  static auto* state = new State;
  return *state;
}

// memory.cpp

// Device memory is accessible only while device work runs.
void open_device_memory(bool open);

// Whether the address is in a peer's memory, and the link to it loses data.
bool is_behind_broken_link(const void* address);

// For running work: aborts unless the range lies within one live device allocation. The work may write to it.
void expect_on_device(const void* address, std::size_t size);

// streams.cpp

// Queues work on a stream, or adds it to the graph that the stream is capturing.
void enqueue(cudaStream_t stream, Work work, bool is_kernel = false);

// Queues work outside any capture, also after `previous`, which it replaces.
void enqueue_after(cudaStream_t stream, Work work, std::shared_ptr<Task>& previous);

bool is_capturing(cudaStream_t stream);

// For calls that allocate or wait: rejects them, and spoils the capture, if its mode forbids them.
void require_no_capture();

// The same for calls that may wait for a whole card, whatever the mode and the thread.
void require_no_capture_on(int card);

// queue.cpp

// Adds a task to those that are pending. Null tasks among its predecessors are ignored.
std::shared_ptr<Task> submit(Task task);

// These run what the goal, which may be null, needs.
void wait_for(const std::shared_ptr<Task>& goal);
bool poll(const std::shared_ptr<Task>& goal);
void wait_for_device();

// From now on, pending tasks run after a while even if the host does not wait for them.
void serve_other_processes();

// shared_stores.cpp

void deliver_unfenced_stores();

// graphs.cpp

using Nodes = std::vector<cudaGraphNode_t>;

cudaGraph_t create_graph();
void destroy_graph(cudaGraph_t graph);
cudaGraphNode_t add_node(cudaGraph_t graph, Nodes after, Work work, bool is_kernel);

// Whether each of `nodes` is one of `last` or comes before one of them.
bool lead_to(const Nodes& nodes, Nodes last);

}  // namespace simt
