// The OpenCL back end, as the core sees it.
#include "backend/backend.hpp"

#include "opencl/plan.hpp"
#include "opencl/tile_launch.hpp"

namespace tilemul::opencl {
namespace {

std::shared_ptr<Queue> queue_of(int device, void* stream) {
  return Queue::of(targets()[device], stream);
}

class Implementation final : public OpenClBackend {
 public:
  [[nodiscard]] std::vector<std::string> devices() const override {
    std::vector<std::string> descriptions;
    for (const DeviceTraits& target : guarded(targets)) descriptions.push_back(target.description);
    return descriptions;
  }

  [[nodiscard]] int resolve(int index, void* stream) const override {
    return guarded([&] {
      const Index count = std::ssize(targets());
      if (index == Device::current && stream == nullptr) return 0;
      if (index == Device::current) {
        return target_of(cl::CommandQueue(static_cast<cl_command_queue>(stream), true)
                             .getInfo<CL_QUEUE_DEVICE>())
            .index;
      }
      if (index < 0 || index >= count)
        fail("this machine has ", count, "; use an index below that");
      return index;
    });
  }

  [[nodiscard]] std::unique_ptr<DevicePlan> plan(const Problem& problem,
                                                 const DeviceRequest& request) const override {
    return plan_product(problem, request);
  }

  [[nodiscard]] bool is_on_host(const void* pointer) const override {
    return !allocation_at(pointer);
  }

  [[nodiscard]] bool reaches(int device, void* stream, const void* memory) const override {
    return guarded(
        [&] { return allocation_at(memory)->context == queue_of(device, stream)->context()(); });
  }

  [[nodiscard]] std::shared_ptr<std::byte> allocate(int device, Index bytes,
                                                    void* stream) const override {
    return guarded([&] { return allocate_buffer(queue_of(device, stream)->commands(), bytes); });
  }

  void copy(int device, void* target, const void* source, Index bytes,
            void* stream) const override {
    guarded([&] {
      // Without a stream, memory is reached through the queue that it was allocated for.
      for (const void* pointer : {source, static_cast<const void*>(target)}) {
        if (const auto allocation = allocation_at(pointer); allocation && stream == nullptr)
          stream = allocation->queue();
      }
      const std::shared_ptr<Queue> queue = queue_of(device, stream);
      require_reachable("source", source, {0, bytes}, queue->context()(), {});
      require_reachable("target", target, {0, bytes}, queue->context()(), {});
      queue->copy(target, source, bytes);
    });
  }

  void synchronize(int device, void* stream) const override {
    guarded([&] { queue_of(device, stream)->commands().finish(); });
  }

  [[nodiscard]] Adopted adopt(void* buffer) const override {
    return guarded([&] { return adopt_buffer(cl::Buffer(static_cast<cl_mem>(buffer), true)); });
  }

  void launch(int device, const tile::Grid& grid, const tile::SourceKernel& kernel,
              const tile::LaunchOptions& options) const override {
    guarded([&] { launch_tiles(*queue_of(device, options.stream), grid, kernel, options); });
  }
};

}  // namespace
}  // namespace tilemul::opencl

extern "C" TILEMUL_API const tilemul::Backend* tilemul_backend(const char* version) {
  static const auto* const backend = new tilemul::opencl::Implementation();
  return std::string_view(version) == TILEMUL_VERSION ? backend : nullptr;
}
