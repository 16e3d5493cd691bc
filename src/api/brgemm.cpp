// `Brgemm`: its checks, and the choice between reading blocks in place and joining them.
#include "api/brgemm.hpp"

#include "api/device_product.hpp"
#include "api/joined_blocks.hpp"
#include "api/product.hpp"
#include "cpu/runtime/phase.hpp"
#include "format/view_internals.hpp"

namespace tilemul {
namespace {

ConstView one_block(const ConstView& operand, const char* name) {
  if (operand.rank() < 2) fail(name, " has shape ", operand.shape(), "; give a block two axes");
  if (operand.is_quantized()) {
    fail(name, " has scales or zero points, which blocks cannot have; give its codes, and apply ",
         "the scales in the epilogue");
  }
  const MatrixLayout layout = matrix_of(operand);
  const int rank = operand.rank();
  return ViewInternals::make(nullptr, layout.type,
                             {operand.shape()[rank - 2], operand.shape()[rank - 1]},
                             {layout.row_stride, layout.column_stride}, layout.layout);
}

View sums_for(const ConstView& a, const ConstView& b, const View& c, double beta) {
  const bool integers = is_integer(a.type()) && is_integer(b.type());
  const Type sums = integers ? Type::i32 : accumulator_of(a.type(), b.type());
  if (c.type() != sums || c.layout() != Layout::strided) {
    fail("c must be a strided ", name_of(sums), " for these operands; make any other type or ",
         "layout the output of the epilogue");
  }
  if (integers && beta != 0 && beta != 1) fail("beta is ", beta, "; with integers use 0 or 1");
  return ViewInternals::writable(ViewInternals::moved(c, nullptr));
}

cpu::Request serial_request(const Options& options, const cpu::Isa& isa,
                            const cpu::Tuning& tuning) {
  cpu::Request request = request_for(options, settings());
  request.isa = &isa;
  request.tuning = tuning;
  return request;
}

/// Returns an operand's first block, and notes in `offsets` how far the others are from it.
[[gnu::always_inline]] inline const std::byte* locate(const BlockPlaces& places, Index count,
                                                      const char* name,
                                                      cpu::BlockOffsets& offsets) {
  const auto require_listed = [&](Index listed) {
    if (listed < count)
      fail(name, " lists ", listed, " blocks but count is ", count, "; list them all");
  };
  if (count == 0) return nullptr;
  if (!places.addresses.empty()) {
    require_listed(std::ssize(places.addresses));
    for (Index block = 0; block < count; ++block) {
      if (places.addresses[block] == nullptr)
        fail("block ", block, " of ", name, " is a null pointer; pass its data");
    }
    static_assert(sizeof(void*) == sizeof(Index));
    offsets.listed = std::as_bytes(places.addresses).data();
    offsets.origin = reinterpret_cast<Index>(places.addresses[0]);
    return static_cast<const std::byte*>(places.addresses[0]);
  }
  if (places.base == nullptr)
    fail(name, " has no blocks but count is ", count, "; say where they are");
  if (places.offsets.empty()) {
    offsets.stride = places.stride;
  } else {
    require_listed(std::ssize(places.offsets));
    offsets.listed = std::as_bytes(places.offsets).data();
    offsets.origin = places.offsets[0];
  }
  return static_cast<const std::byte*>(places.base) + offsets.origin;
}

}  // namespace

/// Some blocks joined along K, and the plan for their product.
struct BlockProduct::Joined {
  Joined(const BlockProduct& kernel, Index count)
      : a(kernel.a_transposed_, within_reason(kernel, count)),
        b(kernel.b_, count),
        product(a.view(nullptr).transposed(), b.view(nullptr), kernel.c_, kernel.options_,
                kernel.request_, false) {}

  static Index within_reason(const BlockProduct& kernel, Index count) {
    const Dims& sums = kernel.c_.shape();
    if (real(count) * real(kernel.b_.shape()[0] + 1) * real(sums[0] + sums[1] + 1) > 0x1p56)
      fail("count is ", count, ", which no memory could hold; use fewer blocks");
    return count;
  }

