// Where the parts of a `Packed` lie, and its checksum.
#include "format/packed_format.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "format/matrix.hpp"
#include "format/view_internals.hpp"

namespace tilemul {
namespace {

/// Each part starts at a cache line.
constexpr Index part_alignment = 64;

/// Batches of whole matrices, whose last two strides are given.
ConstView in_blocks(Type type, const Dims& shape, Layout layout, Index row_bytes, Index rows) {
  const int last = shape.rank() - 1;
  // This view has the batch's strides, and refuses a size that would overflow.
  Dims bytes = shape;
  bytes[last - 1] = blocks_in(shape[last], block_width(type, layout));
  bytes[last] = rows;
  Dims strides = ConstView(nullptr, Type::u8, bytes).byte_strides();
  static_cast<void>(
      ConstView(nullptr, Type::u8, {std::max<Index>(bytes[0], 1), strides[0], row_bytes}));
  for (int axis = 0; axis < last - 1; ++axis) strides[axis] *= row_bytes;
  strides[last - 1] = row_bytes;
  strides[last] = rows * row_bytes;
  return ViewInternals::make(nullptr, type, shape, strides, layout);
}

/// A matrix of parameters lies as NZ without padded rows, so that those of a panel are together.
ConstView parameter_view(const PackedParameter& parameter, Dims shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (((parameter.full_axes >> axis) & 1) == 0) shape[axis] = 1;
  }
  const int last = shape.rank() - 1;
  const ConstView plain(nullptr, parameter.type, shape);
  if (shape[last] <= 1 || shape[last - 1] <= 1) return plain;
  return in_blocks(parameter.type, shape, Layout::nz, fractal_bytes, shape[last - 1]);
}

}  // namespace

PackedViews views_of(const PackedContents& contents, const std::byte* payload) {
  const Block block{contents.block[0], contents.block[1]};
  if (contents.rank < 2 || contents.rank > max_rank || block.rows < 1 || block.columns < 1) {
    fail("a rank of ", int{contents.rank}, " or a block of ", block.rows, " x ", block.columns,
         " is impossible");
  }
  const Dims shape =
      ConstView(nullptr, contents.type, std::span(contents.shape).first(contents.rank)).shape();
  const int last = shape.rank() - 1;
  Index end = 0;
  const auto placed = [&](const ConstView& view) {
    const Index start = end;
    end = round_up(start + extent_of(view).end, part_alignment);
    return ViewInternals::moved(view, payload == nullptr ? nullptr : payload + start);
  };
  const ConstView codes = placed(in_blocks(contents.type, shape, Layout::column_panels,
                                           panel_width * bits_of(contents.type) / 8,
                                           round_up(shape[last - 1], panel_depth_unit)));
  Dims blocks = shape;
  blocks[last - 1] = blocks_in(shape[last - 1], block.rows);
  blocks[last] = blocks_in(shape[last], block.columns);
  Quantization quantization{.block = block};
  for (std::size_t index = 0; index < packed_parameters.size(); ++index) {
    const PackedParameter& parameter = contents.parameters[index];
    if (parameter.present == 0) continue;
    quantization.*packed_parameters[index] = placed(parameter_view(parameter, blocks));
  }
  return {codes, quantization, end};
}

std::uint64_t checksum(std::span<const std::byte> bytes) {
  // Each step is one to one in both the state and the word. Four states hide the multiplication.
  const auto mix = [](std::uint64_t state, std::uint64_t word) {
    return std::rotl((state ^ word) * 0x9E37'79B9'7F4A'7C15U, 29);
  };
  std::array<std::uint64_t, 4> states{1, 2, 3, 4};
  std::array<std::uint64_t, 4> words{};
  for (std::size_t at = 0; at + sizeof words <= bytes.size(); at += sizeof words) {
    std::memcpy(words.data(), bytes.data() + at, sizeof words);
    for (std::size_t lane = 0; lane < states.size(); ++lane)
      states[lane] = mix(states[lane], words[lane]);
  }
  std::uint64_t result = bytes.size();
  for (const std::uint64_t state : states) result = mix(result, state);
  return result;
}

}  // namespace tilemul
