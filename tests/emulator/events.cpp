// Events, for ordering the streams of a process.
#include "tests/emulator/streams.h"

namespace simt {
namespace {

struct Event {
  int card;
  Position mark{};
};

Registry<cudaEvent_t, Event>& events() { return global<Registry<cudaEvent_t, Event>>(); }

}  // namespace
}  // namespace simt

using namespace simt;

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return call([&] {
    require(flags == cudaEventDisableTiming, cudaErrorNotSupported,
            "only untimed, local events are emulated");
    *event = events().add({current_card()});
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call([&] { events().remove(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t handle, cudaStream_t stream) {
  return call([&] {
    Event& event = events()[handle];
    const Position& end = end_of(stream);
    require(event.card == end.card, cudaErrorInvalidResourceHandle, "an event is recorded on another card");
    event.mark = end;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return call([&] {
    require(flags == cudaEventWaitDefault, cudaErrorNotSupported, "external event waits are not emulated");
    wait_on_stream(stream, events()[event].mark);
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call([&] { wait_for(task_for_host(events()[event].mark, cudaErrorCapturedEvent)); });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return call(
      [&] { require(poll(task_for_host(events()[event].mark, cudaErrorCapturedEvent)), cudaErrorNotReady); });
}
