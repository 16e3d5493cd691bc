// Staging: getting a block's operands into the formats that a kernel reads.
#pragma once

#include "cpu/stage/buffers.hpp"
#include "cpu/stage/dequantize.hpp"

namespace tilemul::cpu {

class Stager {
 public:
  Stager(const Problem& problem, const Passes& passes, const Kernel& kernel,
         const StagingBuffers& buffers, std::byte* scratch)
      : problem_(problem), passes_(passes), kernel_(kernel), buffers_(buffers), scratch_(scratch) {}

  /// The others then work on these k.
  void start_depth(Range depth) {
    const bool is_alike =
        depth.size() == depth_.size() && (buffers_.repeats_segments || depth.begin == depth_.begin);
    if (kernel_.takes_words() && !is_alike) cut(depth);
    depth_ = depth;
  }

  void stage_a(const Pointers& item, Range rows, Rows target) const {
    if (kernel_.a == AFormat::floats) {
      decode_operand(passes_, problem_, Role::a, item, rows, depth_, passes_.contiguous(target));
    } else {
      pack_a(item, rows, target);
    }
  }

  /// For a kernel that takes words, this also makes B's terms, so it is needed even if B stays in
  /// place. Returns where the kernel reads B.
  const std::byte* stage_b(const Pointers& item, Range columns) {
    if (kernel_.takes_words()) return stage_words(item, columns);
    decode_operand(passes_, problem_, Role::b, item, depth_, columns, staged_floats());
    return scratch_ + buffers_.b.offset;
  }

  [[nodiscard]] Destination staged_floats() const { return buffers_.floats_in(scratch_, passes_); }

  /// The caller says where the row terms lie.
  Segments segments;

 private:
  /// Lists the segments of a block, which starts a chunk.
  void cut(Range depth);
  void pack_a(const Pointers& item, Range rows, Rows target) const;
  const std::byte* stage_words(const Pointers& item, Range columns);
  /// The `decoded_rows` of `rows` from `first` on, which must be asked for in order.
  [[nodiscard]] Rows bytes_of_a(Type type, const Source& a, Range rows, Index first) const;
  void pack_integers(const Pointers& item, const Source& a, Range rows, Rows target) const;
  void copy_codes(Type type, const Source& a, Range rows, Rows target) const;
  void pack_b(const std::byte* b, Range columns, Rows words) const;
  void stage_parameters_of_b(const Pointers& item, Range columns);

  const Problem& problem_;
  const Passes& passes_;
  const Kernel& kernel_;
  const StagingBuffers& buffers_;
  std::byte* scratch_;
  Range depth_;
};

}  // namespace tilemul::cpu
