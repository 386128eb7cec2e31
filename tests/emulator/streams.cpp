// Streams, events, kernel launches and stream capture. Queued work runs only when the host waits for it.
#include <cuda_emulator.h>

#include <thread>

#include "tests/emulator/controls.h"
#include "tests/emulator/runtime.h"

namespace simt {
namespace {

struct Capture {
  cudaGraph_t graph;
  bool owns_graph;
  cudaStream_t origin;
  cudaStreamCaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
  bool spoiled = false, ended = false;
};

// The end of a stream, or the place in one where an event was last recorded.
struct Position {
  std::shared_ptr<Task> task;
  std::shared_ptr<Capture> capture;
  Nodes nodes;  // Within the capture.
};

struct Queue {
  Registry<cudaStream_t, Position> streams;
  Registry<cudaEvent_t, Position> events;
  Position default_stream;
  Tasks pending;
};

Queue& queue() { return global<Queue>(); }

Position& end_of(cudaStream_t stream) {
  return stream == nullptr ? queue().default_stream : queue().streams[stream];
}

[[noreturn]] void spoil(Capture& capture, cudaError_t code, const char* misuse) {
  capture.spoiled = true;
  throw Error{code, misuse};
}

Capture& intact_capture(const Position& position) {
  require(position.capture != nullptr, cudaErrorIllegalState, "the stream is not capturing");
  require(!position.capture->spoiled, cudaErrorStreamCaptureInvalidated);
  return *position.capture;
}

void finish(Tasks goals) {
  std::erase_if(goals, [](const auto& task) { return task == nullptr || task->done; });
  if (goals.empty()) return;
  open_device_memory(true);
  run_tasks(queue().pending, std::move(goals));
  open_device_memory(false);
}

void append(Position& end, Work work, const std::shared_ptr<Task>& also_after = nullptr) {
  Tasks after{end.task, also_after};
  std::erase(after, nullptr);
  end.task = std::make_shared<Task>(Task{std::move(after), std::move(work)});
  // Like a driver's queue, this one fills up, which keeps a run that never waits from growing.
  Tasks& pending = queue().pending;
  pending.push_back(end.task);
  if (pending.size() > 512) finish({pending.begin(), pending.begin() + 256});
}

void wait_on_host(const Position& position, cudaError_t error_if_captured) {
  if (position.capture) spoil(*position.capture, error_if_captured, "the host waits for captured work");
  require_no_capture();
  ++counters().host_waits;
  finish({position.task});
}

void add_dependencies(Nodes& nodes, const Nodes& more) {
  for (cudaGraphNode_t node : more) {
    if (std::find(nodes.begin(), nodes.end(), node) == nodes.end()) nodes.push_back(node);
  }
}

void begin_capture(cudaStream_t stream, cudaGraph_t graph, Nodes after, cudaStreamCaptureMode mode) {
  require(stream != nullptr, cudaErrorStreamCaptureUnsupported, "the default stream cannot be captured");
  Position& end = end_of(stream);
  require(!end.capture, cudaErrorIllegalState, "the stream is already capturing");
  const bool owns_graph = graph == nullptr;
  end.capture =
      std::make_shared<Capture>(Capture{owns_graph ? create_graph() : graph, owns_graph, stream, mode});
  end.nodes = std::move(after);
}

// Releases every stream of the capture that began on `origin`. Returns whether all had joined it.
bool end_capture(const Position& origin) {
  const Position last = origin;
  last.capture->ended = true;
  bool joined = true;
  for (auto& [handle, end] : queue().streams) {
    if (end.capture != last.capture) continue;
    joined &= lead_to(end.nodes, last.nodes);
    end.capture = nullptr;
    end.nodes.clear();
  }
  return joined;
}

}  // namespace

bool is_capturing(cudaStream_t stream) { return end_of(stream).capture != nullptr; }

void enqueue(cudaStream_t stream, Work work, const char* barred_from_conditionals) {
  Position& end = end_of(stream);
  if (!end.capture) return append(end, std::move(work));
  Capture& capture = intact_capture(end);
  if (barred_from_conditionals != nullptr && is_conditional_body(capture.graph)) {
    spoil(capture, cudaErrorStreamCaptureUnsupported, barred_from_conditionals);
  }
  end.nodes = {add_node(capture.graph, end.nodes, std::move(work))};
}

void enqueue_after(cudaStream_t stream, Work work, std::shared_ptr<Task>& previous) {
  Position& end = end_of(stream);
  if (end.capture)
    spoil(*end.capture, cudaErrorStreamCaptureUnsupported, "a graph is launched during capture");
  append(end, std::move(work), previous);
  previous = end.task;
}

void require_no_capture() {
  for (const auto& [handle, end] : queue().streams) {
    if (!end.capture || end.capture->mode == cudaStreamCaptureModeRelaxed) continue;
    if (end.capture->mode == cudaStreamCaptureModeGlobal ||
        end.capture->thread == std::this_thread::get_id()) {
      spoil(*end.capture, cudaErrorStreamCaptureUnsupported, "allocating, freeing or waiting during capture");
    }
  }
}

void wait_for_device() {
  ++counters().host_waits;
  finish(queue().pending);
}

void launch_threads(dim3 grid, dim3 block, cudaStream_t stream, std::size_t parameter_bytes, Work thread) {
  call([&] {
    const auto within = [](dim3 shape, dim3 limit) {
      return shape.x - 1 < limit.x && shape.y - 1 < limit.y && shape.z - 1 < limit.z;  // 0 wraps round.
    };
    require(within(grid, {0x7fffffff, 65535, 65535}) && within(block, {1024, 1024, 64}) &&
                block.x * block.y * block.z <= 1024,
            cudaErrorInvalidConfiguration, "a launch is empty or too large");
    require(parameter_bytes <= 4096, cudaErrorInvalidValue, "a kernel has over 4 KiB of parameters");
    enqueue(stream, [grid, block, body = std::move(thread)] { run_grid(grid, block, body); });
  });
}

}  // namespace simt

