// The size of the pool, which also limits how much of PyTorch's team a product takes.
#include "threads.hpp"

#include <atomic>
#include <cstdlib>

#include "python.hpp"

namespace tilemul::python {
namespace {

/// Whether the user chose the pool's size. Otherwise PyTorch's own setting rules.
constinit std::atomic<bool> size_was_set{false};
constinit bool size_in_environment = false;

class TorchExecutor final : public Executor {
 public:
  explicit TorchExecutor(Executor& team) : team_(team) {}

  [[nodiscard]] int workers() const override {
    const bool limited = size_was_set || size_in_environment;
    return limited ? std::min(team_.workers(), num_threads()) : team_.workers();
  }
  void run(int count, Task task) override { team_.run(count, task); }

 private:
  Executor& team_;
};

}  // namespace

Executor* torch_executor() {
  // Never destroyed: a daemon thread may be in a product while the process exits.
  static Executor* const executor =
      openmp_executor() != nullptr ? new TorchExecutor(*openmp_executor()) : nullptr;
  return executor;
}

void define_threads(nb::module_& module) {
  const char* const size = std::getenv("TILEMUL_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
  size_in_environment = size != nullptr && *size != 0;
  try {
    // From now on a fork is noticed, after which PyTorch's team must not be used.
    num_threads();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first product reports it
  }
  module.def("get_num_threads", &num_threads);
  module.def("set_num_threads", [](int count) {
    set_num_threads(count);
    size_was_set = count > 0;
  });
}

}  // namespace tilemul::python
