// The tile API. This one source is built for plain and native CPUs, for the emulator, and by nvcc.
//
//     tile_test cpu|cuda [CASE...]
#include <cmath>
#include <cstring>
#include <memory>
#include <random>
#include <tilemul/tile.hpp>

#include "support/cases.hpp"

namespace tilemul::tile::test {
namespace {

Device device;

void finish() {
#ifdef __CUDACC__
  if (!device.is_cpu()) TILEMUL_REQUIRE(cudaDeviceSynchronize() == cudaSuccess, "");
#endif
}

/// A matrix at an odd address, with gaps between its lines and nothing after the last. Its other
/// bytes are NaN, or -1.
template <class T>
struct Owned {
  Owned(Index rows, Index columns, Order order, Index gap) : matrix{nullptr, rows, columns, order} {
    matrix.leading += gap;
    const Index lines = order == Order::row_major ? rows : columns;
    count = (gap % 2) + std::max<Index>((lines * matrix.leading) - gap, 1);
    memory = std::make_shared<T[]>(count);
#ifdef __CUDACC__
    if (T* managed = nullptr;
        !device.is_cpu() && cudaMallocManaged(&managed, count * sizeof(T)) == cudaSuccess)
      memory.reset(managed, [](T* data) { cudaFree(data); });
#endif
    std::memset(static_cast<void*>(memory.get()), 0xFF, count * sizeof(T));
    matrix.data = memory.get() + (gap % 2);
  }

  template <class Function>
  void each(const Function& function) const {
    for (Index at = 0; at < matrix.rows * matrix.columns; ++at) {
      function(*matrix.at(at / matrix.columns, at % matrix.columns), at / matrix.columns,
               at % matrix.columns);
    }
  }

  /// Whole numbers that every type holds; for bytes, their whole range.
  void randomize(std::mt19937& random) const {
    each([&](T& element, Index, Index) {
      element = Byte<T>
                    ? element_of<T>(static_cast<ValueOf<T>>(static_cast<int>(random() % 384) - 128))
                    : element_of<T>(static_cast<ValueOf<T>>(static_cast<int>(random() % 9) - 4));
    });
  }

  /// It overwrites the elements.
  [[nodiscard]] bool has_clean_gaps() const {
    each([](T& element, Index, Index) {
      std::memset(static_cast<void*>(&element), 0xFF, sizeof element);
    });
    const auto* const bytes = reinterpret_cast<const unsigned char*>(memory.get());
    return std::all_of(bytes, bytes + (count * sizeof(T)),
                       [](unsigned char byte) { return byte == 0xFF; });
  }

  Matrix<T> matrix;
  Index count;
  std::shared_ptr<T[]> memory;
};

template <class A, class B, class As, int M, int N, int K>
struct Multiply {
  Matrix<const A> a;
  Matrix<const B> b;
  Matrix<ValueOf<A>> c;

  TILEMUL_ANYWHERE void operator()(Position at) const {
    auto sums = zeros<ValueOf<A>, M, N>();
    for (Index k = 0; k < a.columns; k += K)
      mma(load<Role::a, M, K, As>(a, at.row, k), load<Role::b, K, N, As>(b, k, at.column), sums);
    store(c, at.row, at.column, sums);
  }
};

template <class A, class B, class As, int M, int N, int K>
void require_products() {
  std::mt19937 random(1);
  for (int layouts = 0; layouts < 8; ++layouts) {
    const auto order = [&](int bit) {
      return (layouts >> bit) % 2 == 0 ? Order::row_major : Order::column_major;
    };
    // Ragged, and whole and aligned.
    for (const Index extra : {3, 0}) {
      const Index m = (2 * M) + extra;
      const Index n = (3 * N) - extra;
      const Index k = (2 * K) + extra;
      const Owned<A> a(m, k, order(0), extra);
      const Owned<B> b(k, n, order(1), 2 * extra);
      const Owned<ValueOf<A>> c(m, n, order(2), extra);
      a.randomize(random);
      b.randomize(random);
      launch({m, n, M, N}, Multiply<A, B, As, M, N, K>{a.matrix, b.matrix, c.matrix},
             {.device = device, .local_size = layouts % 4});
      finish();
      c.each([&](auto result, Index row, Index column) {
        ValueOf<A> sum = 0;
        for (Index at = 0; at < k; ++at)
          sum += value_of(*a.matrix.at(row, at)) * value_of(*b.matrix.at(at, column));
        TILEMUL_REQUIRE(result == sum, "layouts " + std::to_string(layouts));
      });
      TILEMUL_REQUIRE(c.has_clean_gaps(), "");
    }
  }
}

TILEMUL_CASE(halves) {
  require_products<Float16, Float16, void, 16, 16, 16>();
  require_products<BFloat16, BFloat16, void, 32, 24, 32>();
}

TILEMUL_CASE(tf32) { require_products<float, float, Tf32, 16, 8, 8>(); }

TILEMUL_CASE(bytes) {
  require_products<std::int8_t, std::int8_t, void, 16, 16, 32>();
  require_products<std::uint8_t, std::int8_t, void, 16, 8, 64>();
}

#if !defined(__CUDACC__) || defined(TILEMUL_TEST_FLOAT8)
TILEMUL_CASE(float8) { require_products<E4m3, E5m2, void, 16, 16, 32>(); }
#endif

#ifndef __CUDACC__
TILEMUL_CASE(what_only_the_cpu_has) {
  require_products<float, float, void, 5, 7, 3>();
  require_products<Float16, E4m3, void, 6, 64, 12>();
  TILEMUL_REQUIRE_REFUSAL(launch({1, 1}, [](Position) {}, {.device = Device::cuda()}),
                          "not compiled by nvcc");
}
#endif

/// out = max(2 a b + old, 0) with b all threes, for a batch whose matrices lie one below the other.
struct Fused {
  Matrix<const Float16> a;
  Matrix<const BFloat16> old;
  Matrix<Float16> out;
  Index rows;

