// Finding the devices, and loading the kernels on one.
#include "cuda/gpu.hpp"

#include <map>
#include <vector>

#include "base/environment.hpp"
#include "cuda/status.hpp"

namespace tilemul::cuda {
namespace {

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp properties{};
  require_success(cudaGetDeviceProperties(&properties, device), "describe device ", device);
  return properties;
}

int architecture_of(const cudaDeviceProp& properties) {
  return (10 * properties.major) + properties.minor;
}

std::string toolkit_version() {
  return text("CUDA ", CUDART_VERSION / 1000, ".", CUDART_VERSION % 1000 / 10);
}

/// What the user can do about a kernel that does not load. It is empty if nothing is known.
std::string remedy_for(cudaError_t status, int architecture) {
  const std::string rebuild = text("build tilemul with ", architecture,
                                   architecture == 90 ? "a" : "", "-real in CUDAARCHS");
  const std::string update = text("update NVIDIA's driver to one for ", toolkit_version());
  switch (status) {
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
      return text("this build has no code for it, so ", rebuild);
    case cudaErrorUnsupportedPtxVersion:
      return text("the driver is too old to compile them, so ", update, ", or ", rebuild);
    case cudaErrorJitCompilerNotFound:
    case cudaErrorJitCompilationDisabled:
      return text("the driver's PTX compiler is missing or turned off, so restore it, or ",
                  rebuild);
    case cudaErrorInvalidKernelImage:
      return text("the driver cannot read them, so ", update);
    default:
      return "";
  }
}

/// Loads a kernel on the current device, and says how many of its workers fit there.
int load(const Kernel& kernel, const Gpu& gpu) {
  const auto* const function = reinterpret_cast<const void*>(kernel.function);
  const cudaError_t status = cudaFuncSetAttribute(
      function, cudaFuncAttributeMaxDynamicSharedMemorySize, gpu.shared_bytes.at(kernel.function));
  if (const std::string remedy = remedy_for(status, gpu.architecture); !remedy.empty()) {
    static_cast<void>(cudaGetLastError());
    fail("CUDA cannot load the kernels for sm_", gpu.architecture, ": ", cudaGetErrorString(status),
         "; ", remedy);
  }
  require_success(status, "load the kernels for sm_", gpu.architecture);
  int count = 0;
  require_success(
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, function, kernel.threads,
                                                    static_cast<std::size_t>(kernel.shared_bytes)),
      "fit a kernel to the device");
  return std::max(count * gpu.usable_by(kernel.cluster) / kernel.cluster.size(), 1);
}

Gpu describe(int device) {
  const cudaDeviceProp properties = properties_of(device);
  Gpu gpu{{properties.multiProcessorCount, architecture_of(properties)}, device, {}};
  if (gpu.architecture < 80) {
    fail("cuda:", device, " is ", properties.name, ", which is sm_", gpu.architecture,
         "; use a device of sm_80 or later, or the cpu");
  }
  std::vector tables{half_kernels(), other_kernels(), thin_kernels()};
  const std::string_view hopper = environment("TILEMUL_CUDA_HOPPER");
  if (!hopper.empty() && hopper != "0" && hopper != "1" && hopper != "always")
    fail("TILEMUL_CUDA_HOPPER is '", hopper, "'; use 0, 1 or always");
  if (hopper != "0" && gpu.architecture == 90) {
#ifdef TILEMUL_HAS_HOPPER
    tables.push_back(hopper_kernels());
    tables.push_back(light_kernels());
    gpu.starts_kernels_early = true;
    gpu.prefers_tma = hopper == "always";
#else
    if (!hopper.empty()) {
      fail(
          "TILEMUL_CUDA_HOPPER is set, but this build lacks sm_90a; add 90a-real to CUDAARCHS, or "
          "unset it");
    }
#endif
  }
  for (const std::span<const Kernel> table : tables) {
    for (const Kernel& kernel : table) {
      gpu.kernels[{kernel.math, kernel.reader}].emplace_back(kernel);
      int& most_bytes = gpu.shared_bytes[kernel.function];
      most_bytes = std::max(most_bytes, kernel.shared_bytes);
    }
  }
  return gpu;
}

}  // namespace

const LoadedKernel& LazyKernel::loaded_on(const Gpu& gpu) const {
  if (is_loaded_) return loaded_;
  const std::scoped_lock lock(mutex_);
  if (!is_loaded_) {
    const DeviceScope scope(gpu.device);
    loaded_ = {*this, load(*this, gpu)};
    is_loaded_ = true;
  }
  return loaded_;
}

LaunchShape::LaunchShape(Index blocks, int threads, Index shared_bytes, cudaStream_t stream)
    : config_{{static_cast<unsigned>(blocks)},
              {static_cast<unsigned>(threads)},
              static_cast<std::size_t>(shared_bytes),
              stream,
              attributes_.data(),
              0} {}

LaunchShape::LaunchShape(const Kernel& kernel, int workers, cudaStream_t stream)
    : LaunchShape(Index{workers} * kernel.cluster.size(), kernel.threads, kernel.shared_bytes,
                  stream) {
  if (kernel.cluster.size() == 1) return;
  cudaLaunchAttribute& cluster = attributes_[config_.numAttrs++];
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {static_cast<unsigned>(kernel.cluster.size()), 1, 1};
}

void LaunchShape::allow_early_start() {
  cudaLaunchAttribute& early = attributes_[config_.numAttrs++];
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
}

int device_count() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    static_cast<void>(cudaGetLastError());
    fail("NVIDIA's driver is missing, or too old for ", toolkit_version());
  }
  require_success(status, "find a device");
  return count;
}

std::string description_of(int device) {
  const cudaDeviceProp properties = properties_of(device);
  return text(properties.name, ", sm_", architecture_of(properties), ", ",
              properties.multiProcessorCount, " multiprocessors, ",
              properties.totalGlobalMem >> 20U, " MiB");
}

const Gpu& gpu_at(int device) {
  // Never destroyed, since other threads may still multiply while the process ends.
  static auto& known = *new std::pair<std::mutex, std::map<int, Gpu>>();
  auto& [mutex, gpus] = known;
  const std::scoped_lock lock(mutex);
  const auto found = gpus.find(device);
  return (found != gpus.end() ? found : gpus.emplace(device, describe(device)).first)->second;
}

}  // namespace tilemul::cuda
