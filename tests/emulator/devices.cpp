// Errors, and the one emulated device, which describes itself as a small sm_90 card.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <utility>

#include "tests/emulator/controls.h"
#include "tests/emulator/runtime.h"

namespace simt {
namespace {

thread_local cudaError_t last_error = cudaSuccess;

// CUDA reads the list as far as its first entry that names no card.
int device_count() {
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (list == nullptr) return 1;
  return list[0] == '0' && (list[1] == '\0' || list[1] == ',') ? 1 : 0;
}

void check_device(int device) { require(device >= 0 && device < device_count(), cudaErrorInvalidDevice); }

cudaDeviceProp describe_device() {
  cudaDeviceProp device{};
  std::snprintf(device.name, sizeof device.name, "Emulated GPU");
  std::memcpy(device.uuid.bytes, "emulated-gpu-000", sizeof device.uuid.bytes);
  device.major = 9;
  device.minor = 0;
  device.totalGlobalMem = device_memory_size();
  device.multiProcessorCount = 4;
  device.warpSize = 32;
  device.maxThreadsPerBlock = 1024;
  device.maxThreadsPerMultiProcessor = 2048;
  device.sharedMemPerBlock = 48 << 10;
  device.pciBusID = 1;
  return device;
}

int attribute_of(const cudaDeviceProp& device, cudaDeviceAttr attribute) {
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return device.major;
    case cudaDevAttrComputeCapabilityMinor: return device.minor;
    case cudaDevAttrMultiProcessorCount: return device.multiProcessorCount;
    case cudaDevAttrWarpSize: return device.warpSize;
    case cudaDevAttrMaxThreadsPerBlock: return device.maxThreadsPerBlock;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return device.maxThreadsPerMultiProcessor;
    case cudaDevAttrMaxSharedMemoryPerBlock: return static_cast<int>(device.sharedMemPerBlock);
    case cudaDevAttrPciDomainId: return device.pciDomainID;
    case cudaDevAttrPciBusId: return device.pciBusID;
    case cudaDevAttrPciDeviceId: return device.pciDeviceID;
    case cudaDevAttrClockRate: return 1'000'000;  // kHz
    case cudaDevAttrComputeMode: return cudaComputeModeDefault;
    default: throw Error{cudaErrorNotSupported, "this device attribute is not emulated"};
  }
}

struct ErrorText {
  const char* name;
  const char* description;
};

ErrorText text_of(cudaError_t error) {
#define SIMT_ERROR(code, description)    \
  case code: return { #code, description \
    }
  switch (error) {
    SIMT_ERROR(cudaSuccess, "no error");
    SIMT_ERROR(cudaErrorInvalidValue, "invalid argument");
    SIMT_ERROR(cudaErrorMemoryAllocation, "out of memory");
    SIMT_ERROR(cudaErrorInvalidConfiguration, "invalid configuration argument");
    SIMT_ERROR(cudaErrorNoDevice, "no CUDA-capable device is detected");
    SIMT_ERROR(cudaErrorInvalidDevice, "invalid device ordinal");
    SIMT_ERROR(cudaErrorInvalidResourceHandle, "invalid resource handle");
    SIMT_ERROR(cudaErrorIllegalState, "the operation cannot be performed in the present state");
    SIMT_ERROR(cudaErrorNotSupported, "operation not supported");
    SIMT_ERROR(cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing");
    SIMT_ERROR(cudaErrorStreamCaptureInvalidated, "operation failed due to a previous error during capture");
    SIMT_ERROR(cudaErrorStreamCaptureMerge, "operation would merge separate capture sequences");
    SIMT_ERROR(cudaErrorStreamCaptureUnmatched, "capture was not ended in the same stream as it began");
    SIMT_ERROR(cudaErrorStreamCaptureUnjoined, "capturing stream has unjoined work");
    SIMT_ERROR(cudaErrorStreamCaptureIsolation, "dependency created on uncaptured work in another stream");
    SIMT_ERROR(cudaErrorStreamCaptureWrongThread, "capture was not ended in the same thread as it began");
    SIMT_ERROR(cudaErrorCapturedEvent, "operation not permitted on an event last recorded in a capture");
    default: return {"unrecognized error code", "unrecognized error code"};
  }
#undef SIMT_ERROR
}

}  // namespace

Counters& counters() { return global<Counters>(); }

std::int64_t setting(const char* name, std::int64_t fallback) {
  const char* text = std::getenv(name);
  return text != nullptr && *text != '\0' ? std::stoll(text) : fallback;
}

std::size_t device_memory_size() { return setting("SIMT_MEMORY_MIB", 8192) << 20; }

cudaError_t call(const Work& body) {
  const std::lock_guard lock(global<std::recursive_mutex>());
  try {
    require(device_count() > 0, cudaErrorNoDevice);
    body();
    return cudaSuccess;
  } catch (const Error& error) {
    if (error.misuse != nullptr) std::fprintf(stderr, "simt: %s\n", error.misuse);
    return last_error = error.code;
  }
}

}  // namespace simt

using namespace simt;

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return text_of(error).description; }

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaGetDeviceCount(int* count) {
  return call([&] { *count = device_count(); });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return call([&] {
    require(kernel != nullptr, cudaErrorInvalidDeviceFunction);
    *attributes = {};
  });
}

cudaError_t cudaSetDevice(int device) {
  return call([&] { check_device(device); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return call([&] {
    check_device(device);
    *properties = describe_device();
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return call([&] {
    check_device(device);
    *value = attribute_of(describe_device(), attribute);
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return call([&] {
    if (least != nullptr) *least = 0;
    if (greatest != nullptr) *greatest = -5;
  });
}
