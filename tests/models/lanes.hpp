// The vector structs of the wide x86 sets, lane by lane, written from the instructions'
// definitions. With them the kernels' own source runs on any CPU.
#pragma once

#include "cpu/kernels/prelude.hpp"

namespace tilemul::test::model {

/// The arithmetic that takes the time, compiled apart and optimised. Each adds to `sums` in place.
void fma_lanes(float* sums, const float* a, const float* b, int lanes);
void fma_lanes(double* sums, const double* a, const double* b, int lanes);
/// vpdpbusd.
void dot_bytes(std::uint32_t* sums, const std::uint8_t* u, const std::int8_t* s, int lanes);
/// vpmaddwd and vpaddd.
void dot_halves(std::uint32_t* sums, const std::int16_t* a, const std::int16_t* b, int lanes);
/// vpmaddubsw, which saturates.
void multiply_byte_pairs(std::int16_t* products, const std::uint8_t* u, const std::int8_t* s,
                         int pairs);
/// vdpbf16ps: the odd product first, then the even one, with subnormals taken as zero.
void dot_bf16(float* sums, const std::uint16_t* a, const std::uint16_t* b, int lanes);

template <class Lane, class Vector>
Lane* lanes_of(Vector& vector) {
  return reinterpret_cast<Lane*>(&vector);
}

/// `Vector{lane(0), lane(1), ...}`
template <class Vector, class Lane>
Vector each(const Lane& lane) {
  Vector result = {};
  using Element = std::remove_reference_t<decltype(result[0])>;
  for (std::size_t index = 0; index < sizeof result / sizeof(Element); ++index) {
    result[index] = static_cast<Element>(lane(static_cast<Index>(index)));
  }
  return result;
}

template <class T, int Lanes>
struct Common {
  using Scalar = T;
  using Vector = VectorOf<T, Lanes>;
  static constexpr std::string_view name = "model_of_avx512";
  static constexpr bool masks_lanes = true;
  static constexpr int lanes = Lanes;
  static constexpr int registers = sizeof(Vector) == 64 ? 32 : 16;
  static constexpr int main_vectors = registers / 8;

  static Vector load(const std::byte* at) { return load_bytes(at, sizeof(Vector)); }
  static void store(std::byte* at, Vector values) { store_first(at, values, Lanes); }
  /// The instruction faults unless its address is aligned.
  static void stream(std::byte* at, Vector values) {
    if (std::bit_cast<std::uintptr_t>(at) % sizeof(Vector) != 0) __builtin_trap();
    store(at, values);
  }
  static void finish_streaming() {}
  static Vector load_first(const std::byte* at, Index count) {
    return load_bytes(at, count * Index{sizeof(T)});
  }
  static void store_first(std::byte* at, Vector values, Index count) {
    std::memcpy(at, &values, static_cast<std::size_t>(count) * sizeof(T));
  }
  static void store_halves(std::byte* lower, std::byte* upper, Vector values) {
    constexpr std::size_t half = sizeof(Vector) / 2;
    std::memcpy(upper, reinterpret_cast<const std::byte*>(&values) + half, half);
    std::memcpy(lower, &values, half);
  }
  static Vector load_bytes(const std::byte* at, Index count) {
    Vector values = {};
    std::memcpy(&values, at, static_cast<std::size_t>(count));
    return values;
  }
  static void copy_bytes(std::byte* to, const std::byte* from, Index count) {
    std::memcpy(to, from, static_cast<std::size_t>(count));
  }
  static Vector splat(T value) {
    return each<Vector>([&](Index /*lane*/) { return value; });
  }
  static Vector broadcast(const std::byte* at) { return splat(read<T>(at)); }
  static Vector fma(Vector a, Vector b, Vector sum) {
    fma_lanes(lanes_of<T>(sum), lanes_of<T>(a), lanes_of<T>(b), Lanes);
    return sum;
  }
  static Vector fma_from(const std::byte* a, Vector b, Vector sum) {
    return fma(broadcast(a), b, sum);
  }
  static Vector sqrt(Vector values) {
    return each<Vector>([&](Index lane) { return std::sqrt(values[lane]); });
  }
  template <class Run, int Depth>
  static void transpose(const Run (&runs)[Lanes], Vector (&out)[Depth]) {
    for (int k = 0; k < Depth; ++k)
      out[k] = each<Vector>([&](Index lane) { return runs[lane][k]; });
  }
  static void transpose(Vector (&square)[Lanes]) {
    Vector runs[Lanes];
    std::memcpy(runs, square, sizeof runs);
    transpose(runs, square);
  }
};

template <int Lanes>
struct F32;

/// What only 512 bits have.
template <int Lanes>
struct Widest {};
template <>
struct Widest<16> {
  using Half = F32<8>;

