// Executors and the pool's size in the C interface. A handle is the address of an `Executor`.
#include "api/c/arguments.hpp"

using namespace tilemul;
using namespace tilemul::c_api;

namespace {

class CallbackExecutor final : public Executor {
 public:
  CallbackExecutor(int workers, tilemul_run_tasks run_tasks, void* context)
      : workers_(workers), run_tasks_(run_tasks), context_(context) {}

  [[nodiscard]] int workers() const override { return workers_; }
  void run(int count, Task task) override {
    run_tasks_(
        context_, count, [](void* erased, int index) { (*static_cast<Task*>(erased))(index); },
        &task);
  }

 private:
  int workers_;
  tilemul_run_tasks run_tasks_;
  void* context_;
};

tilemul_executor* handle_of(Executor* executor) {
  return reinterpret_cast<tilemul_executor*>(executor);
}

}  // namespace

tilemul_status tilemul_executor_create(int workers, tilemul_run_tasks run, void* context,
                                       tilemul_executor** executor) {
  return guarded([&] {
    if (workers < 1) fail("workers is ", workers, "; use 1 or more");
    tilemul_executor*& result = required(executor, "executor");
    result = handle_of(new CallbackExecutor(workers, required(run, "run"), context));
  });
}

void tilemul_executor_destroy(tilemul_executor* executor) {
  delete dynamic_cast<CallbackExecutor*>(executor_of(executor));
}

tilemul_executor* tilemul_serial_executor() { return handle_of(&serial_executor()); }

tilemul_executor* tilemul_pool_executor() { return handle_of(&pool_executor()); }

tilemul_executor* tilemul_openmp_executor() {
  Executor* found = nullptr;
  guarded([&] { found = openmp_executor(); });
  return handle_of(found);
}

void tilemul_set_default_executor(tilemul_executor* executor) {
  set_default_executor(executor_of(executor));
}

tilemul_status tilemul_set_num_threads(int count) {
  return guarded([&] { set_num_threads(count); });
}

tilemul_status tilemul_get_num_threads(int* count) {
  return guarded([&] { required(count, "count") = num_threads(); });
}
