// Memory, graphs and clocks on a GPU.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

namespace bench {

inline void require(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

inline std::shared_ptr<std::byte> device_memory(std::size_t bytes) {
  void* memory = nullptr;
  require(cudaMalloc(&memory, std::max<std::size_t>(bytes, 1)));
  return {static_cast<std::byte*>(memory), [](std::byte* data) { cudaFree(data); }};
}

/// Several calls captured as one graph, so that the host's time to launch them does not count.
class Replay {
 public:
  /// `call` queues one on `stream`, and is given its number.
  Replay(cudaStream_t stream, int calls, const std::function<void(int)>& call)
      : stream_(stream), calls_(calls) {
    call(0);
    require(cudaStreamSynchronize(stream));
    cudaGraph_t graph = nullptr;
    require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int number = 0; number < calls; ++number) call(number);
    require(cudaStreamEndCapture(stream, &graph));
    require(cudaGraphInstantiate(&executable_, graph, 0));
    require(cudaGraphDestroy(graph));
    require(cudaEventCreate(&start_));
    require(cudaEventCreate(&end_));
  }
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay() {
    cudaGraphExecDestroy(executable_);
    cudaEventDestroy(start_);
    cudaEventDestroy(end_);
  }

  /// Of one call.
  [[nodiscard]] double seconds() const {
    require(cudaEventRecord(start_, stream_));
    require(cudaGraphLaunch(executable_, stream_));
    require(cudaEventRecord(end_, stream_));
    require(cudaEventSynchronize(end_));
    float milliseconds = 0;
    require(cudaEventElapsedTime(&milliseconds, start_, end_));
    return milliseconds / 1e3 / calls_;
  }

 private:
  cudaStream_t stream_;
  int calls_;
  cudaGraphExec_t executable_ = nullptr;
  cudaEvent_t start_ = nullptr;
  cudaEvent_t end_ = nullptr;
};

}  // namespace bench
