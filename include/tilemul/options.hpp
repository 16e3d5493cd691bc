// The optional arguments of a product.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tilemul/device.hpp"
#include "tilemul/executor.hpp"
#include "tilemul/parameter.hpp"
#include "tilemul/post_ops.hpp"
#include "tilemul/types.hpp"
#include "tilemul/view.hpp"

namespace tilemul {

enum class Precision : std::uint8_t {
  full = 0,
  tf32 = 1,  ///< f32 operands are first rounded to 10 fraction bits, ties away from zero.
  hf32 = tf32,
  int8 = 2,  ///< A float A is quantized to i8, per row and per K group of B, which is an integer.
};

/// What the bits of a result are guaranteed not to depend on.
enum class Determinism : std::uint8_t {
  repeatable,  ///< The run. Sums may take any order.
  invariant,   ///< Also threads, schedule, M, N, batch, layout, alignment and packing.
  portable,    ///< Also the CPU: the result equals the scalar reference.
};

/// How tiles that do not fill a wave of workers are shared out.
enum class Schedule : std::uint8_t {
  automatic,      ///< Whichever the cost model expects to finish first. Spelled "auto" as text.
  data_parallel,  ///< Never: each tile has one worker.
  split_k,        ///< Each is cut along K into the same number of slices.
  stream_k,       ///< Their chunks of K are cut into one equal range per worker.
};

/// C = convert(post_ops(alpha * A B + bias + beta * C) / out_scale + out_zero_point).
/// Set the members by name: more will join them.
struct Options {
  double alpha = 1.0;
  /// When zero, C is never read.
  double beta = 0.0;
  /// Broadcasts against C, and may be C itself. An i32 bias joins a sum of two integer operands
  /// before any scale, so their scales must not vary along K.
  std::optional<ConstView> bias = std::nullopt;
  PostOps post_ops = std::nullopt;
  /// These two broadcast against C.
  Parameter out_scale = std::nullopt;
  Parameter out_zero_point = std::nullopt;
  /// Whether an 8-bit float output stops at its largest value. Integers always do.
  bool saturate = true;
  Precision precision = Precision::full;
  /// By default `TILEMUL_DETERMINISM`, else `invariant` on the CPU and `repeatable` on a GPU.
  std::optional<Determinism> determinism = std::nullopt;
  Schedule schedule = Schedule::automatic;
  /// The number of workers scheduled. Zero lets the size of the job decide.
  int threads = 0;
  /// Must outlive the call, or the `Plan`. Null is the default executor.
  Executor* executor = nullptr;
  /// On a GPU each tensor may be in its memory or the host's. If all are in its own, the product is
  /// only queued on `stream`, which is a `cudaStream_t` or a `cl_command_queue`.
  Device device = {};
  void* stream = nullptr;
};

/// Whether beta or a post-op `sum` reads what C holds.
TILEMUL_API bool reads_old_output(const Options& options);

TILEMUL_API std::string_view name_of(Precision precision);
TILEMUL_API std::string_view name_of(Determinism determinism);
TILEMUL_API std::string_view name_of(Schedule schedule);

/// Each accepts its names in any letter case, and throws `Error` listing them for any other.
TILEMUL_API Precision parse_precision(std::string_view name);
TILEMUL_API Determinism parse_determinism(std::string_view name);
TILEMUL_API Schedule parse_schedule(std::string_view name);

}  // namespace tilemul
