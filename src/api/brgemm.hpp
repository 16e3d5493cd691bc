// A described batch-reduce. Blocks that the kernels cannot read as they lie are joined along K, and
// multiplied as one product.
#pragma once

#include "cpu/run/batch_reduce.hpp"
#include "tilemul/brgemm.hpp"

namespace tilemul {

class BlockProduct {
 public:
  BlockProduct(const ConstView& a, const ConstView& b, const View& c, const BrgemmOptions& options,
               const cpu::Isa& isa, const cpu::Tuning& tuning);

  [[nodiscard]] Index workspace_bytes(Index most_blocks) const;
  void run(Index count, const BlockPlaces& a, const BlockPlaces& b, void* c,
           std::span<std::byte> workspace) const;
  void finish(const void* c, const Tensors& tensors) const;

 private:
  struct Joined;

  void check_and_run(Index count, const BlockPlaces& a, const BlockPlaces& b, void* c,
                     std::byte* workspace, std::size_t bytes) const;
  void join_and_multiply(const cpu::BlockList& blocks, const std::byte* a, const std::byte* b,
                         void* c, std::span<std::byte> workspace) const;

  /// [K, M] and [K, N]. None of the three has data.
  ConstView a_transposed_;
  ConstView b_;
  View c_;
  Options options_;
  cpu::Request request_;
  cpu::BatchReduce in_place_;
  std::optional<ConstView> output_;
  std::optional<Problem> epilogue_;
};

}  // namespace tilemul