  template <int Quarter>
  static VectorOf<float, 16> with_quad(VectorOf<float, 16> quads, const std::byte* at,
                                       Index count = 4) {
    const auto repeated = repeated_quad(at, count);
    return each<VectorOf<float, 16>>(
        [&](Index lane) { return lane / 4 == Quarter ? repeated[lane] : quads[lane]; });
  }
  static void exchange_quarters(VectorOf<float, 16> (&four)[4]) {
    const std::array given{four[0], four[1], four[2], four[3]};
    for (int i = 0; i < 4; ++i) {
      four[i] = each<VectorOf<float, 16>>(
          [&](Index lane) { return given[lane / 4][(4 * i) + (lane % 4)]; });
    }
  }
  static VectorOf<float, 16> repeated_quad(const std::byte* at, Index count) {
    const auto run = Common<float, 4>::load_first(at, count);
    return each<VectorOf<float, 16>>([&](Index lane) { return run[lane % 4]; });
  }
};

template <int Lanes>
struct F32 : Common<float, Lanes>, Widest<Lanes> {
  using Vector = VectorOf<float, Lanes>;
  using Bits = VectorOf<std::uint32_t, Lanes>;
  using Bytes = VectorOf<std::uint8_t, 4 * Lanes>;
  using Halves = VectorOf<std::int16_t, 2 * Lanes>;
  using Quad = F32<4>;
  using Base = F32;
  static constexpr Type quad_type = Type::u8;

  static Vector load_f16(const std::byte* at) {
    return each<Vector>([&](Index lane) { return load_element(Type::f16, at + (2 * lane)); });
  }
  static void store_f16(std::byte* at, Vector values) {
    for (Index lane = 0; lane < Lanes; ++lane)
      store_element(Type::f16, at + (2 * lane), values[lane]);
  }
  static Bits load_u16(const std::byte* at) {
    return each<Bits>([&](Index lane) { return read<std::uint16_t>(at + (2 * lane)); });
  }
  static void store_u16(std::byte* at, Bits bits) {
    const auto codes = __builtin_convertvector(bits, VectorOf<std::uint16_t, Lanes>);
    std::memcpy(at, &codes, sizeof codes);
  }
  static void store_u8(std::byte* at, Bits bits) {
    for (int lane = 0; lane < Lanes; ++lane) at[lane] = static_cast<std::byte>(bits[lane]);
  }

  static Bytes table(const cpu::ByteTable& entries) {
    return each<Bytes>([&](Index byte) { return entries[byte % 16]; });
  }
  static Bytes lookup(Bytes entries, Bytes index) {
    return each<Bytes>([&](Index byte) {
      return index[byte] >= 128 ? 0 : entries[(byte / 16 * 16) + (index[byte] % 16)];
    });
  }
  static Bytes add_saturated(Bytes a, Bytes b) {
    return each<Bytes>([&](Index byte) { return std::min(a[byte] + b[byte], 255); });
  }
  static Bytes zero_unless(Bytes a, Bytes b) {
    return each<Bytes>([&](Index byte) { return b[byte] != 0 ? a[byte] : 0; });
  }
  static bool any(Bytes mask) {
    return std::any_of(lanes_of<std::int8_t>(mask), lanes_of<std::int8_t>(mask) + sizeof mask,
                       [](std::int8_t byte) { return byte < 0; });
  }
  static Bits multiply_pairs(Bytes u, Bytes s) {
    Halves products;
    multiply_byte_pairs(lanes_of<std::int16_t>(products), lanes_of<std::uint8_t>(u),
                        lanes_of<std::int8_t>(s), 2 * Lanes);
    return Bits(products);
  }
  static Bits add_byte_products(Bits sums, Bytes u, Bytes s) {
    using Wrapping = VectorOf<std::uint16_t, 2 * Lanes>;
    return Bits(Wrapping(sums) + Wrapping(multiply_pairs(u, s)));
  }
  static Bits add_half_products(Bits sums, Bits a, Bits b) {
    dot_halves(lanes_of<std::uint32_t>(sums), lanes_of<std::int16_t>(a), lanes_of<std::int16_t>(b),
               Lanes);
    return sums;
  }
  static Bits add_halves(Bits halves) {
    return add_half_products(Bits{}, halves, Bits{} + 0x0001'0001U);
  }
  static Bits add_quad_products(Bits sums, Bits b, Bits a) {
    dot_bytes(lanes_of<std::uint32_t>(sums), lanes_of<std::uint8_t>(b), lanes_of<std::int8_t>(a),
              Lanes);
    return sums;
  }
  static Vector add_pair_products(Vector sums, Vector a, Vector b) {
    dot_bf16(lanes_of<float>(sums), lanes_of<std::uint16_t>(a), lanes_of<std::uint16_t>(b), Lanes);
    return sums;
  }
};

template <int Lanes>
struct F64 : Common<double, Lanes> {
  using Vector = VectorOf<double, Lanes>;
  using Narrow = F32<Lanes>;
  using Quad = F64<4>;
  using Base = F64;

  static Vector widen(typename Narrow::Vector values) {
    return __builtin_convertvector(values, Vector);
  }
  static auto narrow(Vector values) {
    return __builtin_convertvector(values, typename Narrow::Vector);
  }
};

}  // namespace tilemul::test::model
