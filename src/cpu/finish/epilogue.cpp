// The general epilogue: the steps in the contract's order, each dispatched once per strip.
#include "cpu/finish/epilogue.hpp"

#include <algorithm>

#include "cpu/finish/store.hpp"
#include "cpu/stage/dequantize.hpp"
#include "cpu/stage/pack.hpp"

namespace tilemul::cpu {
namespace {

/// A strip and its decoded operands stay in L1.
using StripBuffer = StackBuffer<4 * kibibyte>;
constexpr Index most_strip_rows = 16;

/// The steps and the store, for an output read so that its rows are the contiguous way.
class Epilogue {
 public:
  Epilogue(const Passes& passes, const Problem& problem, const Pointers& item, const Sink& c,
           bool transposed)
      : passes_(passes), problem_(problem), item_(item), c_(c), transposed_(transposed) {}

  /// `values` has `type`, and may be overwritten.
  void apply(Rows values, Type type, Range rows, Range columns) {
    rows_ = rows;
    columns_ = columns;
    values_ = values;
    prefetch_output();
    if (problem_.summation == Summation::exact && finish_exactly(type)) return;
    scale();
    if (problem_.has_bias && !bias_joins_sum(problem_)) step(passes_, Op::add, bias());
    if (problem_.beta != 0) step(passes_, Op::sum, old_c(c_.layout.type), problem_.beta);
    if (problem_.has_attributes) apply_attributes();
    store(passes_, values_, c_, rows_, columns_);
  }

 private:
  [[nodiscard]] Strip strip() const { return {values_, rows_.size(), columns_.size()}; }
  [[nodiscard]] Blocks turned(const Blocks& blocks) const {
    return transposed_ ? blocks.transposed() : blocks;
  }
  [[nodiscard]] Blocks bias() const { return turned({source_of(item_.bias, problem_.bias)}); }
  [[nodiscard]] Blocks old_c(Type type) const {
    MatrixLayout layout = c_.layout;
    layout.type = type;
    return {source_of(c_.data, layout)};
  }
  [[nodiscard]] Blocks tensor(const Argument& argument) const {
    return argument.is_tensor() ? turned(blocks_of(problem_, argument, item_)) : Blocks{};
  }

  /// C is fetched while the steps run.
  void prefetch_output() const {
    if (!problem_.has_attributes || problem_.attributes.step_count == 0) return;
    PrefetchStream stream;
    stream.start(region_of(source_of(c_.data, c_.layout), rows_, columns_), 1);
    stream.take_turn(1);
  }

  Rows read(const Passes& passes, const Blocks& blocks, StripBuffer& buffer) const {
    if (!blocks) return {};
    const MatrixLayout& layout = blocks.values.layout;
    if (layout.type == passes.type && layout.rows_contiguous() && blocks.rows == 1 &&
        blocks.columns == 1 && (columns_.size() & (passes.lanes - 1)) == 0) {
      return {const_cast<std::byte*>(blocks.values.at(rows_.begin, columns_.begin)),
              layout.row_stride};
    }
    return stage_elements(passes, blocks, rows_, columns_,
                          buffer.rows(spread_stride(columns_.size() * passes.element())));
  }

  void step(const Passes& passes, Op op, const Blocks& operand, double alpha = 0) {
    passes.apply(op, strip(), {read(passes, operand, first_), 0, alpha});
  }

  void step(const Passes& passes, Op op, const Argument& argument) {
    if (!argument) return;
    passes.apply(op, strip(), {read(passes, tensor(argument), first_), argument.number});
  }

  /// Converts the values into `target`.
  void convert(const Passes& passes, Type from, Rows target) {
    decode_rows(passes,
                source_of(values_.data, {from, Layout::strided, values_.stride, size_of(from)}),
                {0, rows_.size()}, {0, columns_.size()}, target);
    values_ = target;
  }

