// Batch-reduce on blocks that the float kernels can read as they lie.
#include "cpu/run/batch_reduce.hpp"

#include "cpu/finish/epilogue.hpp"
#include "cpu/plan/kernel_fit.hpp"
#include "cpu/stage/decode.hpp"

namespace tilemul::cpu {

BatchReduce::BatchReduce(const Problem& block, const Request& request)
    : finish_{.beta = block.beta}, inputs_{.finish = block.beta != 0 ? &finish_ : nullptr} {
  if (block.empty() || block.k == 0 || !is_readable(block, Role::a) ||
      block.summation != Summation::floats || !block.c.rows_contiguous())
    return;
  const KernelSet& widest = request.isa->kernels(block.accumulator);
  const KernelSet& set =
      widest.half != nullptr && block.n <= widest.half->lanes ? *widest.half : widest;
  const bool in_panels = is_in_panels(block.b);
  // A single column is contiguous both ways, and here is read as a row.
  const Kernel* const kernel = !in_panels && block.b.rows_contiguous()
                                   ? set.find(Access::rows, encoding_of(block.b.type))
                                   : kernel_in_place(block, set);
  if (kernel == nullptr || kernel->access == Access::columns) return;
  const Index vectors = vectors_for(*kernel, set, block.m, in_panels);
  if (kernel->height(vectors) == 0) return;

  most_blocks_ = span_depth / block.k;
  // A chunk must not end between the two k of a pair.
  if (kernel->access == Access::pairs && block.k % 2 == 1)
    most_blocks_ = std::min<Index>(most_blocks_, 1);
  walk_ = walk_in_place(block);
  walk_.shuffles_a = request.tuning.broadcasts < 2 && walk_.a_depth_stride == set.element();
  const ColumnLayout columns = columns_in_place(block.b);
  cover_.plan(*kernel, set.lanes, vectors, block.m, block.n, columns);
  if (kernel != &set.main()) return;
  most_short_blocks_ = chunk_depth / block.k;
  short_cover_.plan(*set.reducing, set.lanes, vectors, block.m, block.n, columns);
}

void finish_copy(const Passes& passes, const Problem& problem, const Pointers& data,
                 const std::byte* sums, const MatrixLayout& layout) {
  constexpr Index height = 16;
  StackBuffer<8 * kibibyte> buffer;
  const Rows strip = buffer.rows(decltype(buffer)::size / height);
  const Index width = strip.stride / passes.element();
  // Integers are moved as the floats of their size.
  const Source source{sums, layout, passes.native()};
  for_each_part({0, problem.m}, height, {0, problem.n}, width, [&](Range rows, Range columns) {
    decode_rows(passes, source, rows, columns, strip);
    finish_block(passes, problem, data, {strip, layout.type}, rows, columns);
  });
}

}  // namespace tilemul::cpu
