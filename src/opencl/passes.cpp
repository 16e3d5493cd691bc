// Quantizing activations, and clearing an output's padding.
#include "opencl/passes.hpp"

#include "backend/tensors.hpp"
#include "opencl/blocks.hpp"
#include "opencl/kernel_call.hpp"

namespace tilemul::opencl {

void quantize_activations(const FloatActivations& activations, Index k, const std::byte* floats,
                          std::byte* target, Queue& queue) {
  const Batch batch{activations.batch_rank, activations.batch_sizes};
  const Index rows = activations.rows;
  const Index groups = blocks_in(k, activations.group);
  const Elements source = elements_of(activations.floats, floats, activations.batch_strides);
  const Elements codes =
      elements_of({Type::i8, Layout::strided, k, 1}, target, contiguous_strides(batch, rows * k));
  Elements scales =
      elements_of({Type::f32, Layout::strided, 4 * groups, 4}, target + activations.scale_offset,
                  contiguous_strides(batch, 4 * rows * groups));
  scales.columns.block = activations.group;

  const ProductBlock whole = whole_block(batch, rows, 0, k);
  const Index size = std::max<Index>(size_of(source.type), 4);
  const Index budget = queue.target().buffer_budget / 2;
  ProductBlock first = first_block(whole, 0, size, budget);
  // Plain rows may be taken fewer at a time than those of a product.
  if (source.rows.shift == 0)
    first.rows.end = std::clamp<Index>(budget / (k * size), 1, first.rows.end);
  for_each_block(whole, first, [&](const ProductBlock& block) {
    const auto window = [&](const Elements& elements) {
      return Window(elements, batch.rank, block.items, block.rows, block.depth);
    };
    Placer placer(&queue);
    KernelCall call(queue, placer, "quantize", Type::f32);
    const Batch items = batch_in(block.items, batch.rank);
    call.append(QuantizeJob{shape_of(items), block.rows.size(), k, activations.group,
                            call.use(placer.input(window(source))),
                            call.use(placer.output(window(codes), false)),
                            call.use(placer.output(window(scales), false))});
    call.spread(items.count() * block.rows.size() * groups);
    placer.write_back();
  });
}

void clear_padding_of(const Problem& problem, std::byte* c, Queue& queue) {
  const Layout layout = problem.c.layout;
  const bool turned = !cuts_columns(layout);
  const Elements output = output_of(problem, c);
  const ProductBlock all = whole_block(batch_of(problem), turned ? problem.n : problem.m,
                                       turned ? problem.m : problem.n, 0);
  const Window window(turned ? transposed(output) : output, all.batch_rank, all.items, all.rows,
                      all.columns);
  const Index rows = round_up(window.rows, is_packed(layout) ? panel_depth_unit : fractal_rows);
  const Index columns = round_up(window.columns, block_width(problem.c.type, layout));
  if (rows == window.rows && columns == window.columns) return;
  if (!allocation_at(c)) {
    clear_padding(window, rows, columns);
    return;
  }
  Placer placer(&queue);
  KernelCall call(queue, placer, "padding", Type::f32);
  call.append(PaddingJob{shape_of(window.batch), window.rows, window.columns, rows, columns,
                         call.use(placer.output(window, false))});
  call.spread(problem.batch * rows);
}

}  // namespace tilemul::opencl
