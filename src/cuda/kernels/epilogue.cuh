// From a run of finished sums to its elements of C, in the contract's order.
#pragma once

#include "cuda/kernels/one_lane.cuh"
#include "cuda/kernels/runs.cuh"

namespace tilemul::cuda {

/// What the sums of several spans are added up in.
template <class Sum>
using TotalOf = std::conditional_t<std::is_integral_v<Sum>, Index, Sum>;

template <class T>
__device__ __forceinline__ Run<T> operator+(const Run<T>& x, const Run<T>& y) {
  return each([](T first, T second) { return first + second; }, x, y);
}

template <class T>
__device__ __forceinline__ Run<T> operator*(const Run<T>& x, const Run<T>& y) {
  return each([](T first, T second) { return first * second; }, x, y);
}

/// The usual epilogue, for the whole runs below one spot, with all that it looks up done once.
class DirectStore {
 public:
  __device__ __forceinline__ DirectStore(const Job& job, const Spot& spot)
      : type_(job.epilogue.c.type),
        alpha_(static_cast<float>(job.epilogue.alpha)),
        row_bytes_(job.epilogue.c.rows.outer / 2),
        first_(const_cast<std::byte*>(job.epilogue.c.data) +
               job.batch.offset(job.epilogue.c.batch, spot.item) + (spot.row * row_bytes_) +
               (spot.column * (job.epilogue.c.bits / 8))),
        // Adding minus zero changes nothing.
        bias_(job.epilogue.bias.is_given ? load<float>(job.epilogue.bias, job.batch, spot)
                                         : run_of(-0.0F)) {}

  template <class Sum>
  __device__ __forceinline__ void operator()(int rows_down, const Run<Sum>& sums) const {
    std::byte* const target = first_ + (rows_down * row_bytes_);
    if constexpr (std::is_integral_v<Sum>) {
      const auto saturated = [](Index sum) {
        return static_cast<std::int32_t>(std::clamp<Index>(sum, INT32_MIN, INT32_MAX));
      };
      ptx::write_global(target, each(saturated, sums));
    } else {
      const Run<float> x = (sums * run_of(alpha_)) + bias_;
      const auto as = [&]<class T>(T) {
        const auto pair = [&](int at) { return ptx::pack_pair<T>(x.at[at], x.at[at + 1]); };
        return Several<Word, 4>{{pair(0), pair(2), pair(4), pair(6)}};
      };
      if (type_ == Type::f32) {
        ptx::write_global(target, x);
      } else {
        ptx::write_global(target, type_ == Type::f16 ? as(Float16{}) : as(BFloat16{}));
      }
    }
  }

 private:
  Type type_;
  float alpha_;
  Index row_bytes_;
  std::byte* first_;
  Run<float> bias_;
};

template <class Float>
__device__ __noinline__ void finish_floats(const Job& job, Spot spot, Run<Float> x) {
  const Epilogue& epilogue = job.epilogue;
  const auto read = [&](const Elements& tensor) { return load<Float>(tensor, job.batch, spot); };
  const auto all = [](double number) { return run_of(static_cast<Float>(number)); };

  Run<Float> scales = all(1);
#pragma unroll 1
  for (int operand = 0; operand < 2; ++operand) {
    const Elements& global = epilogue.global_scales[operand];
    if (!epilogue.scales[operand].is_given && !global.is_given) continue;
    const Run<Float> own = read(epilogue.scales[operand]);
    scales = scales * (global.is_given ? own * read(global) : own);
  }
  x = x * (all(epilogue.alpha) * scales);
  if (epilogue.bias.is_given && !epilogue.bias_joins_sum) x = x + read(epilogue.bias);
  if (epilogue.beta != 0) {
    x = each([](Float beta, Float old, Float sum) { return std::fma(beta, old, sum); },
             all(epilogue.beta), read(epilogue.c), x);
  }
#pragma unroll 1
  for (int index = 0; index < epilogue.step_count; ++index) {
    const EpilogueStep& step = epilogue.steps[index];
    Run<Float> y = step.operand < 0 ? all(step.number) : read(epilogue.tensors[step.operand]);
    if (step.op == Op::sum) y = load<Float>(epilogue.c, step.old_type, job.batch, spot);
    const Run<Float> a =
        step.condition < 0 ? all(step.alpha) : read(epilogue.tensors[step.condition]);
    x = each([op = step.op](auto... values) { return apply_post_op<Float>(op, values...); }, x, y,
             a, all(step.beta));
  }
  if (epilogue.out_scale.is_given) {
    x = each(
        [](Float value, Float scale) { return apply_post_op<Float>(Op::div, value, scale, 0, 0); },
        x, read(epilogue.out_scale));
  }
  if (epilogue.out_zero_point.is_given) x = x + read(epilogue.out_zero_point);
  store(epilogue.c, job.batch, spot, x, epilogue.saturate);
}

/// The sum of (a - za)(b - zb) is that of ab, less zb times the row's, less za times (the column's
/// less K zb).
__device__ __forceinline__ Run<Index> without_zero_points(const Job& job, Spot spot, Run<Index> x) {
  const Epilogue& epilogue = job.epilogue;
  const auto sum_of = [&](int operand, Index line) {
    const LineSums& sums = epilogue.line_sums[operand];
    if (sums.data == nullptr) return Index{0};
    return ptx::read_global<Index>(sums.data + job.batch.offset(sums.batch, spot.item) + line);
  };
  const Index row_sum = sum_of(0, spot.row);
  const Index a_zero = load<Index>(epilogue.zero_points[0], job.batch, spot).at[0];
  int index = 0;
  return each(
      [&](Index sum, Index b_zero) {
        const int at = index++;
        const Index column_sum = sum_of(1, spot.column + (at < spot.count ? at : 0));
        return sum - (b_zero * row_sum) - (a_zero * (column_sum - (job.k * b_zero)));
      },
      x, load<Index>(epilogue.zero_points[1], job.batch, spot));
}

/// The steps that are taken in integers.
inline __device__ __noinline__ Run<Index> complete_exactly(const Job& job, Spot spot,
                                                           Run<Index> x) {
  const Epilogue& epilogue = job.epilogue;
  const auto read = [&](const Elements& tensor) { return load<Index>(tensor, job.batch, spot); };
  if (epilogue.zero_points[0].is_given || epilogue.zero_points[1].is_given)
    x = without_zero_points(job, spot, x);
  if (epilogue.bias_joins_sum) x = x + read(epilogue.bias);
  if (epilogue.old_c_joins_sum) x = x + read(epilogue.c);
  if (epilogue.stays_exact && epilogue.out_zero_point.is_given)
    x = x + read(epilogue.out_zero_point);
  return x;
}

template <class Total>
__device__ __forceinline__ void finish(const Job& job, Spot spot, const Run<Total>& totals) {
  const Epilogue& epilogue = job.epilogue;
  if constexpr (!std::is_integral_v<Total>) {
    if (std::is_same_v<Total, float> || !epilogue.is_exact) {
      finish_floats(job, spot, totals);
      return;
    }
  }
  const Run<Index> exact = complete_exactly(job, spot, cast<Index>(totals));
  if (epilogue.stays_exact) {
    store(epilogue.c, job.batch, spot, exact, epilogue.saturate);
  } else {
    finish_floats(job, spot, cast<float>(exact));
  }
}

}  // namespace tilemul::cuda
