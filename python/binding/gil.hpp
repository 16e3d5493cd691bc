// Releasing and taking the GIL, in a thread that may outlive the interpreter.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <optional>
#include <thread>

namespace tilemul::python {

/// Makes a call to Python's C interface that may have to take the GIL. While Python exits, a daemon
/// thread that asks for the GIL is unwound by pthread_exit, which aborts the process at the first
/// C++ destructor. The thread sleeps here instead, as Python itself has it do from 3.14.
template <class Call>
auto sleeping_at_exit(const Call& call) {
  try {
    return call();
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    sleeping_at_exit([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class HeldGil {
 public:
  HeldGil() = default;
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = sleeping_at_exit([] { return PyGILState_Ensure(); });
};

/// Runs `work` without the GIL, unless it is too little to be worth taking that back: beside a busy
/// thread, that can take 5 ms.
template <class Work>
auto without_gil(double operations, const Work& work) {
  // A few microseconds.
  constexpr double least = 1 << 15;
  std::optional<ReleasedGil> released;
  if (operations > least) released.emplace();
  return work();
}

}  // namespace tilemul::python
