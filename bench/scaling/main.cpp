// Prints the scaling model's table as Markdown.
#include <array>
#include <exception>
#include <iomanip>
#include <iostream>

#include "scaling/replay.hpp"

int main() try {
  using tilemul::scaling::Shape;
  constexpr std::array shapes{
      Shape{8192, 8192, 8192, false, false}, Shape{2048, 2048, 2048, false, false},
      Shape{16, 16, 262144, false, true},    Shape{16, 16, 262144, true, false},
      Shape{64, 64, 65536, false, false},    Shape{35, 35, 100000, true, false},
      Shape{128, 128, 32768, false, true},
  };
  constexpr int most = 128;
  std::cout << "## Scaling (modelled, not measured)\n\n"
               "Efficiency by number of workers. The last three columns are for 128.\n\n"
               "| Case | 2 | 8 | 32 | 128 | Tiles (shared) | Fold and start-up | Workspace |\n"
               "| --- | --- | --- | --- | --- | --- | --- | --- |\n"
            << std::fixed;
  for (const Shape& shape : shapes) {
    std::cout << "| f32 " << shape.m << 'x' << shape.n << 'x' << shape.k << ' '
              << (shape.a_transposed ? 't' : 'n') << (shape.b_transposed ? 't' : 'n')
              << std::setprecision(2);
    for (const int workers : {2, 8, 32, most}) std::cout << " | " << efficiency(shape, workers);
    const auto estimate = replay(shape, most);
    std::cout << " | " << estimate.tiles << " (" << estimate.shared_tiles << ") | "
              << std::setprecision(0) << 100 * estimate.fold_cycles / estimate.cycles << "% | "
              << std::setprecision(1) << static_cast<double>(estimate.workspace_bytes) / 1e6
              << " MB |\n";
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
