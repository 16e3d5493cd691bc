// The modelled instructions' arithmetic.
#include <memory>
#include <stdexcept>

#include "models/lanes.hpp"
#include "models/tiles.hpp"

namespace tilemul::test::model {
namespace {

float flushed(float value) {
  return std::fabs(value) < std::numeric_limits<float>::min() ? std::copysign(0.0F, value) : value;
}

float add_product(float sum, std::uint32_t a, std::uint32_t b) {
  const auto widened = [](std::uint32_t code) {
    return flushed(std::bit_cast<float>(code << 16U));
  };
  return flushed(std::fma(widened(a), widened(b), flushed(sum)));
}

}  // namespace

void fma_lanes(float* sums, const float* a, const float* b, int lanes) {
  for (int lane = 0; lane < lanes; ++lane) sums[lane] = std::fma(a[lane], b[lane], sums[lane]);
}

void fma_lanes(double* sums, const double* a, const double* b, int lanes) {
  for (int lane = 0; lane < lanes; ++lane) sums[lane] = std::fma(a[lane], b[lane], sums[lane]);
}

void dot_bytes(std::uint32_t* sums, const std::uint8_t* u, const std::int8_t* s, int lanes) {
  for (int lane = 0; lane < lanes; ++lane, u += 4, s += 4) {
    sums[lane] +=
        static_cast<std::uint32_t>((u[0] * s[0]) + (u[1] * s[1]) + (u[2] * s[2]) + (u[3] * s[3]));
  }
}

void dot_halves(std::uint32_t* sums, const std::int16_t* a, const std::int16_t* b, int lanes) {
  for (int lane = 0; lane < lanes; ++lane, a += 2, b += 2) {
    sums[lane] += static_cast<std::uint32_t>(a[0] * b[0]) + static_cast<std::uint32_t>(a[1] * b[1]);
  }
}

void multiply_byte_pairs(std::int16_t* products, const std::uint8_t* u, const std::int8_t* s,
                         int pairs) {
  for (int pair = 0; pair < pairs; ++pair, u += 2, s += 2) {
    products[pair] =
        static_cast<std::int16_t>(std::clamp((u[0] * s[0]) + (u[1] * s[1]), -32768, 32767));
  }
}

void dot_bf16(float* sums, const std::uint16_t* a, const std::uint16_t* b, int lanes) {
  for (int lane = 0; lane < lanes; ++lane, a += 2, b += 2) {
    sums[lane] = add_product(add_product(sums[lane], a[1], b[1]), a[0], b[0]);
  }
}

TileState& TileState::current() {
  // Not in the thread's own storage, which would come out of every stack.
  thread_local const auto state = std::make_unique<TileState>();
  return *state;
}

TileState::Tile& TileState::operator[](int number) {
  if (!is_configured) throw std::logic_error("a tile register was used unconfigured");
  return registers.at(static_cast<std::size_t>(number));
}

void TileState::load(int number, const std::byte* at, Index stride) {
  for (auto& row : (*this)[number])
    std::memcpy(row.data(), std::exchange(at, at + stride), sizeof row);
}

void TileState::store(int number, std::byte* at, Index stride) {
  for (const auto& row : (*this)[number])
    std::memcpy(std::exchange(at, at + stride), row.data(), sizeof row);
}

void TileState::add_byte_products(int c, int a, int b, bool a_is_signed, bool b_is_signed) {
  const auto code = [](std::uint32_t word, unsigned byte, bool is_signed) {
    const int value = static_cast<std::uint8_t>(word >> (8 * byte));
    return is_signed && value >= 128 ? value - 256 : value;
  };
  const Tile& left = (*this)[a];
  const Tile& right = (*this)[b];
  Tile& sums = (*this)[c];
  for (std::size_t m = 0; m < 16; ++m) {
    for (unsigned k = 0; k < 64; ++k) {
      const int factor = code(left[m][k / 4], k % 4, a_is_signed);
      for (std::size_t n = 0; n < 16; ++n) {
        sums[m][n] +=
            static_cast<std::uint32_t>(factor * code(right[k / 4][n], k % 4, b_is_signed));
      }
    }
  }
}

// The even k and the odd k each form a chain from zero. Those two are added, and then join the sum.
void TileState::add_pair_products(int c, int a, int b) {
  const Tile& left = (*this)[a];
  const Tile& right = (*this)[b];
  Tile& sums = (*this)[c];
  for (std::size_t m = 0; m < 16; ++m) {
    for (std::size_t n = 0; n < 16; ++n) {
      float even = 0;
      float odd = 0;
      for (std::size_t k = 0; k < 16; ++k) {
        even = add_product(even, left[m][k], right[k][n]);
        odd = add_product(odd, left[m][k] >> 16U, right[k][n] >> 16U);
      }
      sums[m][n] = std::bit_cast<std::uint32_t>(
          flushed(std::bit_cast<float>(sums[m][n]) + flushed(even + odd)));
    }
  }
}

}  // namespace tilemul::test::model