  /// Takes the steps in integers, which f64 holds exactly. True if that has written C; otherwise
  /// the values have become floats.
  bool finish_exactly(Type type) {
    const Attributes& attributes = problem_.attributes;
    const Type out = c_.layout.type;
    const bool joins = attributes.bias_joins_sum || attributes.old_c_joins_sum ||
                       (attributes.stays_exact && attributes.out_zero_point);
    if (type == Type::i32 && !joins && attributes.stays_exact && out == Type::i32) {
      Sink bits = c_;
      bits.encoding = Encoding::f32;
      store(passes_, values_, bits, rows_, columns_);
      return true;
    }
    // Through f32, a sum would be rounded twice on its way to f64 or a 16-bit float.
    const bool stores = attributes.stays_exact &&
                        (joins || type == Type::f64 || out == Type::f64 || size_of(out) == 2);
    if (type == Type::i32 && !joins && !stores) {
      convert(passes_, type, values_);
      return false;
    }
    const Passes& wide = *passes_.f64;
    const Rows given = values_;
    if (type == Type::i32) convert(wide, type, second_.rows(spread_stride(columns_.size() * 8)));
    if (attributes.bias_joins_sum) step(wide, Op::add, bias());
    if (attributes.old_c_joins_sum) step(wide, Op::add, old_c(out));
    if (stores) {
      step(wide, Op::add, attributes.out_zero_point);
      store(wide, values_, c_, rows_, columns_);
    } else {
      convert(passes_, Type::f64, given);
    }
    return stores;
  }

  void scale() {
    if (!has_factors(problem_)) {
      if (problem_.alpha != 1) passes_.apply(Op::mul, strip(), {{}, problem_.alpha});
      return;
    }
    StackBuffer<spread_stride(most_strip_rows * sizeof(double))> by_row;
    stage_factors(passes_, problem_, item_, transposed_ ? Role::b : Role::a, rows_,
                  by_row.bytes.data(), second_.bytes.data());
    stage_factors(passes_, problem_, item_, transposed_ ? Role::a : Role::b, columns_,
                  first_.bytes.data(), second_.bytes.data());
    passes_.scale(strip(), by_row.rows(passes_.element()), first_.bytes.data(), problem_.alpha);
  }

  void apply_attributes() {
    const Attributes& attributes = problem_.attributes;
    for (const Step& op : attributes.steps()) {
      const Blocks operand = op.op == Op::sum ? old_c(op.old_type) : tensor(op.operand);
      passes_.apply(op.op, strip(),
                    {read(passes_, operand, first_), op.operand.number,
                     op.op == Op::select ? op.condition.number : op.alpha, op.beta,
                     read(passes_, tensor(op.condition), second_)});
    }
    step(passes_, Op::div, attributes.out_scale);
    step(passes_, Op::add, attributes.out_zero_point);
  }

