// What the kernels are given. Both operands are seen as lines along K: A's rows, and B's columns.
#pragma once

#include <array>
#include <span>

#include "backend/epilogue.hpp"
#include "cuda/stage_layout.hpp"
#include "cuda/tensor_map.hpp"
#include "cuda/timetable.hpp"

namespace tilemul::cuda {

/// Outside the main loops, a thread takes this many neighbouring elements at a time.
inline constexpr int run_length = 8;
/// The k of one stage of a narrow kernel, and the least for which a scale may hold.
inline constexpr int narrow_depth = 64;
inline constexpr int least_group = 16;
/// The k that a warp of a thin kernel takes at a time.
inline constexpr int thin_depth = 32;

/// An operand in a form that a kernel copies to shared memory as it lies.
struct Feed {
  const std::byte* data;
  /// Zero if each line is contiguous, and `stride` leads to the next. Otherwise this many bytes of
  /// K of one line are followed by the next line's, and `stride` leads on along K.
  int unit;
  Type type;
  std::uint8_t bits;
  Index stride;
  /// With a `unit`: from a line to the one 16 further on.
  Index panel_stride;
  PerBatchAxis batch;
};

/// A scale or zero point that a narrow kernel applies within the sum.
struct AttributeFeed {
  Elements elements;
  /// Whether its elements are aligned, of up to 32 bits, and evenly spaced along K.
  bool is_regular;
};

/// The blocks of one worker, which take neighbouring parts of its tile.
struct Cluster {
  /// Each of these two is 1, 2 or 4.
  int down = 1;
  int across = 1;
  /// For a light kernel: the slices of K, each of which has such blocks of its own.
  int deep = 1;

