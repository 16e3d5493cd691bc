// What each library in the race implements. `harness.cpp` supplies main, the data and the clock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "buffer.hpp"
#include "tilemul/types.hpp"

namespace bench {

/// Thrown by `prepare` when the library has no way, or only a reference loop, to run a case.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// C[m, n] = A B, row-major. C is f64 if the operands are, and otherwise f32.
struct Case {
  tilemul::Type type = tilemul::Type::f32;
  int m = 0;
  int n = 0;
  int k = 0;
  bool a_transposed = false;
  bool b_transposed = false;
  /// Whether B is constant, so that the library may prepare it beforehand.
  bool constant_b = false;
  /// How many copies of B the calls must take in turn; many, when it is to come from memory.
  std::size_t copies = 1;
  int threads = 1;
  Buffer a;
  Buffer b;
  Buffer c;

  [[nodiscard]] int lda() const { return a_transposed ? m : k; }
  [[nodiscard]] int ldb() const { return b_transposed ? k : n; }
  [[nodiscard]] std::size_t b_bytes() const;
  /// `copies` copies of B as it lies.
  [[nodiscard]] std::vector<Buffer> plain_copies() const;
};

/// Makes that many calls.
using Runner = std::function<void(std::int64_t calls)>;

/// A runner whose loop calls `call(copy of B)` directly.
template <class Call>
Runner looping(std::size_t copies, const Call& call) {
  return [copies, call = Call(call), copy = std::size_t{0}](std::int64_t calls) mutable {
    for (; calls > 0; --calls) {
      call(copy);
      copy = copy + 1 == copies ? 0 : copy + 1;
    }
  };
}

std::string version();

/// `variant` is the program's argument, for a library that can be called in more than one way.
Runner prepare(const Case& problem, const std::string& variant);

}  // namespace bench
