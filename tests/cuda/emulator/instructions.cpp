// Each instruction gathers its matrices from the lanes, as `layouts.hpp` places them.
#include "instructions.hpp"

#include <cuda_runtime.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "format/scalar.hpp"
#include "format/traits.hpp"
#include "layouts.hpp"
#include "tensor_cores.hpp"

inline namespace emulated {
namespace {

using tilemul::Type;

template <class T>
T element_at(const void* elements, int index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(elements) + (index * sizeof(T)), sizeof value);
  return value;
}

/// The values of all the codes of a type of up to 16 bits.
const std::vector<double>& table_of(Type type) {
  static std::array<std::vector<double>, tilemul::type_table.size()> tables;
  std::vector<double>& table = tables[static_cast<std::size_t>(type)];
  while (table.size() < std::size_t{1} << tilemul::traits(type).bits)
    table.push_back(tilemul::decode(type, static_cast<std::uint32_t>(table.size())));
  return table;
}

template <class Code>
struct Reader {
  explicit Reader(Type type) : table(sizeof(Code) <= 2 ? table_of(type).data() : nullptr) {}

  auto operator()(const void* held, int index) const {
    const auto code = element_at<Code>(held, index);
    if constexpr (sizeof(Code) == 8) return code;
    if constexpr (sizeof(Code) == 4) return std::bit_cast<float>(code);
    if constexpr (sizeof(Code) <= 2) return table[code];
  }

  const double* table;
};

int architecture() {
  static const int known = [] {
    cudaDeviceProp properties{};
    cudaGetDeviceProperties(&properties, 0);
    return (10 * properties.major) + properties.minor;
  }();
  return known;
}

/// Integers wrap around.
template <class Sum>
Sum plus_product(Sum sum, Sum a, Sum b) {
  if constexpr (std::is_integral_v<Sum>) {
    return static_cast<Sum>(std::int64_t{sum} + (a * b));
  } else {
    return std::fma(a, b, sum);
  }
}

template <class Code, class Sum>
void multiply(std::span<void* const, warp_size> lanes) {
  constexpr int bytes = sizeof(Code);
  constexpr int rows = bytes == 8 ? 8 : 16;
  constexpr int depth = 32 / bytes;
  const auto of = [&](int lane) -> const MmaOperands& {
    return *static_cast<MmaOperands*>(lanes[lane]);
  };
  const Reader<Code> read_a(of(0).a_type);
  const Reader<Code> read_b(of(0).b_type);
  std::array<Sum, rows * depth> a;
  std::array<Sum, depth * 8> b;
  std::array<Sum, rows * 8> sums;
  for (int lane = 0; lane < warp_size; ++lane) {
    for (int index = 0; index < rows * depth / warp_size; ++index) {
      const Cell cell = cell_of_a(bytes, lane, index);
      a[(cell.row * depth) + cell.column] = static_cast<Sum>(read_a(of(lane).a, index));
    }
    for (int index = 0; index < 8 * depth / warp_size; ++index) {
      const Cell cell = cell_of_b(bytes, lane, index);
      b[(cell.row * 8) + cell.column] = static_cast<Sum>(read_b(of(lane).b, index));
    }
  }
  const auto for_each_sum = [&](const auto& visit) {
    for (int lane = 0; lane < warp_size; ++lane) {
      for (int index = 0; index < rows / 4; ++index) {
        const Cell cell = cell_of_sums(lane, index);
        visit(static_cast<Sum*>(of(lane).sums)[index], sums[(cell.row * 8) + cell.column]);
      }
    }
  };
  for_each_sum([](Sum held, Sum& gathered) { gathered = held; });
  if constexpr (std::is_same_v<Sum, float>) {
    // Only sm_89's `mma` for 8-bit floats is modelled.
    TensorCore::of(bytes == 1 ? 89 : architecture(), of(0).a_type, of(0).b_type)
        .multiply_add(a, b, sums, 8);
  } else {
    for (int row = 0; row < rows; ++row) {
      for (int k = 0; k < depth; ++k) {
        for (int column = 0; column < 8; ++column) {
          Sum& sum = sums[(row * 8) + column];
          sum = plus_product(sum, a[(row * depth) + k], b[(k * 8) + column]);
        }
      }
    }
  }
  for_each_sum([](Sum& held, Sum gathered) { held = gathered; });
}

}  // namespace

void run_mma(std::span<void* const, warp_size> operands) {
  const tilemul::Traits& format = tilemul::traits(static_cast<MmaOperands*>(operands[0])->a_type);
  if (format.is_integer()) {
    multiply<std::uint8_t, std::int32_t>(operands);
  } else if (format.bits == 8) {
    multiply<std::uint8_t, float>(operands);
  } else if (format.bits == 16) {
    multiply<std::uint16_t, float>(operands);
  } else if (format.bits == 32) {
    multiply<std::uint32_t, float>(operands);
  } else {
    multiply<double, double>(operands);
  }
}

void run_load_matrices(std::span<void* const, warp_size> operands) {
  const auto of = [&](int lane) -> const LoadOperands& {
    return *static_cast<LoadOperands*>(operands[lane]);
  };
  std::uint32_t banks = 0;
  for (int lane = 0; lane < warp_size; ++lane) {
    banks |= 1U << ((lane / 8 * 8) + ((of(lane).row - identity.shared) / 16 % 8));
    std::array<std::uint16_t, 8> halves{};
    for (int index = 0; index < 8; ++index) {
      const Cell cell = cell_of_loaded(of(lane).transposed, lane, index);
      halves[index] = element_at<std::uint16_t>(of(cell.row).row, cell.column);
    }
    std::memcpy(of(lane).words, halves.data(), sizeof halves);
  }
  if (banks != ~0U) fault("ldmatrix has a bank conflict");
}

void run_store_matrices(std::span<void* const, warp_size> operands) {
  const auto of = [&](int lane) -> const StoreOperands& {
    return *static_cast<StoreOperands*>(operands[lane]);
  };
  std::uint32_t banks = 0;
  for (int lane = 0; lane < warp_size; ++lane) {
    banks |= 1U << ((lane / 8 * 8) + ((of(lane).row - identity.shared) / 16 % 8));
    std::array<std::uint16_t, 8> halves{};
    std::memcpy(halves.data(), of(lane).words, sizeof halves);
    for (int index = 0; index < 8; ++index) {
      const Cell cell = cell_of_loaded(of(lane).transposed, lane, index);
      std::memcpy(of(cell.row).row + (cell.column * sizeof halves[0]), &halves[index],
                  sizeof halves[0]);
    }
  }
  if (banks != ~0U) fault("stmatrix has a bank conflict");
}

void run_exchange(std::span<void* const, warp_size> operands) {
  const auto of = [&](int lane) -> ExchangeOperands& {
    return *static_cast<ExchangeOperands*>(operands[lane]);
  };
  for (int lane = 0; lane < warp_size; ++lane) of(lane).received = of(lane ^ of(lane).mask).given;
}

double decode_code(Type type, std::uint32_t code) { return table_of(type)[code]; }

std::uint32_t encode_value(Type type, double value) {
  // Most values are whole or exact, and the reference is slow.
  thread_local std::vector<std::array<std::pair<double, std::uint32_t>, 4096>> recent(2);
  const auto bits = std::bit_cast<std::uint64_t>(value);
  auto& [known, code] = recent[type == Type::f16 ? 0 : 1][bits * 0x9E37'79B9'7F4A'7C15U >> 52U];
  if (std::bit_cast<std::uint64_t>(known) != bits) {
    known = value;
    code = tilemul::encode(type, value);
  }
  return code;
}

}  // namespace emulated