  /// The blocks that share their copies.
  [[nodiscard]] constexpr int area() const { return down * across; }
  [[nodiscard]] constexpr int size() const { return area() * deep; }
};

/// The most that one of `resident` blocks can have on a multiprocessor of Hopper, which keeps 1 KiB
/// for each.
constexpr int shared_bytes_of_one(int resident) { return ((228 / resident) - 1) * int{kibibyte}; }

/// The columns of the widest Hopper block, and of one that has registers left for scales that vary
/// along K.
inline constexpr int widest_block = 256;
inline constexpr int widest_scaled = 128;

/// What a Hopper kernel learns only at its launch. A small product waits for each instruction that
/// sets a block up, so this also has what could be derived.
struct BlockShape {
  Cluster cluster;
  /// Each warpgroup multiplies 64 rows.
  int warpgroups;
  /// The warps that start its copies. There are no more of them than stages.
  int copiers;
  int columns;
  int stages;
  int stage_bytes;
  /// The logarithm of a stage's k.
  int stage_shift;
  /// How many of each warp's strips of C may be on their way out.
  int strips;
  int shared_bytes;
  /// For A and for B: whether it lies across K, and a bit for each block that shares the first
  /// one's lines.
  std::array<bool, 2> is_across_k;
  std::array<std::uint8_t, 2> sharers;
  Divisor slices;
};

/// What the epilogue in a Hopper warp's registers must know of `Epilogue`, within one line of the
/// cache.
struct RegisterEpilogue {
  float alpha;
  Type type;
  /// If not, C takes the general epilogue.
  bool is_used;
  /// Whether C is contiguous along the kernel's rows.
  bool is_turned;
  bool has_scales;
  bool has_bias;
  bool stays_exact;
};

/// What a kernel needs first comes first, since each line of it is fetched when it is touched.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding)
struct Job {
  /// For a Hopper kernel: A's, B's and, if it finishes `in_registers`, C's. The batch strides of
  /// the feeds and of `c_steps` then count the maps' third axis.
  std::array<TensorMap, 3> maps;
  BlockShape block;
  RegisterEpilogue in_registers;
  Index k;
  Index m;
  Index n;
  Timetable timetable;
  WorkSplit split;
  /// The k of one of the split's chunks.
  Index chunk_depth;
  /// Whole tiles of sums: `slots` for each sharer, and one running total for each worker.
  std::byte* partials;
  Index slots;
  std::byte* totals;
  /// The columns and the elements of each of those.
  int slot_width;
  int slot_area;
  bool folds_by_elements;
  Feed a;
  Feed b;
  Batch batch;
  PerBatchAxis c_steps;
  StageWalk a_walk;
  StageWalk b_walk;
  /// For a narrow kernel. No scale or zero point changes within `period` k.
  int period;
  /// For a thin one: the logarithm of the k of a group.
  int group_shift;
  AttributeFeed a_scale;
  AttributeFeed b_scale;
  AttributeFeed b_zero_point;
  /// For `in_registers`: the bias, as one row along C's contiguous axis.
  Elements bias_row;
  Epilogue epilogue;
};

/// Copies an operand into contiguous lines: its codes, or (code - zero_point) * scale as `type`.
struct StagingJob {
  Batch batch;
  Index lines;
  Index depth;
  Elements codes;
  Elements zero_point;
  Elements scale;
  Elements target;
  bool copies_codes;
  bool rounds_to_tf32;
  /// Whether neighbouring threads take neighbouring lines, as suits the source.
  bool across_lines;
};

/// Adds each line's codes to its sum.
struct SummingJob {
  Batch batch;
  Index lines;
  Index depth;
  Elements codes;
  Index* sums;
};

/// Quantizes floats to contiguous i8 codes, with an f32 scale for each group of a line.
struct QuantizingJob {
  Batch batch;
  Index lines;
  Index depth;
  Index group;
  Elements floats;
  std::byte* codes;
  float* scales;
};

/// Clears the rows and columns that pad an NZ or ZN output.
struct PaddingJob {
  Batch batch;
  Elements c;
  Range spare_rows;
  Range spare_columns;
};

/// What the products are computed in.
enum class Math : std::uint8_t { f16, bf16, tf32, f32, f64, bytes, float8 };

/// The fewest columns of a Hopper block whose kernel has registers for `columns`. The sums of 8-bit
/// floats need more, which rules out the narrower forms of the widest.
constexpr int narrowest_for(int columns, bool is_float8) {
  return is_float8 && columns == widest_block ? columns : columns - box_lines + column_step;
}

/// How a kernel gets its operands.
enum class Reader : std::uint8_t {
  dense,
  /// B's codes are of 8 or 4 bits, and are decoded and scaled in registers.
  narrow,
  tma,
  /// B is packed 4-bit integers, which never pass through shared memory.
  thin,
  /// As `tma`, but each block takes only one tile.
  light,
};

constexpr bool uses_tma(Reader reader) { return reader == Reader::tma || reader == Reader::light; }

struct Kind {
  Math math;
  Reader reader;

  friend auto operator<=>(const Kind&, const Kind&) = default;
};

/// One row of the kernel table.
struct Kernel {
  Math math;
  Reader reader;
  /// Of one worker's tile.
  int rows;
  int columns;
  /// The k of a stage.
  int depth;
  int stages;
  int threads;
  int shared_bytes;
  void (*function)(Job);
  Cluster cluster = {};
  /// For a Hopper kernel.
  int strips = 0;
  int copiers = 0;

  [[nodiscard]] constexpr int block_rows() const { return rows / cluster.down; }
  [[nodiscard]] constexpr int block_columns() const { return columns / cluster.across; }
};

std::span<const Kernel> half_kernels();
std::span<const Kernel> other_kernels();
std::span<const Kernel> thin_kernels();
std::span<const Kernel> hopper_kernels();
std::span<const Kernel> light_kernels();

/// The kernels around the product. Any number of blocks will do, except for the fold, which takes
/// the same number for each shared tile.
struct Passes {
  static constexpr int threads = 256;
  static constexpr int fold_threads = 128;
  /// How many k one warp of `sum_lines` takes.
  static constexpr Index summed_depth = 4096;

  void (*quantize)(QuantizingJob);
  void (*stage)(StagingJob);
  void (*sum_lines)(SummingJob);
  void (*clear_padding)(PaddingJob);
  void (*fold_f32)(Job);
  void (*fold_f64)(Job);
  void (*fold_i32)(Job);
};

/// Where one worker's partial sums of one tile lie. The fold keeps one for each in shared memory.
struct SlotRun {
  int first;
  int count;
};

const Passes& passes();

}  // namespace tilemul::cuda
