// What the core asks of a GPU's back end, which is a library of its own. That library links nothing
// of the core's, so all that it is given is plain data.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "problem/problem.hpp"
#include "tilemul/device.hpp"
#include "tilemul/tile/source_kernel.hpp"

namespace tilemul {

/// A float A that `precision` int8 turns into the problem's A: contiguous codes, then f32 scales.
struct FloatActivations {
  Tensor floats;
  Index rows;
  /// Its own batch axes, innermost first.
  int batch_rank;
  std::array<Index, max_batch_rank> batch_sizes;
  std::array<Index, max_batch_rank> batch_strides;
  Index group;
  Index scale_offset;
  Index bytes;
};

struct DeviceRequest {
  int device;
  /// Zero lets the back end choose.
  int workers;
  Schedule schedule;
  Determinism determinism;
  std::optional<FloatActivations> activations;
};

/// Each may be in the device's memory or the host's. With activations, `a` holds the floats.
struct DeviceTensors {
  const std::byte* a;
  const std::byte* b;
  std::byte* c;
  const std::byte* bias;
  /// In the order of the problem's attribute_tensors.
  std::array<const std::byte*, std::tuple_size_v<decltype(Attributes::tensor_storage)>>
      attribute_tensors;
};

class DevicePlan {
 public:
  DevicePlan() = default;
  DevicePlan(const DevicePlan&) = delete;
  DevicePlan& operator=(const DevicePlan&) = delete;
  virtual ~DevicePlan() = default;

  /// Queues the product. It waits for it only if a tensor is the host's. `workspace` may be null.
  virtual void run(const DeviceTensors& tensors, void* stream, std::byte* workspace) const = 0;

  [[nodiscard]] virtual Index workspace_bytes() const = 0;
  [[nodiscard]] virtual int workers() const = 0;
  [[nodiscard]] virtual std::string summary() const = 0;
};

/// Its functions throw `Error`. A `device` is an index that `resolve` has returned.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// One description for each index.
  [[nodiscard]] virtual std::vector<std::string> devices() const = 0;
  /// Checks an index, and replaces `Device::current`.
  [[nodiscard]] virtual int resolve(int index, void* stream) const = 0;
  /// `problem` must outlive the result.
  [[nodiscard]] virtual std::unique_ptr<DevicePlan> plan(const Problem& problem,
                                                         const DeviceRequest& request) const = 0;

  [[nodiscard]] virtual bool is_on_host(const void* pointer) const = 0;
  /// Whether the work of `stream` can use this memory, which is the same device's.
  [[nodiscard]] virtual bool reaches(int /*device*/, void* /*stream*/,
                                     const void* /*memory*/) const {
    return true;
  }
  [[nodiscard]] virtual std::shared_ptr<std::byte> allocate(int device, Index bytes,
                                                            void* stream) const = 0;
  /// Between any two memories, after the stream's work. It returns when the copy is complete.
  virtual void copy(int device, void* target, const void* source, Index bytes,
                    void* stream) const = 0;
  virtual void synchronize(int device, void* stream) const = 0;
};

/// What only OpenCL needs: its buffers have no addresses, and its kernels come as text.
class OpenClBackend : public Backend {
 public:
  struct Adopted {
    std::shared_ptr<std::byte> data;
    Index bytes;
  };

  [[nodiscard]] virtual Adopted adopt(void* buffer) const = 0;
  virtual void launch(int device, const tile::Grid& grid, const tile::SourceKernel& kernel,
                      const tile::LaunchOptions& options) const = 0;
};

/// The one function that a back end exports. It gives null unless `version` is its own.
using BackendEntry = const Backend* (*)(const char* version);
inline constexpr const char* backend_entry_name = "tilemul_backend";

}  // namespace tilemul
