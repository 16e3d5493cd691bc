// The instructions that a warp runs together, and the arithmetic of halves. The numbers are those
// of the library's scalar reference, so that the kernels' own codecs are tested against it.
#pragma once

#include <cstdint>

#include "threads.hpp"
#include "tilemul/types.hpp"

#pragma GCC visibility push(default)

inline namespace emulated {

struct MmaOperands {
  /// f32 stands for tf32.
  tilemul::Type a_type;
  tilemul::Type b_type;
  const void* a;
  const void* b;
  void* sums;
};

/// Sums in f32 are rounded as `tensor_cores.hpp` says for the emulated device.
void run_mma(std::span<void* const, warp_size> operands);

struct LoadOperands {
  bool transposed;
  const std::byte* row;
  std::uint32_t* words;
};

/// It also faults if the rows of one matrix share a bank.
void run_load_matrices(std::span<void* const, warp_size> operands);

struct StoreOperands {
  bool transposed;
  std::byte* row;
  const std::uint32_t* words;
};

/// Likewise.
void run_store_matrices(std::span<void* const, warp_size> operands);

struct ExchangeOperands {
  int mask;
  std::uint64_t given;
  std::uint64_t received;
};

void run_exchange(std::span<void* const, warp_size> operands);

double decode_code(tilemul::Type type, std::uint32_t code);
std::uint32_t encode_value(tilemul::Type type, double value);

}  // namespace emulated

#pragma GCC visibility pop