  [[nodiscard]] Index workspace_bytes() const {
    return a.bytes() + b.bytes() + product.workspace_bytes() + cpu::cache_line;
  }

  JoinedBlocks a;
  JoinedBlocks b;
  Product product;
};

[[gnu::cold]] BlockProduct::BlockProduct(const ConstView& a, const ConstView& b, const View& c,
                                         const BrgemmOptions& options, const cpu::Isa& isa,
                                         const cpu::Tuning& tuning)
    : a_transposed_(one_block(a, "a").transposed()),
      b_(one_block(b, "b")),
      c_(sums_for(a, b, c, options.beta)),
      options_{.beta = options.beta, .determinism = options.determinism, .threads = 1},
      request_(serial_request(options_, isa, tuning)),
      in_place_(describe(a_transposed_.transposed(), b_, c_, options_), request_) {
  const Options& steps = options.epilogue;
  require_cpu("Brgemm", a, b, steps);
  if (!options.output) {
    if (steps.alpha != 1 || steps.beta != 0 || steps.bias || !steps.post_ops.empty() ||
        steps.out_scale || steps.out_zero_point) {
      fail("there is an epilogue but no output for it; give one, which may be like c");
    }
    return;
  }
  if (steps.precision != Precision::full)
    fail("precision is ", name_of(steps.precision), "; blocks take only full");
  if (options.output->shape() != c.shape()) {
    fail("output has shape ", options.output->shape(), " but c has shape ", c.shape(),
         "; make them alike");
  }
  output_ = ViewInternals::moved(*options.output, nullptr);
  epilogue_ = describe(ConstView(nullptr, a.type(), {c.shape()[0], 0}),
                       ConstView(nullptr, b.type(), {0, c.shape()[1]}), *options.output, steps);
}

[[gnu::cold]] Index BlockProduct::workspace_bytes(Index most_blocks) const {
  if (most_blocks < 0) fail("most_blocks is ", most_blocks, "; use 0 or more");
  const cpu::DefaultFloatModes modes;
  Index most = 0;
  // A product of more blocks may choose a plan that needs less.
  for (Index count = most_blocks; count >= 0 && !in_place_.takes(count); --count) {
    most = std::max(most, Joined(*this, count).workspace_bytes());
  }
  return most;
}

void BlockProduct::run(Index count, const BlockPlaces& a, const BlockPlaces& b, void* c,
                       std::span<std::byte> workspace) const {
  const auto is_strided = [](const BlockPlaces& places) {
    return usually(places.base != nullptr) &&
           usually((places.offsets.size() | places.addresses.size()) == 0);
  };
  // The checks of any other call cost a single small block a tenth of its time.
  if (usually(cpu::DefaultFloatModes::are_set()) && is_strided(a) && is_strided(b) &&
      usually(c != nullptr) && usually(count > 0) && usually(in_place_.takes(count)) &&
      usually(!has_device_ranges())) {
    in_place_.run({count, {nullptr, 0, a.stride}, {nullptr, 0, b.stride}},
                  static_cast<const std::byte*>(a.base), static_cast<const std::byte*>(b.base),
                  static_cast<std::byte*>(c));
  } else {
    check_and_run(count, a, b, c, workspace.data(), workspace.size());
  }
}

[[gnu::noinline]] void BlockProduct::check_and_run(Index count, const BlockPlaces& a,
                                                   const BlockPlaces& b, void* c,
                                                   std::byte* workspace, std::size_t bytes) const {
  const cpu::DefaultFloatModes modes;
  if (count < 0) fail("count is ", count, "; use 0 or more");
  cpu::BlockList blocks{count, {}, {}};
  const std::byte* const left = locate(a, count, "a", blocks.a);
  const std::byte* const right = locate(b, count, "b", blocks.b);
  if (c == nullptr && c_.shape()[0] > 0 && c_.shape()[1] > 0)
    fail("c is a null pointer; pass its data");
  if (has_device_ranges()) [[unlikely]]
    require_all_on_host(left, right, c, nullptr);
  if (in_place_.takes(count)) [[likely]] {
    auto* const sums = static_cast<std::byte*>(c);
    // With no blocks the kernels only apply beta, and any address will do.
    in_place_.run(blocks, count > 0 ? left : sums, count > 0 ? right : sums, sums);
  } else {
    join_and_multiply(blocks, left, right, c, {workspace, bytes});
  }
}

[[gnu::noinline]] void BlockProduct::join_and_multiply(const cpu::BlockList& blocks,
                                                       const std::byte* a, const std::byte* b,
                                                       void* c,
                                                       std::span<std::byte> workspace) const {
  const Joined joined(*this, blocks.count);
  if (std::ssize(workspace) < joined.workspace_bytes()) {
    fail("workspace has ", workspace.size(), " bytes but ", blocks.count, " blocks need ",
         joined.workspace_bytes(), "; allocate workspace_bytes() for the most blocks that you run");
  }
  std::byte* const left = cpu::aligned_to_line(workspace.data());
  std::byte* const right = left + joined.a.bytes();
  joined.a.copy(*request_.isa, a, blocks.a, left);
  joined.b.copy(*request_.isa, b, blocks.b, right);
  joined.product.run({left, right, c}, right + joined.b.bytes());
}

void BlockProduct::finish(const void* c, const Tensors& tensors) const {
  if (!epilogue_ || !output_) fail("there is no epilogue; give an output when the kernel is made");
  const Problem& problem = *epilogue_;
  if (problem.empty()) return;
  if (c == nullptr) fail("c is a null pointer; pass its data");
  if (tensors.c == nullptr) fail("the output is a null pointer; pass its data as the tensors' c");
  require_on_host("c", c);
  require_all_on_host(problem, tensors);
  const cpu::DefaultFloatModes modes;
  Pointers data = problem.pointers(tensors);
  // The operands have no elements here, and any address will do.
  data.a = data.b = data.c + problem.c.extent.end;
  require_usable(problem, data);
  require_usable_attributes(problem, data);
  const MatrixLayout layout = matrix_of(c_);
  const bool is_c = c == tensors.c && size_of(problem.c.type) == size_of(layout.type) &&
                    problem.c.layout == layout.layout &&
                    (problem.m == 1 || problem.c.row_stride == layout.row_stride) &&
                    (problem.n == 1 || problem.c.column_stride == layout.column_stride);
  if (!is_c &&
      ranges_meet(ViewInternals::moved(c_, c), ViewInternals::moved(*output_, tensors.c))) {
    throw OverlapError("the output lies among the elements of c without being c; move it");
  }
  cpu::finish_copy(*request_.isa->kernels(problem.accumulator).passes, problem, data,
                   static_cast<const std::byte*>(c), layout);
}

class __attribute__((visibility("hidden"))) Brgemm::State : public BlockProduct {
  using BlockProduct::BlockProduct;
};

Brgemm::Brgemm(const ConstView& a, const ConstView& b, const View& c, const BrgemmOptions& options)
    : state_(std::make_shared<const State>(a, b, c, options, *settings().machine.isa,
                                           settings().machine.tuning)) {}

std::size_t Brgemm::workspace_bytes(std::int64_t most_blocks) const {
  return static_cast<std::size_t>(state_->workspace_bytes(most_blocks));
}

void Brgemm::run(std::int64_t count, const BlockPlaces& a, const BlockPlaces& b, void* c,
                 std::span<std::byte> workspace) const {
  state_->run(count, a, b, c, workspace);
}

void Brgemm::finish(const void* c, const Tensors& tensors) const { state_->finish(c, tensors); }

}  // namespace tilemul
