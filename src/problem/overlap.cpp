// Overlap as a bounded linear equation: can whole steps along the axes bridge a distance?
#include "problem/overlap.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "base/text.hpp"

namespace tilemul {
namespace {

/// An axis: `stride` bytes, taken between 0 and `steps` times.
struct Term {
  Index stride;
  Index steps;
};

/// The offsets `base` + sum of stride * step, with every stride kept positive.
class OffsetSet {
 public:
  void add(Index stride, Index steps) {
    if (stride == 0 || steps == 0) return;
    if (stride < 0) base_ += stride * steps;
    stride = std::abs(stride);
    Term* const end = terms_.data() + count_;
    Term* const place =
        std::find_if(terms_.data(), end, [&](Term t) { return t.stride <= stride; });
    if (place != end && place->stride == stride) {
      place->steps += steps;
      return;
    }
    std::move_backward(place, end, end + 1);
    *place = {stride, steps};
    ++count_;
  }

  void shift(Index bytes) { base_ += bytes; }

  /// Whether an offset lies in [low, high]. Gives up, with true, on a search that grows too long.
  [[nodiscard]] bool reaches(Index low, Index high) {
    return search({terms_.data(), static_cast<std::size_t>(count_)}, low - base_, high - base_,
                  budget_);
  }

  [[nodiscard]] bool gave_up() const { return budget_ < 0; }

 private:
  static bool search(std::span<const Term> terms, Index low, Index high, Index& budget) {
    if (high < 0) return false;
    if (low <= 0 || --budget < 0) return true;
    if (terms.empty()) return false;
    const Term& largest = terms.front();
    Index all = 0;
    for (const Term& term : terms) all += term.stride * term.steps;
    // The larger strides only reach multiples of their divisor, and the rest must bridge the gap.
    Index divisor = 0;
    Index smaller = all;
    for (const Term& term : terms) {
      divisor = std::gcd(divisor, term.stride);
      smaller -= term.stride * term.steps;
      if (round_down(high, divisor) < low - smaller) return false;
    }
    const Index rest = all - (largest.stride * largest.steps);
    const Index last = std::min(largest.steps, high / largest.stride);
    for (Index step = ceil_div(std::max<Index>(low - rest, 0), largest.stride); step <= last;
         ++step) {
      const Index taken = step * largest.stride;
      if (search(terms.subspan(1), low - taken, high - taken, budget)) return true;
    }
    return false;
  }

  std::array<Term, std::size_t{2} * max_rank> terms_;
  Index count_ = 0;
  Index base_ = 0;
  /// Blocks and permutations of an array take a few steps per axis; this is about a millisecond.
  Index budget_ = 20'000;
};

/// All the axes of one tensor.
class TensorAxes {
 public:
  TensorAxes(const Problem& problem, const Tensor& tensor, Index Offsets::* batch_stride,
             Index rows, Index columns) {
    add({tensor.row_stride, rows - 1});
    add({tensor.column_stride, columns - 1});
    for (const BatchAxis& axis :
         std::span(problem.batch_axes).first(static_cast<std::size_t>(problem.batch_rank))) {
      add({axis.strides.*batch_stride, axis.size - 1});
    }
  }

  TensorAxes(const Problem& problem, const AttributeTensor& attribute) {
    add({attribute.row_stride,
         blocks_in(problem.rows_of(attribute.role), attribute.block_rows) - 1});
    add({attribute.column_stride,
         blocks_in(problem.columns_of(attribute.role), attribute.block_columns) - 1});
    for (std::size_t axis = 0; axis < static_cast<std::size_t>(problem.batch_rank); ++axis) {
      add({attribute.batch_strides[axis], problem.batch_axes[axis].size - 1});
    }
  }

  [[nodiscard]] std::span<const Term> terms() const { return {terms_.data(), count_}; }

 private:
  void add(Term term) {
    if (term.steps > 0) terms_[count_++] = term;
  }

