// Reading and writing a run of neighbours in a row of any tensor, with one choice of type for all.
// The functions stay out of line: every kernel has them, and their registers must not add up.
#pragma once

#include "cuda/jobs.hpp"
#include "cuda/kernels/numbers.cuh"

namespace tilemul::cuda {

template <class T>
struct alignas(sizeof(T) == 1 ? 8 : piece_bytes) Run {
  T at[run_length];
};

/// Two neighbouring sums, as a lane holds them.
template <class T>
struct alignas(2 * sizeof(T)) Pair {
  T first;
  T second;
};

/// Neighbours that are moved as one.
template <class T, int Count>
struct alignas(Count * sizeof(T)) Several {
  T at[Count];
};

/// The run whose elements are `function` of those of `runs`.
template <class Function, class... Runs>
__device__ __forceinline__ auto each(const Function& function, const Runs&... runs) {
  Run<decltype(function(runs.at[0]...))> result;
#pragma unroll
  for (int index = 0; index < run_length; ++index) result.at[index] = function(runs.at[index]...);
  return result;
}

template <class To, class From>
__device__ __forceinline__ Run<To> cast(const Run<From>& run) {
  return each([](From value) { return static_cast<To>(value); }, run);
}

template <class T>
__device__ __forceinline__ Run<T> run_of(T value) {
  return each([=] { return value; });
}

/// Where a run starts, and how many of its elements exist.
struct Spot {
  Index item;
  Index row;
  Index column;
  int count;
};

__device__ __forceinline__ int count_from(Index column, Index columns) {
  return columns - column < run_length ? static_cast<int>(columns - column) : run_length;
}

__device__ __forceinline__ bool is_aligned(const std::byte* address, int bytes) {
  return (reinterpret_cast<std::uintptr_t>(address) & (bytes - 1)) == 0;
}

/// Calls `use` with a value of one of two types, which keeps the choice out of its loops.
template <class IfTrue, class IfFalse, class Use>
__device__ __forceinline__ void choose(bool condition, const Use& use) {
  condition ? use(IfTrue{}) : use(IfFalse{});
}

/// Calls `use` with a zero of the unsigned type that an element of up to 32 bits is moved as.
template <class Use>
__device__ __forceinline__ auto with_unit(int bits, const Use& use) {
  if (bits == 32) return use(std::uint32_t{});
  if (bits == 16) return use(std::uint16_t{});
  return use(std::uint8_t{});
}

/// Whether a run can be moved as a whole.
__device__ __forceinline__ bool is_vector(const Axis& columns, const std::byte* first, int bits,
                                          int count) {
  return count == run_length && bits >= 8 && columns.is_contiguous(bits) &&
         is_aligned(first, bits == 8 ? run_length : piece_bytes);
}

inline __device__ __noinline__ Word read_code(const std::byte* data, Index nibble, int bits) {
  const std::byte* const address = data + (nibble >> 1);
  if (bits > 8 && is_aligned(address, bits / 8)) {
    return bits == 32 ? ptx::read_global<Word>(address) : ptx::read_global<std::uint16_t>(address);
  }
  Word code = 0;
#pragma unroll 1
  for (int bit = 0; bit < bits; bit += 8)
    code |= Word{ptx::read_global<std::uint8_t>(address + (bit / 8))} << bit;
  return code >> (4 * (nibble & 1));
}

inline __device__ __noinline__ void write_code(std::byte* address, int bits, Word code) {
  if (is_aligned(address, bits / 8)) {
    with_unit(bits,
              [&](auto unit) { ptx::write_global(address, static_cast<decltype(unit)>(code)); });
    return;
  }
#pragma unroll 1
  for (int bit = 0; bit < bits; bit += 8)
    ptx::write_global(address + (bit / 8), static_cast<std::uint8_t>(code >> bit));
}

inline __device__ __noinline__ Index offset_along(const Axis& axis, Index position) {
  return axis.offset(position);
}

/// `row` is in nibbles. Elements past `count` are zero, or repeat the others.
inline __device__ __noinline__ Run<Word> read_codes(const Elements& from, int bits, Index row,
                                                    Index column, int count) {
  const Axis& columns = from.columns;
  if (columns.is_broadcast()) return run_of(read_code(from.data, row, bits));
  const std::byte* const first = from.data + ((row + offset_along(columns, column)) >> 1);
  if (is_vector(columns, first, bits, count)) {
    return with_unit(
        bits, [&](auto unit) { return cast<Word>(ptx::read_global<Run<decltype(unit)>>(first)); });
  }
  int index = 0;
  // Without calls in between, all the loads are under way at once.
  if (const Index step = columns.outer / 2; columns.block == 1 && columns.shift == 0 && bits >= 8 &&
                                            is_aligned(first, bits / 8) &&
                                            (step & ((bits / 8) - 1)) == 0) {
    return with_unit(bits, [&](auto unit) {
      return each([&]() -> Word {
        const int at = index++;
        return at < count ? ptx::read_global<decltype(unit)>(first + (at * step)) : 0;
      });
    });
  }
  return each([&] {
    const int at = index++;
    return at < count ? read_code(from.data, row + offset_along(columns, column + at), bits) : 0;
  });
}

inline __device__ __noinline__ void write_codes(const Elements& to, int bits, Index row,
                                                Index column, int count, Run<Word> codes) {
  auto* const data = const_cast<std::byte*>(to.data);
  std::byte* const first = data + ((row + offset_along(to.columns, column)) >> 1);
  if (is_vector(to.columns, first, bits, count)) {
    with_unit(bits, [&](auto unit) { ptx::write_global(first, cast<decltype(unit)>(codes)); });
    return;
  }
#pragma unroll
  for (int at = 0; at < run_length; ++at) {
    if (at < count)
      write_code(data + ((row + offset_along(to.columns, column + at)) >> 1), bits, codes.at[at]);
  }
}

inline __device__ __noinline__ float decode_apart(Type type, Word code) {
  return decode(type, code);
}

inline __device__ __noinline__ Run<float> decode(Type type, Run<Word> codes) {
  const auto as = [&](Type known) {
    return each([=](Word code) { return decode(known, code); }, codes);
  };
  if (type == Type::f32) return as(Type::f32);
  if (type == Type::f16) return as(Type::f16);
  if (type == Type::bf16) return as(Type::bf16);
  if (type == Type::e4m3) return as(Type::e4m3);
  if (type == Type::i8) return as(Type::i8);
  return each([=](Word code) { return decode_apart(type, code); }, codes);
}

inline __device__ __noinline__ Run<Word> encode(Type type, Run<float> values, bool saturate) {
  switch (type) {
    case Type::f32:
      return each([](float x) { return bits_as<Word>(x); }, values);
    case Type::f16:
      return each([](float x) { return ptx::pack_pair<Float16>(x, 0); }, values);
    case Type::bf16:
      return each([](float x) { return ptx::pack_pair<BFloat16>(x, 0); }, values);
    case Type::i32:
      return each([](float x) { return encode_integer<std::int32_t>(x); }, values);
    case Type::i8:
      return each([](float x) { return encode_integer<std::int8_t>(x); }, values);
    case Type::u8:
      return each([](float x) { return encode_integer<std::uint8_t>(x); }, values);
    default:
      return each([=](float x) { return encode_float8(type, x, saturate); }, values);
  }
}

/// Each element as a `Number`: float, double, or `Index` for one that is whole. `type` is the
/// tensor's own, or another of that size.
template <class Number>
__device__ __noinline__ Run<Number> load(const Elements& from, Type type, const Batch& batch,
                                         Spot spot) {
  if (from.data == nullptr) return run_of(static_cast<Number>(from.number));
  const Index row = from.row_offset(batch, spot.item, spot.row);
  const Run<Word> codes =
      read_codes(from, from.bits < 32 ? from.bits : 32, row, spot.column, spot.count);
  if (type == Type::f64) {
    const auto join = [](Word low, Word high) {
      return static_cast<Number>(bits_as<double>((std::uint64_t{high} << 32U) | low));
    };
    return each(join, codes, read_codes(from, 32, row + 8, spot.column, spot.count));
  }
  if (type == Type::i32) return cast<Number>(cast<std::int32_t>(codes));
  return cast<Number>(decode(type, codes));
}

template <class Number>
__device__ __forceinline__ Run<Number> load(const Elements& from, const Batch& batch, Spot spot) {
  return load<Number>(from, from.type, batch, spot);
}

/// Rounds each value once.
template <class Number>
__device__ __noinline__ void store(const Elements& to, const Batch& batch, Spot spot,
                                   Run<Number> values, bool saturate) {
  const Index row = to.row_offset(batch, spot.item, spot.row);
  const auto write = [&](int nibble, const Run<Word>& codes) {
    write_codes(to, to.bits < 32 ? to.bits : 32, row + nibble, spot.column, spot.count, codes);
  };
  if (to.type == Type::f64) {
    const auto bits =
        each([](Number x) { return bits_as<std::uint64_t>(static_cast<double>(x)); }, values);
    write(0, cast<Word>(bits));
    write(8, each([](std::uint64_t both) { return static_cast<Word>(both >> 32U); }, bits));
  } else if (std::is_same_v<Number, float> || to.type == Type::f32) {
    write(0, encode(to.type, cast<float>(values), saturate));
  } else if (to.type != Type::i32) {
    const auto narrow = [](Number x) { return round_to_odd(static_cast<double>(x)); };
    write(0, encode(to.type, each(narrow, values), saturate));
  } else if constexpr (std::is_integral_v<Number>) {
    write(
        0,
        each([](Index x) { return static_cast<Word>(std::clamp<Index>(x, INT32_MIN, INT32_MAX)); },
             values));
  } else {
    write(0, each([](Number x) { return encode_integer<std::int32_t>(x); }, values));
  }
}

}  // namespace tilemul::cuda
