// Seeded data for the released products, and the hash of their results. It uses only the public
// interface and the generator's raw output, so that it is the same in every release and on any CPU.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <deque>
#include <limits>
#include <random>
#include <string_view>

#include "released/corpus.hpp"

namespace tilemul::test {

/// Each draw is a statement of its own, or in braces: compilers order arguments differently.
class Sample {
 public:
  Sample(std::string_view name, const Multiply& multiply) : multiply_(multiply) {
    for (const char letter : name) mix(static_cast<unsigned char>(letter));
    random_.seed(hash_);
  }

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
  }

  /// It lives as long as this does.
  template <class Value>
  View filled(Type type, const Dims& shape, const Value& value) {
    std::vector<double> values(storage_bytes(Type::u8, shape));
    for (double& each : values) each = value();
    // One byte more, so that even an empty tensor has an address.
    const View made(memory_.emplace_back(storage_bytes(type, shape) + 1).data(), type, shape);
    convert(view(values, shape), made, {.saturate = true, .executor = &serial_executor()});
    return made;
  }

  /// Integers over their range, and floats of both signs and of mixed sizes up to 4.
  View values(Type type, const Dims& shape) {
    if (!is_integer(type)) return filled(type, shape, [&] { return any_float(); });
    const std::int64_t count = std::int64_t{1} << std::min(bits_of(type), 16);
    const std::int64_t low = type == Type::u8 || type == Type::u4 ? 0 : -count / 2;
    return filled(type, shape, [&] { return static_cast<double>(between(low, low + count - 1)); });
  }

  View scales(Type type, const Dims& shape) {
    return filled(type, shape, [&] { return 0.03 + (std::fabs(any_float()) / 8); });
  }

  /// A matrix that is stored by rows or by columns.
  View matrix(Type type, std::int64_t rows, std::int64_t columns) {
    if (between(0, 1) == 0) return values(type, {rows, columns});
    return values(type, {columns, rows}).transposed();
  }

  /// M, N and K of a product with a few rows and of one with many. K spans two or three chunks.
  std::array<Dims, 2> sizes() {
    return {Dims{between(1, 8), between(1, 70), between(257, 560)},
            Dims{between(17, 40), between(17, 70), between(257, 300)}};
  }

  /// Multiplies into a new C, which starts with values. B is packed a third of the time.
  void add(const ConstView& a, const ConstView& b, Type type, Options options = {}) {
    const View c = values(type, result_shape(a.shape(), b.shape()));
    options.threads = static_cast<int>(between(1, 3));
    if (between(0, 2) == 0) {
      multiply_(a, pack(b), c, options);
    } else {
      multiply_(a, b, c, options);
    }
    add_values_of(c);
  }

  void add_values_of(const ConstView& tensor) {
    std::vector<double> all(storage_bytes(Type::u8, tensor.shape()));
    convert(tensor, view(all, tensor.shape()));
    for (const double value : all) {
      const std::uint64_t bits =
          std::isnan(value) ? ~std::uint64_t{0} : std::bit_cast<std::uint64_t>(value + 0.0);
      for (unsigned shift = 0; shift < 64; shift += 8) mix((bits >> shift) & 0xFFU);
    }
  }

  [[nodiscard]] std::uint64_t hash() const { return hash_; }

 private:
  double any_float() {
    const auto bits = static_cast<std::int64_t>(random_());
    return static_cast<double>(bits) * 0x1p-61 / static_cast<double>(1 << (bits & 3));
  }

  /// A step of FNV-1a.
  void mix(std::uint64_t byte) { hash_ = (hash_ ^ byte) * 0x100000001B3; }

  const Multiply& multiply_;
  std::uint64_t hash_ = 0xCBF29CE484222325;
  std::mt19937_64 random_;
  std::deque<std::vector<std::byte>> memory_;
};

}  // namespace tilemul::test
