// A product as `exact_matmul` and `check` see it: validated, and cut into tiles for their workers.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "schedule/tile_grid.hpp"
#include "tilemul/exact.hpp"
#include "verify/lines.hpp"

namespace tilemul::verify {

/// An element of C. In a grouped product, `item` is the group that its row is in.
struct Position {
  Index item;
  Index row;
  Index column;
};

/// The depth of the blocks in which tiles are multiplied.
inline constexpr Index block_depth = 512;

/// About the time between two calls of a `Progress`, which is how a caller stops a job.
inline constexpr std::chrono::milliseconds time_between_reports{50};

/// product[i][j] = the sum over k of a[i][k] * b[j][k], on the calling thread. All are contiguous.
void multiply_lines(const double* a, const double* b, double* product, const Tile& tile,
                    Index depth);

/// The work on one tile after another, in steps of some milliseconds, so that a job of any shape
/// can be stopped between them.
class TileWork {
 public:
  TileWork() = default;
  TileWork(const TileWork&) = delete;
  TileWork& operator=(const TileWork&) = delete;
  virtual ~TileWork() = default;

  virtual void begin(const Tile& tile) = 0;
  /// Returns the share of the tile that is done, which is 1 only when all of it is.
  virtual double step() = 0;
};

class Job {
 public:
  /// It accepts what `matmul` does. `c` gives the type, the shape and, if they are read, old
  /// values.
  Job(const ConstView& a, const ConstView& b, const ConstView& c, const Options& options,
      std::optional<std::span<const std::int64_t>> offsets);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() = default;

  [[nodiscard]] Index m() const { return shape_[shape_.rank() - 2]; }
  [[nodiscard]] Index n() const { return shape_[shape_.rank() - 1]; }
  [[nodiscard]] Index k() const { return a_.shape()[a_.rank() - 1]; }
  [[nodiscard]] Index elements() const;
  /// Each has K as its last axis. Under `precision` int8, A is already quantized.
  [[nodiscard]] const ConstView& a() const { return a_; }
  [[nodiscard]] const ConstView& b() const { return b_; }
  [[nodiscard]] Lines a_lines(Index item) const { return {a_, options_.precision, shape_, item}; }
  [[nodiscard]] Lines b_lines(Index item) const { return {b_, options_.precision, shape_, item}; }
  [[nodiscard]] const Options& options() const { return options_; }
  /// A row-major copy of `c` to work in.
  [[nodiscard]] const View& output() const { return output_; }

  /// Its place in row-major order, and back.
  [[nodiscard]] Index ordinal(const Position& at) const;
  [[nodiscard]] Position position(Index ordinal) const;
  [[nodiscard]] Dims index(const Position& at) const;

  /// Zero if there is none.
  [[nodiscard]] double bias(const Position& at) const;
  /// Whether it is added before the scales.
  [[nodiscard]] bool bias_joins_sum() const { return bias_joins_sum_; }

  [[nodiscard]] int workers() const { return workers_; }
  /// Gives all tiles of up to `side` rows and columns to `work_of(worker)`, which may throw.
  void for_each_tile(Index side, const Progress& progress,
                     const std::function<TileWork&(int)>& work_of) const;

 private:
  void quantize_a(const ConstView& b);

  const Options& options_;
  std::optional<std::span<const std::int64_t>> offsets_;
  std::vector<std::byte> output_bytes_;
  View output_;
  ConstView a_;
  ConstView b_;
  bool has_rows_;
  bool has_columns_;
  bool bias_joins_sum_;
  /// [..., M, N], even for vectors. The groups are its batch.
  Dims shape_;
  int workers_ = 1;
  std::vector<std::byte> quantized_bytes_;
  std::optional<Quantized> quantized_;
};

}  // namespace tilemul::verify
