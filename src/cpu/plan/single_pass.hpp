// Products of one chunk whose matrices fit the cache. They need no blocks, tiles or schedule, and
// choosing those would take longer than multiplying: each worker makes one pass over its rows.
#pragma once

#include <cstddef>

#include "cpu/plan/blocking.hpp"
#include "cpu/plan/cover.hpp"
#include "cpu/plan/request.hpp"
#include "problem/problem.hpp"

namespace tilemul::cpu {

class SinglePass {
 public:
  /// False if the problem is not of this kind; nothing else may then be called.
  bool plan(const Problem& problem, const KernelSet& set, const Request& request);

  [[gnu::always_inline]] void run(const Problem& problem, const KernelSet& set,
                                  const Pointers& data, Executor* executor,
                                  std::byte* workspace) const {
    if (kernels_only_) {
      cover_.run(walk_, data.a, data.b, data.c, nullptr);
    } else {
      run_workers(problem, set, Pointers(data), executor, workspace);
    }
  }

  [[nodiscard]] const Family& family() const { return *family_; }
  [[nodiscard]] int workers() const { return workers_; }
  [[nodiscard]] Index workspace_bytes() const {
    return scratch_bytes_ == 0 ? 0 : (workers_ * scratch_bytes_) + cache_line;
  }

 private:
  bool choose_workers(const Problem& problem, const KernelSet& set, const Request& request);
  bool choose_family(const Problem& problem, const KernelSet& set, const Request& request);
  void run_workers(const Problem& problem, const KernelSet& set, const Pointers& data,
                   Executor* executor, std::byte* workspace) const;
  void multiply(const Problem& problem, const KernelSet& set, const Pointers& data, Range items,
                Range rows, std::byte* scratch) const;
  void multiply_strip(const Problem& problem, const KernelSet& set, const Pointers& item,
                      Range rows, const Cover& cover, std::byte* scratch) const;

  const Family* family_;
  Index vectors_;
  int workers_;
  /// Whether workers share out the batch rather than the rows.
  bool by_items_;
  bool stages_a_;
  bool stages_b_;
  bool stores_directly_;
  /// Whether `cover_` alone is the whole product.
  bool kernels_only_;
  /// A worker's scratch holds staged B, then staged A, then the sums.
  Index a_offset_;
  Index sums_offset_;
  Index scratch_bytes_;
  ColumnLayout b_columns_;
  Walk walk_;
  Index strip_rows_;
  /// For a whole strip.
  Cover cover_;
};

}  // namespace tilemul::cpu
