// Which element of a matrix each lane holds, as the PTX manual gives it for each instruction. The
// kernels have tables of their own, and a test compares these with CuTe's.
#pragma once

#include <cstdint>

inline namespace emulated {

struct Cell {
  int row;
  int column;
};

/// Element `index` of a lane's share of A, for elements of `bytes`.
constexpr Cell cell_of_a(int bytes, int lane, int index) {
  const int group = lane >> 2;
  const int in_group = lane % 4;
  switch (bytes) {
    case 8:  // m8n8k4
      return {group, in_group};
    case 4:  // m16n8k8
      return {index == 0 || index == 2 ? group : group + 8, index < 2 ? in_group : in_group + 4};
    case 2:  // m16n8k16
      return {index % 4 < 2 ? group : group + 8,
              (in_group * 2) + (index & 1) + (index < 4 ? 0 : 8)};
    default:  // m16n8k32
      return {index % 8 < 4 ? group : group + 8,
              (in_group * 4) + (index & 3) + (index < 8 ? 0 : 16)};
  }
}

/// The row is k.
constexpr Cell cell_of_b(int bytes, int lane, int index) {
  const int group = lane >> 2;
  const int in_group = lane % 4;
  switch (bytes) {
    case 8:
      return {in_group, group};
    case 4:
      return {index == 0 ? in_group : in_group + 4, group};
    case 2:
      return {(in_group * 2) + (index & 1) + (index < 2 ? 0 : 8), group};
    default:
      return {(in_group * 4) + (index & 3) + (index < 4 ? 0 : 16), group};
  }
}

constexpr Cell cell_of_sums(int lane, int index) {
  return {index < 2 ? lane >> 2 : (lane >> 2) + 8, (lane % 4 * 2) + (index & 1)};
}

/// Half `index` of a lane's eight after `ldmatrix`. The row is the lane that gave its address.
constexpr Cell cell_of_loaded(bool transposed, int lane, int index) {
  const int line = lane / 4;
  const int within = (lane % 4 * 2) + (index % 2);
  return {(index / 2 * 8) + (transposed ? within : line), transposed ? line : within};
}

/// Sum `index` of a thread of a warpgroup, after `wgmma`.
constexpr Cell cell_of_group_sums(int thread, int index) {
  const Cell within = cell_of_sums(thread % 32, index % 4);
  return {(thread / 32 * 16) + within.row, (index / 4 * 8) + within.column};
}

/// The swizzle of 128 bytes, which works on the bits of an address in shared memory.
constexpr std::uint32_t swizzled_by_128(std::uint32_t address) {
  return address ^ (((address >> 7U) & 7U) << 4U);
}

/// Where `wgmma` finds an element of `bytes`, given a descriptor with that swizzle.
constexpr std::uint32_t address_of(std::uint64_t descriptor, bool is_transposed, int bytes,
                                   int line, int k) {
  const auto field = [&](unsigned first_bit) {
    return static_cast<int>((descriptor >> first_bit) & 0x3FFFU) * 16;
  };
  const int start = field(0);
  const int leading = field(16);
  const int stride = field(32);
  const int in_row = 128 / bytes;
  return swizzled_by_128(is_transposed
                             ? start + (line / in_row * leading) + (k / 8 * stride) +
                                   (k % 8 * 128) + (line % in_row * bytes)
                             : start + (line / 8 * stride) + (line % 8 * 128) + (k * bytes));
}

}  // namespace emulated