using namespace simt;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return call([&] {
    require(flags == cudaStreamNonBlocking, cudaErrorNotSupported, "only non-blocking streams are emulated");
    *stream = queue().streams.add();
  });
}

// A priority is only a hint, so every order stays possible.
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call([&] {
    if (const auto capture = queue().streams[stream].capture) {
      capture->spoiled = true;
      if (capture->origin == stream) {
        end_capture(end_of(stream));
        if (capture->owns_graph) destroy_graph(capture->graph);
      }
    }
    queue().streams.remove(stream);
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call([&] { wait_on_host(end_of(stream), cudaErrorStreamCaptureUnsupported); });
}

cudaError_t cudaDeviceSynchronize() {
  return call([] {
    for (const auto& [handle, end] : queue().streams) {
      if (end.capture) spoil(*end.capture, cudaErrorStreamCaptureUnsupported, "waiting during capture");
    }
    wait_for_device();
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return call([&] {
    require((flags & cudaEventInterprocess) == 0, cudaErrorNotSupported, "IPC events are not emulated");
    *event = queue().events.add();
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call([&] { queue().events.remove(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call([&] { queue().events[event] = end_of(stream); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call([&] { wait_on_host(queue().events[event], cudaErrorCapturedEvent); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return call([&] {
    require(flags == cudaEventWaitDefault, cudaErrorNotSupported, "external event waits are not emulated");
    Position& end = end_of(stream);
    const Position& mark = queue().events[event];
    if (!mark.capture) {
      if (!mark.task) return;
      if (end.capture)
        spoil(*end.capture, cudaErrorStreamCaptureIsolation, "a capture waits for outside work");
      return append(end, {}, mark.task);
    }
    require(!mark.capture->ended, cudaErrorInvalidValue, "the event belongs to a capture that has ended");
    require(stream != nullptr, cudaErrorStreamCaptureUnsupported, "the default stream cannot be captured");
    if (end.capture && end.capture != mark.capture) {
      spoil(*end.capture, cudaErrorStreamCaptureMerge, "the event belongs to another capture");
    }
    end.capture = mark.capture;
    add_dependencies(end.nodes, mark.nodes);
  });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return call([&] { begin_capture(stream, nullptr, {}, mode); });
}

cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph,
                                          const cudaGraphNode_t* after, const cudaGraphEdgeData* /*edges*/,
                                          size_t count, cudaStreamCaptureMode mode) {
  return call([&] { begin_capture(stream, graph, checked_nodes(graph, after, count), mode); });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return call([&] {
    if (graph != nullptr) *graph = nullptr;
    const auto capture = end_of(stream).capture;
    require(capture != nullptr, cudaErrorIllegalState, "the stream is not capturing");
    if (capture->origin != stream) {
      spoil(*capture, cudaErrorStreamCaptureUnmatched, "the capture began on another stream");
    }
    require(capture->mode == cudaStreamCaptureModeRelaxed || capture->thread == std::this_thread::get_id(),
            cudaErrorStreamCaptureWrongThread, "the capture began on another thread");
    const bool joined = end_capture(end_of(stream));
    if ((capture->spoiled || !joined) && capture->owns_graph) destroy_graph(capture->graph);
    require(!capture->spoiled, cudaErrorStreamCaptureInvalidated);
    require(joined, cudaErrorStreamCaptureUnjoined,
            "a forked stream was not joined before the capture ended");
    if (graph != nullptr) *graph = capture->graph;
  });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** nodes,
                                     SIMT_SINCE_CUDA_13(const cudaGraphEdgeData** edges) size_t* count) {
  return call([&] {
    const Position& end = end_of(stream);
    *status = !end.capture           ? cudaStreamCaptureStatusNone
              : end.capture->spoiled ? cudaStreamCaptureStatusInvalidated
                                     : cudaStreamCaptureStatusActive;
    if (*status != cudaStreamCaptureStatusActive) return;
    if (id != nullptr) *id = std::bit_cast<std::uintptr_t>(end.capture->graph);
    if (graph != nullptr) *graph = end.capture->graph;
    if (nodes != nullptr) *nodes = end.nodes.data();
    if (count != nullptr) *count = end.nodes.size();
#if CUDART_VERSION >= 13000
    if (edges != nullptr) *edges = nullptr;
#endif
  });
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* nodes,
                                                SIMT_SINCE_CUDA_13(const cudaGraphEdgeData*) size_t count,
                                                unsigned flags) {
  return call([&] {
    Position& end = end_of(stream);
    const Nodes given = checked_nodes(intact_capture(end).graph, nodes, count);
    if (flags == cudaStreamSetCaptureDependencies) end.nodes.clear();
    add_dependencies(end.nodes, given);
  });
}
