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
#include "tilemul/quantized.hpp"

namespace bench {

/// Thrown by `prepare` when the library has no way, or only a reference loop, to run a case.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// With i4, B has an f16 scale for each group of this many k.
inline constexpr int group_size = 32;

/// C[m, n] = A B, row-major.
struct Case {
  /// B's type. A has it too, except that i8 meets u8, and i4 meets f32.
  tilemul::Type type = tilemul::Type::f32;
  int m = 0;
  int n = 0;
  int k = 0;
  bool a_transposed = false;
  bool b_transposed = false;
  /// Only tilemul is given such a case.
  bool c_transposed = false;
  /// The matrices of each tensor follow each other. A constant B has only one.
  int batch = 1;
  /// Whether B is constant, so that the library may prepare it beforehand.
  bool constant_b = false;
  /// How many copies of B the calls must take in turn; many, when it is to come from memory.
  std::size_t copies = 1;
  int threads = 1;
  Buffer a;
  Buffer b;
  /// Laid out as B is, with a group in place of each k.
  Buffer scales;
  Buffer c;

  [[nodiscard]] tilemul::Type a_type() const;
  /// f64 for f64, i32 for i8, and otherwise f32.
  [[nodiscard]] tilemul::Type c_type() const;
  [[nodiscard]] bool is_narrow() const { return tilemul::bits_of(type) <= 8; }
  [[nodiscard]] int lda() const { return a_transposed ? m : k; }
  [[nodiscard]] int ldb() const { return b_transposed ? k : n; }
  /// Of one matrix.
  [[nodiscard]] std::size_t a_bytes() const { return tilemul::storage_bytes(a_type(), {m, k}); }
  [[nodiscard]] std::size_t b_bytes() const { return tilemul::storage_bytes(type, {k, n}); }
  [[nodiscard]] std::size_t c_bytes() const { return tilemul::storage_bytes(c_type(), {m, n}); }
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

/// A matrix of `rows` x `columns` that may be stored transposed.
inline tilemul::View matrix(const Buffer& data, tilemul::Type type, int rows, int columns,
                            bool transposed) {
  if (!transposed) return {data.get(), type, {rows, columns}};
  if (type == tilemul::Type::i4)
    return tilemul::View(data.get(), type, {columns, rows}).transposed();
  return {data.get(), type, {rows, columns}, {1, rows}};
}

/// The same for a batch.
inline tilemul::View matrices(const Buffer& data, tilemul::Type type, int batch, int rows,
                              int columns, bool transposed) {
  if (transposed) return tilemul::View(data.get(), type, {batch, columns, rows}).transposed();
  return {data.get(), type, {batch, rows, columns}};
}

/// A runner that calls `call(a, b, c)` on each product of the batch.
template <class Call>
Runner looping_over_batch(const Case& p, const std::vector<Buffer>& b, const Call& call) {
  if (p.batch == 1) {
    return looping(b.size(), [=, &p](auto copy) { call(p.a.get(), b[copy].get(), p.c.get()); });
  }
  return looping(1, [call, &p, a_step = p.a_bytes(), b_step = p.b_bytes(),
                     c_step = p.c_bytes()](auto) {
    for (int item = 0; item < p.batch; ++item)
      call(p.a.get() + (item * a_step), p.b.get() + (item * b_step), p.c.get() + (item * c_step));
  });
}

/// B with its scales, if it has any.
tilemul::Quantized weights_of(const Case& problem);

std::string version();

/// `variant` is the program's argument, for a library that can be called in more than one way.
Runner prepare(const Case& problem, const std::string& variant);

}  // namespace bench