  std::array<Term, max_rank> terms_;
  std::size_t count_ = 0;
};

TensorAxes output_axes(const Problem& problem) {
  return {problem, problem.c, &Offsets::c, problem.m, problem.n};
}

Index distance(const std::byte* from, const std::byte* to) {
  return reinterpret_cast<std::intptr_t>(to) - reinterpret_cast<std::intptr_t>(from);
}

void require_apart(std::string_view name, const Tensor& input, const TensorAxes& axes,
                   const std::byte* data, const Problem& problem, const std::byte* output) {
  if (input.extent.empty()) return;
  if (data == nullptr) fail(name, " is a null pointer; pass the address of its data");
  // The set of (address of an input element) - (address of an output element).
  OffsetSet differences;
  differences.shift(distance(output, data));
  // A tensor that is cut into blocks counts as all the bytes from its first to its last.
  Extent c_bytes = problem.c.extent;
  if (problem.c.layout == Layout::strided) {
    c_bytes = {0, size_of(problem.c.type)};
    const TensorAxes c_axes = output_axes(problem);
    for (const Term& term : c_axes.terms()) differences.add(-term.stride, term.steps);
  }
  Extent bytes = input.extent;
  if (input.layout == Layout::strided) {
    bytes = {0, size_of(input.type)};
    for (const Term& term : axes.terms()) differences.add(term.stride, term.steps);
  }
  if (differences.reaches(c_bytes.begin + 1 - bytes.end, c_bytes.end - 1 - bytes.begin)) {
    throw OverlapError(text(differences.gave_up()
                                ? "c is interleaved too finely to be shown apart from "
                                : "c shares memory with ",
                            name, "; write the product to a separate buffer"));
  }
}

bool is_output(const Tensor& input, const TensorAxes& axes, const std::byte* data,
               const Problem& problem, const std::byte* output) {
  const TensorAxes c_axes = output_axes(problem);
  return data == output && input.type == problem.c.type && input.layout == problem.c.layout &&
         std::ranges::equal(axes.terms(), c_axes.terms(), {}, &Term::stride, &Term::stride);
}

/// Whether each axis steps over all the smaller ones, as in any slice of an array.
bool nested(std::span<const Term> terms, Index element) {
  return std::ranges::all_of(terms, [&](const Term& outer) {
    Index inside = element;
    for (const Term& inner : terms) {
      if (&inner != &outer && std::abs(inner.stride) <= std::abs(outer.stride)) {
        inside += std::abs(inner.stride) * inner.steps;
      }
    }
    return std::abs(outer.stride) >= inside;
  });
}

}  // namespace

bool may_overlap_itself(const ConstView& view) {
  if (is_fractal(view.layout())) return false;
  const int paired =
      is_paired(view.layout()) ? view.rank() - (cuts_columns(view.layout()) ? 1 : 2) : -1;
  std::array<Term, max_rank> terms;
  std::size_t count = 0;
  for (int axis = 0; axis < view.rank(); ++axis) {
    const Index steps = (view.shape()[axis] - 1) / (axis == paired ? 2 : 1);
    if (steps > 0) terms[count++] = {view.byte_strides()[axis], steps};
  }
  return !nested(std::span(terms).first(count), size_of(view.type()));
}

bool ranges_meet(const ConstView& first, const ConstView& second) {
  const Index apart = distance(static_cast<const std::byte*>(first.data()),
                               static_cast<const std::byte*>(second.data()));
  const Range one = extent_of(first);
  const Range other = extent_of(second);
  return !one.empty() && !other.empty() && one.begin < other.end + apart &&
         other.begin + apart < one.end;
}

bool detail::search_self_overlap(const Problem& problem) {
  // Such a view can only be made contiguous.
  if (is_fractal(problem.c.layout) || is_packed(problem.c.layout)) return false;
  const TensorAxes axes = output_axes(problem);
  const Index element = size_of(problem.c.type);
  if (nested(axes.terms(), element)) return false;
  // Two different elements first differ on some axis: forwards there, either way on the later ones.
  for (auto terms = axes.terms(); !terms.empty(); terms = terms.subspan(1)) {
    OffsetSet differences;
    differences.shift(terms.front().stride);
    differences.add(terms.front().stride, terms.front().steps - 1);
    for (const Term& term : terms.subspan(1)) {
      differences.add(term.stride, term.steps);
      differences.add(-term.stride, term.steps);
    }
    if (differences.reaches(1 - element, element - 1)) return true;
  }
  return false;
}

void detail::require_usable_exactly(const Problem& problem, const Pointers& data) {
  if (problem.empty()) return;
  if (data.c == nullptr) fail("c is a null pointer; pass the address of the output");
  const Index m = problem.m;
  const Index n = problem.n;
  const Index k = problem.k;
  require_apart(problem.transposed ? "b" : "a", problem.a, {problem, problem.a, &Offsets::a, m, k},
                data.a, problem, data.c);
  require_apart(problem.transposed ? "a" : "b", problem.b, {problem, problem.b, &Offsets::b, k, n},
                data.b, problem, data.c);
  if (!problem.has_bias) {
    if (data.bias != nullptr) fail("bias was given, but the plan has none; plan with options.bias");
    return;
  }
  const TensorAxes bias_axes(problem, problem.bias, &Offsets::bias, m, n);
  if (!is_output(problem.bias, bias_axes, data.bias, problem, data.c)) {
    require_apart("bias", problem.bias, bias_axes, data.bias, problem, data.c);
  }
}

void require_usable_attributes(const Problem& problem, const Pointers& data) {
  if (problem.empty() || !problem.has_attributes) return;
  const Attributes& attributes = problem.attributes;
  if (data.given->post_ops.size() != attributes.post_op_tensor_count) {
    fail("post_ops has ", data.given->post_ops.size(), " pointers, but the plan's post-ops have ",
         attributes.post_op_tensor_count, " tensors; give one for each");
  }
  const auto address = reinterpret_cast<std::intptr_t>(data.c);
  const Range output{address + problem.c.extent.begin, address + problem.c.extent.end};
  for (const AttributeTensor& attribute : attributes.tensors()) {
    const std::byte* const base = attribute.base(*data.given);
    if (detail::clear_of(attribute, base, output)) continue;
    const TensorAxes axes(problem, attribute);
    const bool element_wise =
        attribute.role == Role::c && attribute.block_rows == 1 && attribute.block_columns == 1;
    if (!element_wise || !is_output(attribute, axes, base, problem, data.c)) {
      require_apart(name_of(attribute.slot), attribute, axes, base, problem, data.c);
    }
  }
}

}  // namespace tilemul
