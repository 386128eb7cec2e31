// Streams, kernel launches and stream capture.
#include "tests/emulator/streams.h"

#include <cuda_emulator.h>

namespace simt {
namespace {

struct Streams {
  Registry<cudaStream_t, Position> created;
  std::map<int, Position> default_streams;  // By card.
};

Registry<cudaStream_t, Position>& streams() { return global<Streams>().created; }

void add_dependencies(Nodes& nodes, const Nodes& more) {
  for (cudaGraphNode_t node : more) {
    if (std::find(nodes.begin(), nodes.end(), node) == nodes.end()) nodes.push_back(node);
  }
}

Position& end_for_work(cudaStream_t stream) {
  Position& end = end_of(stream);
  require(end.card == current_card(), cudaErrorInvalidResourceHandle,
          "work goes to a stream of another card than its thread's");
  return end;
}

// Releases every stream of the capture that began on `origin`. Returns whether all had joined it.
bool end_capture(const Position& origin) {
  const Position last = origin;
  last.capture->ended = true;
  bool joined = true;
  for (auto& [handle, end] : streams()) {
    if (end.capture != last.capture) continue;
    joined &= lead_to(end.nodes, last.nodes);
    end.capture = nullptr;
    end.nodes.clear();
  }
  return joined;
}

}  // namespace

Position& end_of(cudaStream_t stream) {
  if (stream != nullptr) return streams()[stream];
  Position& end = global<Streams>().default_streams[current_card()];
  end.card = current_card();
  return end;
}

[[noreturn]] void spoil(Capture& capture, cudaError_t code, const char* misuse) {
  capture.spoiled = true;
  throw Error{code, misuse};
}

void append(Position& end, Task task) {
  task.after.push_back(end.task);
  end.task = submit(std::move(task));
}

void wait_on_stream(cudaStream_t stream, const Position& mark) {
  Position& end = end_of(stream);
  if (!mark.capture) {
    if (!mark.task) return;
    if (end.capture) spoil(*end.capture, cudaErrorStreamCaptureIsolation, "a capture waits for outside work");
    return append(end, {{mark.task}, {}});
  }
  require(!mark.capture->ended, cudaErrorInvalidValue, "the event belongs to a capture that has ended");
  require(stream != nullptr, cudaErrorStreamCaptureUnsupported, "the default stream cannot be captured");
  if (end.capture && end.capture != mark.capture) {
    spoil(*end.capture, cudaErrorStreamCaptureMerge, "the event belongs to another capture");
  }
  end.capture = mark.capture;
  add_dependencies(end.nodes, mark.nodes);
}

std::shared_ptr<Task> task_for_host(const Position& position, cudaError_t error_if_captured) {
  if (position.capture) spoil(*position.capture, error_if_captured, "the host waits for captured work");
  require_no_capture();
  return position.task;
}

bool is_capturing(cudaStream_t stream) { return end_of(stream).capture != nullptr; }

void enqueue(cudaStream_t stream, Work work, bool is_kernel) {
  Position& end = end_for_work(stream);
  if (!end.capture) return append(end, {{}, std::move(work)});
  require(!end.capture->spoiled, cudaErrorStreamCaptureInvalidated);
  end.nodes = {add_node(end.capture->graph, end.nodes, std::move(work), is_kernel)};
}

void enqueue_after(cudaStream_t stream, Work work, std::shared_ptr<Task>& previous) {
  Position& end = end_for_work(stream);
  if (end.capture)
    spoil(*end.capture, cudaErrorStreamCaptureUnsupported, "a graph is launched during capture");
  append(end, {{previous}, std::move(work)});
  previous = end.task;
}

void require_no_capture() {
  for (const auto& [handle, end] : streams()) {
    if (!end.capture || end.capture->mode == cudaStreamCaptureModeRelaxed) continue;
    if (end.capture->mode == cudaStreamCaptureModeGlobal ||
        end.capture->thread == std::this_thread::get_id()) {
      spoil(*end.capture, cudaErrorStreamCaptureUnsupported, "allocating, freeing or waiting during capture");
    }
  }
}

void require_no_capture_on(int card) {
  for (const auto& [handle, end] : streams()) {
    if (end.capture && end.card == card)
      spoil(*end.capture, cudaErrorStreamCaptureUnsupported,
            "waiting for a whole card during a capture there");
  }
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
    enqueue(
        stream, [grid, block, body = std::move(thread)] { run_grid(grid, block, body); }, true);
  });
}

}  // namespace simt

using namespace simt;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return call([&] {
    require(flags == cudaStreamNonBlocking, cudaErrorNotSupported, "only non-blocking streams are emulated");
    *stream = streams().add({{}, {}, {}, current_card()});
  });
}

// A priority is only a hint, so every order stays possible.
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call([&] {
    if (const auto capture = streams()[stream].capture) {
      capture->spoiled = true;
      if (capture->origin == stream) {
        end_capture(end_of(stream));
        destroy_graph(capture->graph);
      }
    }
    streams().remove(stream);
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call([&] { wait_for(task_for_host(end_of(stream), cudaErrorStreamCaptureUnsupported)); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return call([&] {
    require(poll(task_for_host(end_of(stream), cudaErrorStreamCaptureUnsupported)), cudaErrorNotReady);
  });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return call([&] {
    require(stream != nullptr, cudaErrorStreamCaptureUnsupported, "the default stream cannot be captured");
    Position& end = end_of(stream);
    require(!end.capture, cudaErrorIllegalState, "the stream is already capturing");
    end.capture = std::make_shared<Capture>(Capture{create_graph(), stream, mode});
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return call([&] {
    *graph = nullptr;
    const auto capture = end_of(stream).capture;
    require(capture != nullptr, cudaErrorIllegalState, "the stream is not capturing");
    if (capture->origin != stream) {
      spoil(*capture, cudaErrorStreamCaptureUnmatched, "the capture began on another stream");
    }
    require(capture->mode == cudaStreamCaptureModeRelaxed || capture->thread == std::this_thread::get_id(),
            cudaErrorStreamCaptureWrongThread, "the capture began on another thread");
    const bool joined = end_capture(end_of(stream));
    if (capture->spoiled || !joined) destroy_graph(capture->graph);
    require(!capture->spoiled, cudaErrorStreamCaptureInvalidated);
    require(joined, cudaErrorStreamCaptureUnjoined,
            "a forked stream was not joined before the capture ended");
    *graph = capture->graph;
  });
}
