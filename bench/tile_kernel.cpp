// The example's tile kernel, built for this machine, against `matmul` on the same operands.
#include <random>
#include <tilemul/tilemul.hpp>

#include "../examples/tile_matmul.hpp"
#include "buffer.hpp"
#include "compare.hpp"

int main() {
  using tilemul::tile::Order;
  constexpr std::int64_t side = 1024;
  constexpr std::int64_t size = side * side;
  const auto operands = bench::allocate(2 * size * sizeof(tilemul::Float16));
  const auto output = bench::allocate(size * sizeof(float));
  auto* const a = reinterpret_cast<tilemul::Float16*>(operands.get());
  auto* const c = reinterpret_cast<float*>(output.get());
  std::mt19937 random(1);
  std::generate_n(a, 2 * size,
                  [&] { return tilemul::to_float16(std::uniform_real_distribution()(random)); });

  bench::start_table(
      "The tile API",
      "A kernel of 16×16×16 tiles at 1024³ in f16: its speed over that of `matmul`.");
  const auto compare = [&](const char* name, Order left, Order right, Order out) {
    const example::TileMatmul kernel{
        {a, side, side, left}, {a + size, side, side, right}, {c, side, side, out}};
    const auto view_of = [&](const auto& matrix) {
      const auto view = tilemul::view(matrix.data, {side, side});
      return matrix.order == Order::row_major ? view : view.transposed();
    };
    const std::vector<double> seconds = bench::best_seconds(
        {[&] { kernel.launch({.executor = &tilemul::pool_executor()}); },
         [&] { tilemul::matmul(view_of(kernel.a), view_of(kernel.b), view_of(kernel.c)); }},
        21);
    bench::report_at_least(name, seconds[1] / seconds[0], 0.4);
  };
  compare("A, B and C by rows", Order::row_major, Order::row_major, Order::row_major);
  compare("B and C by columns", Order::row_major, Order::column_major, Order::column_major);
  compare("All by columns", Order::column_major, Order::column_major, Order::column_major);
}
