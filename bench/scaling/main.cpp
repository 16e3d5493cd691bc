// Prints the scaling model's table as Markdown.
#include <array>
#include <exception>
#include <iomanip>
#include <iostream>
#include <vector>

#include "scaling/replay.hpp"
#include "tilemul/info.hpp"

namespace {

using tilemul::Index;
using tilemul::Type;
using tilemul::scaling::Shape;

constexpr std::array worker_counts{8, 32, 64, 128, 192};

std::vector<Shape> shapes() {
  std::vector<Shape> all{{8192, 8192, 8192, false, false},
                         {16, 16, 262144, false, true},
                         {16, 16, 262144, true, false},
                         {35, 35, 100000, true, false},
                         {128, 128, 32768, false, true}};
  for (const Type type : {Type::f64, Type::f32, Type::f16, Type::bf16, Type::e4m3, Type::e5m2,
                          Type::hif8, Type::e2m1, Type::i8, Type::u8, Type::i4, Type::u4}) {
    const Type a = is_integer(type) ? Type::i8 : type;
    const Index group = bits_of(type) == 4 ? 32 : 1;
    all.push_back({2048, 2048, 2048, false, false, type, type});
    all.push_back({64, 64, 65536, false, false, type, type});
    for (const Index rows : {512, 1})
      all.push_back({rows, 4096, 4096, false, true, a, type, group});
  }
  return all;
}

void print_row(const Shape& shape) {
  std::cout << "| " << name_of(shape.b) << ' ' << shape.m << 'x' << shape.n << 'x' << shape.k << ' '
            << (shape.a_transposed ? 't' : 'n') << (shape.b_transposed ? 't' : 'n')
            << (shape.packed_group > 0 ? " packed" : "") << std::setprecision(2);
  for (const int workers : worker_counts) std::cout << " | " << efficiency(shape, workers);
  const auto estimate = replay(shape, worker_counts.back());
  std::cout << " | " << estimate.balance << " | " << estimate.tiles << " (" << estimate.shared_tiles
            << ") | " << std::setprecision(0) << estimate.a_stagings << ", " << estimate.b_stagings
            << " | " << 100 * estimate.fold_cycles / estimate.cycles << "% | "
            << static_cast<double>(estimate.workspace_bytes) / 1e6 << " |\n";
}

}  // namespace

int main() try {
  std::cout << "## Scaling (modelled, not measured)\n\nEfficiency by number of workers, with the "
            << tilemul::info().isa
            << " kernels. The later columns are for 192.\n\n"
               "| Case | 8 | 32 | 64 | 128 | 192 | Balance | Tiles (shared) | Times that A, B is "
               "staged | Fold and start-up | Workspace, MB |\n"
               "| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- |\n"
            << std::fixed;
  for (const Shape& shape : shapes()) print_row(shape);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
