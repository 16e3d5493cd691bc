// Two devices, with streams, events and graphs. Queued work runs only when something waits for it,
// and the streams then take turns, so a missing wait or a buffer that two streams share gives a
// wrong result. They are sm_80, unless TILEMUL_EMULATOR_SM is 90. TILEMUL_EMULATOR_POOLS=0 takes
// their memory pools away, and TILEMUL_EMULATOR_LOAD_ERROR is the status of loading any kernel.
#include <cuda_runtime.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "base/environment.hpp"
#include "memory.hpp"
#include "threads.hpp"

// NOLINTBEGIN(readability-identifier-naming): CUDA's names
inline namespace emulated {

struct Operation {
  cudaGraphNodeType type;
  /// False if it has to wait for another stream.
  std::function<bool()> try_to_run;
};

struct Graph {
  std::vector<Operation> operations;
};

struct Event {
  std::shared_ptr<bool> has_happened = std::make_shared<bool>(true);
};

struct Stream {};

namespace {

constexpr int device_count = 2;
constexpr std::size_t usual_shared_bytes = std::size_t{48} << 10U;
constexpr int multiprocessors = 4;
const bool is_hopper = tilemul::environment("TILEMUL_EMULATOR_SM") == "90";
const bool has_pools = tilemul::environment("TILEMUL_EMULATOR_POOLS") != "0";
const std::size_t most_shared_bytes = std::size_t{is_hopper ? 227U : 163U} << 10U;

struct State {
  std::mutex mutex;
  std::map<cudaStream_t, std::deque<Operation>> queues;
  std::map<cudaStream_t, Graph> captures;
  /// For each device and kernel.
  std::map<std::pair<int, const void*>, std::size_t> allowed_shared_bytes;
};

State& state = *new State();
Stream per_thread;
thread_local int current_device = 0;

template <class Action>
cudaError_t locked(const Action& action) {
  const std::scoped_lock lock(state.mutex);
  return action();
}

cudaError_t queue(cudaStream_t stream, Operation operation) {
  if (const auto capture = state.captures.find(stream); capture != state.captures.end()) {
    capture->second.operations.push_back(std::move(operation));
  } else {
    state.queues[stream].push_back(std::move(operation));
  }
  return cudaSuccess;
}

cudaError_t queue(cudaStream_t stream, cudaGraphNodeType type, std::function<void()> work) {
  return queue(stream, {type, [work = std::move(work)] {
                          work();
                          return true;
                        }});
}

cudaError_t drain() {
  if (!state.captures.empty()) return cudaErrorStreamCaptureUnsupported;
  while (!state.queues.empty()) {
    for (auto& [stream, operations] : state.queues) {
      if (operations.front().try_to_run()) operations.pop_front();
    }
    std::erase_if(state.queues, [](const auto& entry) { return entry.second.empty(); });
  }
  return cudaSuccess;
}

cudaError_t allocate_into(void** memory, std::size_t bytes, int device) {
  if (!state.captures.empty()) return cudaErrorStreamCaptureUnsupported;
  *memory = allocate(bytes, device);
  return *memory != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t queue_release(void* memory, cudaStream_t stream) {
  return locked([&] { return queue(stream, cudaGraphNodeTypeOther, [=] { release(memory); }); });
}

}  // namespace

Stream* const cudaStreamPerThread = &per_thread;

const char* cudaGetErrorString(cudaError_t status) {
  constexpr std::array messages{
      "no error",         "invalid argument",
      "out of memory",    "invalid configuration argument",
      "no driver",        "invalid device ordinal",
      "device not ready", "operation not permitted when stream is capturing"};
  return status < messages.size() ? messages.at(status) : "emulated failure";
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = device_count;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= device_count) return cudaErrorInvalidDevice;
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {"Emulator", is_hopper ? 9 : 8, 0, multiprocessors, std::size_t{16} << 30U};
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int /*device*/) {
  *value = has_pools ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() { return locked(drain); }

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  return locked([&] { return allocate_into(memory, bytes, current_device); });
}

cudaError_t cudaMallocManaged(void** memory, std::size_t bytes) {
  return locked([&] { return allocate_into(memory, bytes, managed); });
}

cudaError_t cudaMallocAsync(void** memory, std::size_t bytes, cudaStream_t /*stream*/) {
  return has_pools ? cudaMalloc(memory, bytes) : cudaErrorNotSupported;
}

cudaError_t cudaFree(void* memory) {
  queue_release(memory, nullptr);
  return cudaDeviceSynchronize();
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  return has_pools ? queue_release(memory, stream) : cudaErrorNotSupported;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return locked([&] {
    const int device = device_of(pointer);
    *attributes = {device == managed ? cudaMemoryTypeManaged : cudaMemoryTypeDevice, device};
    if (device == host) attributes->type = cudaMemoryTypeUnregistered;
    return cudaSuccess;
  });
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes,
                            cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  return locked([&] {
    // Pageable memory is read, or written, before the call returns.
    const auto* const first = static_cast<const std::byte*>(source);
    const bool from_host = device_of(source) == host;
    if (from_host) require_allocated(target, bytes, 1, Site::current());
    queue(stream, cudaGraphNodeTypeOther,
          [=, kept = std::vector(first, first + (from_host ? bytes : 0))] {
            std::memcpy(target, from_host ? kept.data() : first, bytes);
          });
    return device_of(target) == host ? drain() : cudaSuccess;
  });
}

cudaError_t cudaMemsetAsync(void* target, int value, std::size_t bytes, cudaStream_t stream) {
  return locked([&] {
    require_allocated(target, bytes, 1, Site::current());
    return queue(stream, cudaGraphNodeTypeMemset, [=] { std::memset(target, value, bytes); });
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new Stream();
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) { return locked(drain); }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return locked([&] {
    return queue(stream, {cudaGraphNodeTypeOther, [flag = event->has_happened] { return *flag; }});
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new Event();
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return locked([&] {
    event->has_happened = std::make_shared<bool>(false);
    return queue(stream, cudaGraphNodeTypeOther, [flag = event->has_happened] { *flag = true; });
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return locked([&] { return *event->has_happened ? cudaSuccess : cudaErrorNotReady; });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return locked([&] {
    *status = state.captures.contains(stream) ? cudaStreamCaptureStatusActive
                                              : cudaStreamCaptureStatusNone;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  return locked([&] {
    return state.captures.try_emplace(stream).second ? cudaSuccess : cudaErrorInvalidValue;
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  thread_local cudaStreamCaptureMode current = cudaStreamCaptureModeGlobal;
  std::swap(current, *mode);
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return locked([&] {
    *graph = new Graph(state.captures.extract(stream).mapped());
    return cudaSuccess;
  });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count) {
  *count = graph->operations.size();
  for (std::size_t index = 0; nodes != nullptr && index < *count; ++index)
    nodes[index] = &graph->operations[index];
  return cudaSuccess;
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  *type = node->type;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned /*flags*/) {
  *executable = new Graph(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return locked([&] {
    for (const Operation& operation : executable->operations) queue(stream, operation);
    return cudaSuccess;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return cudaGraphDestroy(executable);
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute /*attribute*/, int bytes) {
  const std::string error(tilemul::environment("TILEMUL_EMULATOR_LOAD_ERROR"));
  if (!error.empty()) return static_cast<cudaError_t>(std::stoi(error));
  return locked([&] {
    state.allowed_shared_bytes[{current_device, kernel}] = bytes;
    return std::cmp_less_equal(bytes, most_shared_bytes) ? cudaSuccess : cudaErrorInvalidValue;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*kernel*/,
                                                          int threads, std::size_t shared_bytes) {
  *blocks = std::min(512 / threads, static_cast<int>(most_shared_bytes / shared_bytes));
  return cudaSuccess;
}

cudaError_t queue_kernel(const void* kernel, std::function<void()> call,
                         const cudaLaunchConfig_t& config) {
  const auto blocks = static_cast<int>(config.gridDim.x);
  const auto threads = static_cast<int>(config.blockDim.x);
  const std::size_t shared_bytes = config.dynamicSmemBytes;
  GridShape shape{blocks, threads, shared_bytes, 1, false};
  for (const auto& [id, value] : std::span(config.attrs, config.numAttrs)) {
    if (id == cudaLaunchAttributeClusterDimension) {
      shape.cluster = static_cast<int>(value.clusterDim.x);
    } else {
      shape.starts_early = value.programmaticStreamSerializationAllowed != 0;
    }
  }
  return locked([&] {
    if (blocks <= 0 || threads <= 0 || threads > 1024 || threads % warp_size != 0 ||
        blocks % shape.cluster != 0 || shape.cluster > largest_cluster ||
        (!is_hopper && config.numAttrs > 0) ||
        shared_bytes >
            std::max(usual_shared_bytes, state.allowed_shared_bytes[{current_device, kernel}])) {
      return cudaErrorInvalidConfiguration;
    }
    return queue(config.stream, cudaGraphNodeTypeKernel,
                 [=, call = std::move(call)] { run_grid(call, shape); });
  });
}

}  // namespace emulated
// NOLINTEND(readability-identifier-naming)

// For Python's tests.
#pragma GCC visibility push(default)
extern "C" std::size_t emulator_queued_on(cudaStream_t stream) {
  return state.queues.contains(stream) ? state.queues[stream].size() : 0;
}
extern "C" std::size_t emulator_loaded_kernels() { return state.allowed_shared_bytes.size(); }
extern "C" void emulator_synchronize() { cudaDeviceSynchronize(); }
#pragma GCC visibility pop
