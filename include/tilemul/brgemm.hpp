// The batch-reduce kernel, for building convolutions, attention and the like:
//
//     C = beta * C + A[0] B[0] + A[1] B[1] + ...      and then, if wanted,      D = epilogue(C)
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "tilemul/matmul.hpp"

namespace tilemul {

/// Where the blocks of one operand start. Make it with one of the three functions below.
struct BlockPlaces {
  const void* base = nullptr;
  std::int64_t stride = 0;
  std::span<const std::int64_t> offsets;
  std::span<const void* const> addresses;
};

/// Strides and offsets count bytes, and may be negative or repeat.
inline BlockPlaces at_stride(const void* base, std::int64_t stride) {
  return {base, stride, {}, {}};
}
inline BlockPlaces at_offsets(const void* base, std::span<const std::int64_t> offsets) {
  return {offsets.empty() ? nullptr : base, 0, offsets, {}};
}
inline BlockPlaces at_addresses(std::span<const void* const> addresses) {
  return {nullptr, 0, {}, addresses};
}

struct BrgemmOptions {
  /// When zero, C is never read. With integers it is 0 or 1.
  double beta = 0;
  std::optional<Determinism> determinism = std::nullopt;
  /// D, of C's shape and any type and layout. Without it there is no `finish`.
  std::optional<View> output = std::nullopt;
  /// What `matmul` would do to its sums on their way to D. Its beta scales the old D.
  Options epilogue = {};
};

/// It is immutable, keeps no pointer, and may run on many threads at once. Once it is made, it
/// allocates nothing and starts no thread. C gets the bits of `matmul` on the blocks joined along
/// K.
class TILEMUL_API Brgemm {
 public:
  /// The last two axes of `a` [M, K] and `b` [K, N] describe one block. They may be of any type and
  /// layout, or packed, but have no scales. `c` [M, N] is i32 for two integers, and otherwise f32,
  /// or f64 if an operand is. No data is read.
  Brgemm(const ConstView& a, const ConstView& b, const View& c, const BrgemmOptions& options = {});
  // Copies share the state; without a move, no Brgemm is ever empty.
  Brgemm(const Brgemm&) = default;
  Brgemm& operator=(const Brgemm&) = default;
  ~Brgemm() = default;

  /// Enough for any count up to `most_blocks`. It is zero where the blocks are read in place.
  [[nodiscard]] std::size_t workspace_bytes(std::int64_t most_blocks) const;

  /// `c` must share no memory with a block, which is not checked.
  void run(std::int64_t count, const BlockPlaces& a, const BlockPlaces& b, void* c,
           std::span<std::byte> workspace = {}) const;

  /// Writes D, which is `tensors.c`, and may be C itself. `tensors.a` and `.b` are not used.
  void finish(const void* c, const Tensors& tensors) const;

 private:
  class State;
  std::shared_ptr<const State> state_;
};

}  // namespace tilemul