  TILEMUL_ANYWHERE void operator()(Position at) const {
    const Index row = (at.item * rows) + at.row;
    auto threes = zeros<Float16, 16, 8, Role::b>();
    fill(threes, 3);
    auto sums = zeros<float, 16, 8>();
    mma(map([](float x) { return 2 * x; }, load<Role::a, 16, 16>(a, row, -2)), threes, sums);
    const auto add = [](float sum, float before) { return sum + before > 0 ? sum + before : 0; };
    store(out, row, at.column, map(add, sums, load<Role::sums, 16, 8>(old, row, at.column)));
  }
};

TILEMUL_CASE(fill_map_and_batches) {
  std::mt19937 random(2);
  const Owned<Float16> a(96, 11, Order::column_major, 1);
  const Owned<BFloat16> old(96, 13, Order::row_major, 0);
  const Owned<Float16> out(96, 13, Order::row_major, 1);
  a.randomize(random);
  old.randomize(random);
  launch({32, 13, 16, 8, 3}, Fused{a.matrix, old.matrix, out.matrix, 32}, {.device = device});
  finish();
  out.each([&](Float16 result, Index row, Index column) {
    float sum = value_of(*old.matrix.at(row, column));
    for (Index k = 0; k < 11; ++k) sum += 6 * value_of(*a.matrix.at(row, k));
    TILEMUL_REQUIRE(value_of(result) == std::max(sum, 0.0F), std::to_string(row));
  });
}

/// x = (x x) (x x), with the square passing through x itself.
struct FourthPower {
  Matrix<Float16> x;

  TILEMUL_ANYWHERE void operator()(Position /*at*/) const {
    for (int round = 0; round < 2; ++round) {
      auto sums = zeros<float, 16, 16>();
      mma(load<Role::a, 16, 16>(x, 0, 0), load<Role::b, 16, 16>(x, 0, 0), sums);
      store(x, 0, 0, sums);
    }
  }
};

TILEMUL_CASE(a_kernel_loads_what_it_has_stored) {
  const Owned<Float16> x(16, 16, Order::row_major, 0);
  const auto shift_by = [](Index places, Index row, Index column) {
    return (row + places) % 16 == column ? 1.0F : 0.0F;
  };
  x.each([&](Float16& element, Index row, Index column) {
    element = element_of<Float16>(shift_by(1, row, column));
  });
  launch({16, 16}, FourthPower{x.matrix}, {.device = device});
  finish();
  x.each([&](Float16 element, Index row, Index column) {
    TILEMUL_REQUIRE(value_of(element) == shift_by(4, row, column), "");
  });
}

/// Copies a matrix through operand tiles.
template <class From, class As>
struct Copy {
  Matrix<const From> from;
  Matrix<float> to;

  TILEMUL_ANYWHERE void operator()(Position at) const {
    store(to, at.row, at.column, load<Role::a, 16, 32, As>(from, at.row, at.column));
  }
};

template <class T, class As, class Bits>
void require_every_code(const Bits& bits_of_code) {
  const Owned<T> codes(256, 256, Order::column_major, 0);
  const Owned<float> values(256, 256, Order::row_major, 0);
  codes.each([&](T& element, Index row, Index column) {
    element = bits_as<T>(bits_of_code((256 * row) + column));
  });
  launch({256, 256, 16, 32}, Copy<T, As>{codes.matrix, values.matrix}, {.device = device});
  finish();
  values.each([&](float value, Index row, Index column) {
    const float given = value_of(*codes.matrix.at(row, column));
    const float wanted = std::is_same_v<As, Tf32> ? value_of(element_of<Tf32>(given)) : given;
    TILEMUL_REQUIRE(value == wanted || (std::isnan(value) && std::isnan(wanted)),
                    std::to_string(wanted));
  });
}

TILEMUL_CASE(every_code_is_loaded) {
  const auto half = [](Index code) { return static_cast<std::uint16_t>(code); };
  require_every_code<Float16, void>(half);
  require_every_code<BFloat16, void>(half);
  require_every_code<float, Tf32>(
      [](Index code) { return static_cast<std::uint32_t>(code * 0x1'0001); });
#if !defined(__CUDACC__) || defined(TILEMUL_TEST_FLOAT8)
  const auto byte = [](Index code) { return static_cast<std::uint8_t>(code); };
  require_every_code<E4m3, void>(byte);
  require_every_code<E5m2, void>(byte);
#endif
}

TILEMUL_CASE(bad_grids_are_refused) {
  const Fused kernel{};
  TILEMUL_REQUIRE_REFUSAL(launch({-1, 4}, kernel, {.device = device}), "-1 x 4");
  TILEMUL_REQUIRE_REFUSAL(launch({4, 4, 0, 16}, kernel, {.device = device}), "tiles of 0 x 16");
  TILEMUL_REQUIRE_REFUSAL(launch({4, 4}, kernel, {.device = device, .local_size = -1}),
                          "local_size is -1");
}

}  // namespace
}  // namespace tilemul::tile::test

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  if (std::string_view(argv[1]) == "cuda") tilemul::tile::test::device = tilemul::Device::cuda();
#ifdef __CUDACC__
  if (int count = 0;
      !tilemul::tile::test::device.is_cpu() && cudaGetDeviceCount(&count) != cudaSuccess)
    return tilemul::test::skipped;
#endif
  return tilemul::test::run_cases({argv + 2, argv + argc});
}
