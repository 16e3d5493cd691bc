// Each answer follows from the problem and the kernels alone, whatever the machine's tuning.
#include "cpu/plan/kernel_fit.hpp"

#include "cpu/plan/quads.hpp"
#include "cpu/plan/sizing.hpp"
#include "cpu/stage/buffers.hpp"
#include "cpu/stage/decode.hpp"

namespace tilemul::cpu {

bool can_be_shallow(const Problem& problem, const Kernel& kernel, Index lines) {
  if (kernel.access == Access::quads) return can_take_quads(problem);
  if (kernel.access == Access::columns) {
    // Short of a whole step, transposing is slow, and only several rows make up for it.
    const bool is_few = problem.m == 1 || real(problem.m) * real(problem.n) <= 16;
    return kernel.shallow != nullptr && problem.k < 8 && is_few && needs_no_finish(problem, kernel);
  }
  if (kernel.access == Access::dot) {
    const Index most_columns = kernel.short_rows > 1 ? 32 : max_tile_rows - 1;
    const Index longest =
        (real(problem.m) * real(problem.n) <= 2 ? 4 : 1) * Index{kernel.short_depth};
    const bool is_short =
        problem.k <= chunk_depth || (problem.k <= longest && problem.n <= most_columns);
    // Strips of fewer than four rows would read B more often than a register tile does.
    const bool has_rows = problem.m <= kernel.short_rows || kernel.short_rows >= 4;
    return kernel.shallow != nullptr && is_short && has_rows && needs_no_finish(problem, kernel);
  }
  // With fewer rows, most of its tile is idle.
  Index most_bytes = problem.m > 3 ? lines * cache_line : 24;
  // Without a dot instruction, a large C soon repays widening both operands.
  if (kernel.micro == nullptr && std::min(problem.m, problem.n) >= 256) most_bytes = 20;
  return kernel.shallow != nullptr && problem.k * traits_of(kernel.a).bytes <= most_bytes &&
         !has_row_terms(problem, kernel) && suits_plain_kernel(problem, kernel);
}

const Kernel* kernel_in_place(const Problem& problem, const KernelSet& set) {
  const Tensor& b = problem.b;
  if (is_narrow(b.type) || needs_dequantizing(problem.b_scaling())) return nullptr;
  const Encoding encoding = encoding_of(b.type, problem.precision);
  if (is_in_panels(b)) {
    return set.find(
        is_packed(b.layout) && traits(b.type).interleave == 2 ? Access::pairs : Access::rows,
        encoding);
  }
  // A single column counts as contiguous both ways, and a long one is best read along K.
  if (b.columns_contiguous() && ((problem.n == 1 && problem.k >= 16) || !b.rows_contiguous()))
    return set.find(Access::columns, encoding);
  return b.rows_contiguous() ? set.find(Access::rows, encoding) : nullptr;
}

Index vectors_for(const Kernel& kernel, const KernelSet& set, Index rows, bool in_panels,
                  Index widest) {
  // A tile narrower than a panel would not advance through the panels by a constant step.
  const Index usual = std::max(kernel.takes_words() ? kernel.vectors : set.main_vectors,
                               in_panels ? panel_width / set.lanes : 0);
  for (Index vectors = rows < set.main_rows ? widest : 0; vectors > usual; --vectors) {
    if (kernel.height(vectors) >= rows && (!in_panels || vectors % usual == 0)) return vectors;
  }
  // A vector less may spare B a second pass.
  if (!in_panels && usual > 3 && rows > kernel.height(usual) && rows <= kernel.height(usual - 1) &&
      !kernel.takes_words())
    return usual - 1;
  if (kernel.access != Access::columns) return kernel.height(usual) > 0 || in_panels ? usual : 1;
  const Index pair = std::min<Index>(usual, 2);
  return kernel.height(pair) >= rows ? pair : 1;
}

}  // namespace tilemul::cpu