  const Passes& passes_;
  const Problem& problem_;
  const Pointers& item_;
  Sink c_;
  bool transposed_;
  Range rows_;
  Range columns_;
  Rows values_;
  StripBuffer first_;
  StripBuffer second_;
};

/// `element` is the widest that a value gets on its way.
template <class Visit>
void for_each_strip(Index element, Range rows, Range columns, const Visit& visit) {
  const Index height = std::min(rows.size(), most_strip_rows);
  const Index width =
      round_down(((StripBuffer::size / height) - cache_line) / element, panel_width);
  for_each_part(rows, height, columns, width, visit);
}

}  // namespace

bool move_sums(const Passes& mover, Rows sums, std::byte* first, const MatrixLayout& c, Index rows,
               Index columns) {
  if (c.rows_contiguous()) {
    mover.encoder(mover.native())({sums, rows, columns}, first, c.row_stride, mover.element());
    return true;
  }
  const Index element = mover.element();
  if (!c.columns_contiguous()) return false;
  if (rows < mover.lanes) {
    if (rows == 1 || element != word_bytes) return false;
    const bool is_dense = c.column_stride == rows * element && columns >= mover.lanes;
    if (const Interleaver interleaver = is_dense ? mover.interleaver(rows) : nullptr) {
      interleaver(sums, columns, first);
    } else if (is_dense && 2 * rows > mover.lanes) {
      // Each whole vector runs on into the next column of C, which is written after it.
      const Index last = columns - 1;
      mover.decoder(mover.native())({sums.data, element, sums.stride, last, rows,
                                     mover.contiguous({first, c.column_stride})});
      for (Index row = 0; row < rows; ++row)
        std::memcpy(first + c.offset(row, last), sums.at(row, last * element).data, word_bytes);
    } else {
      transpose_few_rows(sums, rows, columns, {first, c.column_stride});
    }
    return true;
  }
  const Index step = is_moved_at_once(rows, columns) ? columns : most_strip_rows;
  const Index whole = round_down(rows, mover.lanes);
  // Whole vectors or squares are written, so the last overlap those before.
  const Index last = rows - whole <= 4 && element == word_bytes ? 4 : mover.lanes;
  for (Index column = 0; column < columns; column += step) {
    const Index width = std::min(step, columns - column);
    const auto transpose = [&](Index row, Index count) {
      const Rows source = sums.at(row, column * element);
      const Rows target{first + c.offset(row, column), c.column_stride};
      if (count < mover.lanes) {
        transpose_few_rows(source, count, width, target);
        return;
      }
      mover.decoder(mover.native())(
          {source.data, element, source.stride, width, count, mover.contiguous(target)});
    };
    transpose(0, whole);
    if (whole < rows) transpose(rows - last, last);
  }
  return true;
}

void stage_factors(const Passes& passes, const Problem& problem, const Pointers& item, Role role,
                   Range range, std::byte* target, std::byte* spare) {
  const Scaling& scaling = problem.scaling_of(role);
  const auto staged = [&](const Argument& argument, std::byte* buffer) {
    const Blocks blocks = argument ? blocks_of(problem, argument, item) : all_equal_to<1>();
    return stage_block_rows(passes, role == Role::a ? blocks.transposed() : blocks, {0, 1}, range,
                            {buffer, 0});
  };
  staged(problem.scales_early(scaling) ? unscaled.scale : scaling.scale, target);
  if (scaling.global_scale)
    passes.apply(Op::mul, {{target, 0}, 1, range.size()}, {staged(scaling.global_scale, spare)});
}

void finish_block(const Passes& passes, const Problem& problem, const Pointers& item,
                  const Sums& sums, Range rows, Range columns) {
  Type type = sums.type;
  if (problem.summation == Summation::exact && type == Type::f32) {
    const bool is_all = problem.c.rows_contiguous() && sums_are_final(problem);
    const Rows whole =
        is_all ? Rows{item.c + problem.c.offset(rows.begin, columns.begin), problem.c.row_stride}
               : sums.rows;
    passes.encoder(Encoding::i32)({sums.rows, rows.size(), columns.size()}, whole.data,
                                  whole.stride, word_bytes);
    if (is_all) return;
    type = Type::i32;
  }
  // Integers are moved as the floats of their size.
  const Passes& mover = type == Type::f64 ? *passes.f64 : *passes.f32;
  if (type == problem.c.type && problem.c.layout == Layout::strided && sums_are_final(problem) &&
      move_sums(mover, sums.rows, item.c + problem.c.offset(rows.begin, columns.begin), problem.c,
                rows.size(), columns.size())) {
    return;
  }
  const Sink c{item.c,    problem.c, encoding_of(problem.c.type),
               problem.m, problem.n, problem.has_attributes && problem.attributes.saturate};
  const Index element = size_of(type);
  const Index widest = problem.summation == Summation::exact ? size_of(Type::f64) : element;
  const auto sums_at = [&](Index row, Index column) {
    return sums.rows.at(row - rows.begin, (column - columns.begin) * element);
  };
  const bool transposed = runs_down_columns(c.layout) && rows.size() >= passes.lanes;
  Epilogue epilogue(passes, problem, item, transposed ? c.transposed() : c, transposed);
  if (!transposed) {
    for_each_strip(widest, rows, columns, [&](Range down, Range across) {
      epilogue.apply(sums_at(down.begin, across.begin), type, down, across);
    });
    return;
  }
  StripBuffer buffer;
  for_each_strip(widest, columns, rows, [&](Range down, Range across) {
    const Rows turned = buffer.rows(spread_stride(across.size() * element));
    decode_rows(mover,
                source_of(sums_at(across.begin, down.begin).data,
                          {mover.type, Layout::strided, element, sums.rows.stride}),
                {0, down.size()}, {0, across.size()}, turned);
    epilogue.apply(turned, type, down, across);
  });
}

}  // namespace tilemul::cpu
