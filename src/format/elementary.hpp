// exp, log and their relatives, from additions, multiplications, divisions and FMAs alone, so that
// they give the same bits on every CPU. The reference runs this same code with one lane.
//
// Instruction sets include this after their target pragma, so it holds only templates. `Simd`
// supplies `Scalar`, `Vector`, `splat`, `fma` and `sqrt`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "base/vector.hpp"
#include "tilemul/types.hpp"

namespace tilemul {

template <class Simd>
struct Elementary {
  using Scalar = typename Simd::Scalar;
  using Vector = typename Simd::Vector;
  /// A comparison's result: signed integers as wide as the lanes.
  using Whole = decltype(Vector{} < Vector{});
  using Limits = std::numeric_limits<Scalar>;
  static constexpr bool single = std::is_same_v<Scalar, float>;

  /// A number as a sum of two, the second holding what the first rounded away.
  struct Double {
    Vector high;
    Vector low;
  };

  TILEMUL_ANYWHERE static Vector constant(double value) {
    return Simd::splat(static_cast<Scalar>(value));
  }
  TILEMUL_ANYWHERE static Vector fma(Vector a, Vector b, Vector c) { return Simd::fma(a, b, c); }
  // NOLINTNEXTLINE(misc-redundant-expression)
  TILEMUL_ANYWHERE static Whole is_nan(Vector x) { return x != x; }
  TILEMUL_ANYWHERE static Vector abs(Vector x) { return Vector(Whole(x) & ~Whole(constant(-0.0))); }
  TILEMUL_ANYWHERE static Vector with_sign(Vector magnitude, Vector x) {
    return Vector(Whole(magnitude) | (Whole(x) & Whole(constant(-0.0))));
  }
  /// These two keep a NaN in `x`.
  TILEMUL_ANYWHERE static Vector at_most(Vector x, Vector limit) { return limit < x ? limit : x; }
  TILEMUL_ANYWHERE static Vector at_least(Vector x, Vector limit) { return limit > x ? limit : x; }

  TILEMUL_ANYWHERE static Vector round(Vector x) {
    const Vector all_whole = constant(1 / double{Limits::epsilon()});
    return abs(x) < all_whole ? with_sign((abs(x) + all_whole) - all_whole, x) : x;
  }

  /// e^(x + low), where `low` is tiny.
  TILEMUL_ANYWHERE static Vector exp(Vector x, Vector low = Vector{}) {
    const Reduced reduced = reduce(at_most(at_least(x, constant(-reach)), constant(reach)), low);
    return scale(reduced.rest + constant(1), reduced.exponent);
  }

  /// e^x - 1, for x up to 0.
  TILEMUL_ANYWHERE static Vector expm1(Vector x) {
    const Reduced reduced = reduce(at_least(x, constant(-2 * Limits::digits)), Vector{});
    const Vector power = power_of_two(reduced.exponent);
    return fma(reduced.rest, power, power - constant(1));
  }

  TILEMUL_ANYWHERE static Vector log(Vector x) {
    const Split split = split_off_exponent(x);
    const Vector f = split.significand - constant(1);
    const Vector s = f / (f + constant(2));
    // ln(1 + f) = 2s + s^3 series, and 2s = f - s f.
    const Vector small = s * fma(-(s * s), atanh_series<1>(s * s), f);
    const Vector result =
        fma(split.exponent, constant(ln2_high), f - fma(split.exponent, constant(-ln2_low), small));
    return with_logs_of_specials(x, result);
  }

  /// ln(1 + x), for x from 0 to 1.
  TILEMUL_ANYWHERE static Vector log1p(Vector x) {
    const Vector sum = x + constant(1);
    return log(sum) + ((x - (sum - constant(1))) / sum);
  }

  /// x^y, for x that is not negative and y that is finite and not zero.
  TILEMUL_ANYWHERE static Vector power(Vector x, Vector y) {
    const Double logarithm = precise_log(x);
    const Vector high = with_logs_of_specials(x, logarithm.high) * y;
    const Vector low = fma(logarithm.low, y, fma(logarithm.high, y, -high));
    return exp(high, abs(high) < constant(reach) ? low : Vector{});
  }

  TILEMUL_ANYWHERE static Vector tanh(Vector x) {
    const Vector less_one = expm1(constant(-2) * abs(x));
    return with_sign(abs(less_one) / (less_one + constant(2)), x);
  }

  /// factor / (1 + e^-x), without overflow, and zero rather than NaN where x is minus infinity.
  TILEMUL_ANYWHERE static Vector times_logistic(Vector factor, Vector x) {
    // Subnormals are slow, so none is made where it would be lost beside 1, or vanish altogether.
    const Whole is_faint = x < constant(branches ? -80 : -reach);
    const Vector power =
        x < Vector{} ? at_least(x, constant(-reach)) : at_least(-abs(x), constant(-Limits::digits));
    const Reduced reduced = reduce(power, Vector{});
    const Vector significand = reduced.rest + constant(1);
    const Vector small = scale(is_faint ? Vector{} : significand, reduced.exponent);
    const Vector vanished = small == Vector{} ? Vector{} : factor * small;
    const Vector result = (x < Vector{} ? vanished : factor) / (small + constant(1));
    if constexpr (branches) {
      if (Simd::any(typename Simd::Bytes(is_faint))) [[unlikely]]
        return is_faint ? times_faint(factor, significand, reduced.exponent) : result;
    }
    return result;
  }

  /// x times the normal distribution's mass below x.
  TILEMUL_ANYWHERE static Vector gelu(Vector x) {
    // At this limit the bell's power of two is one below the normal numbers, and comes out as zero.
    const Vector t = at_most(abs(x), constant(single ? 13.25 : 37.66));
    const Vector pivot = constant(single ? 4 : 5);
    const Vector share = t / (t + pivot);
    const Vector half = constant(-0.5) * t;
    const Vector exponent = half * t;
    const Reduced bell = reduce(exponent, fma(half, t, -exponent));
    const Vector ratio = share * polynomial(mills_ratio(), fma(share, constant(2), constant(-1)));
    const Vector tail = fma(bell.rest, ratio, ratio) * power_of_two(bell.exponent);
    return at_least(x, Vector{}) - tail;
  }

 private:
  using Word = std::conditional_t<single, std::uint32_t, std::uint64_t>;
  using Unsigned = typename SameLanes<Word, Vector>::Type;

  /// Whether the lanes can decide together to take a rare path.
  static constexpr bool branches = single && requires { &Simd::any; };
  static constexpr int fraction_bits = Limits::digits - 1;
  static constexpr int bias = Limits::max_exponent - 1;
  /// e^x is zero or infinite beyond this.
  static constexpr double reach = single ? 105 : 750;
  /// The high part has few enough bits for its product with any exponent to be exact.
  // NOLINTNEXTLINE(modernize-use-std-numbers)
  static constexpr double ln2_high = single ? 0x1.62E4p-1 : 0x1.62E42FEFA38p-1;
  static constexpr double ln2_low = single ? 1.4286068203094172e-6 : 5.497923018708371e-14;

  /// e^x = (1 + rest) 2^exponent.
  struct Reduced {
    Vector rest;
    Whole exponent;
  };

  /// x = significand 2^exponent, with a significand within a factor of sqrt(2) of 1.
  struct Split {
    Vector significand;
    Vector exponent;
  };

  /// Adding this rounds to a whole number and leaves that number in the low bits.
  TILEMUL_ANYWHERE static Vector shifter() { return constant(1.5 / double{Limits::epsilon()}); }

  /// The coefficients run from the highest power down. The even and the odd powers are two chains,
  /// which halves the wait.
  template <std::size_t Count>
  TILEMUL_ANYWHERE static Vector polynomial(const std::array<double, Count>& coefficients,
                                            Vector x) {
    const Vector square = x * x;
    Vector chains[2]{constant(coefficients[0]), constant(coefficients[1])};
#ifndef __CUDACC__
#pragma GCC unroll 32
#endif
    for (std::size_t index = 2; index < Count; ++index) {
      chains[index % 2] = fma(chains[index % 2], square, constant(coefficients[index]));
    }
    return fma(chains[Count % 2], x, chains[1 - (Count % 2)]);
  }

  /// The Taylor series of (e^r - 1 - r) / r^2.
  static consteval auto exp_series() {
    std::array<double, single ? 6 : 12> terms{};
    double factorial = 1;
    for (std::size_t power = 0; power < terms.size(); ++power) {
      factorial *= static_cast<double>(power + 2);
      terms[terms.size() - 1 - power] = 1 / factorial;
    }
    return terms;
  }

  /// The sum of 2 z^(n - First) / (2n + 1) from n = First.
  template <std::size_t First>
  TILEMUL_ANYWHERE static Vector atanh_series(Vector z) {
    return polynomial(
        []() consteval {
          std::array<double, single ? 5 : 11> terms{};
          for (std::size_t n = 0; n < terms.size(); ++n) {
            terms[terms.size() - 1 - n] = 2 / static_cast<double>((2 * (n + First)) + 1);
          }
          return terms;
        }(),
        z);
  }

  /// A Chebyshev fit of (t + p) e^(t^2 / 2) erfc(t / sqrt(2)) / 2 in (t - p) / (t + p), where p is
  /// the pivot of `gelu`.
  static consteval auto mills_ratio() {
    if constexpr (single) {
      return std::array{-0.000122983157, 0.0001948018511, 0.001569313645, -0.003523574056,
                        -0.007527212912, 0.06040646975,   -0.1865230059,  0.3871366798,
                        -0.6078966061,   0.7552851385};
    } else {
      return std::array{-1.58774688274733654e-10, 1.75304840140823198e-9,  7.66307180076004105e-9,
                        -9.31356099432605914e-9,  -6.59422166247722304e-8, 4.22749937400653484e-8,
                        4.33141035686258495e-7,   -3.36615368101247117e-7, -2.76926709599743025e-6,
                        3.98090215786804112e-6,   1.66812137420420615e-5,  -4.97628142705858052e-5,
                        -5.93757280099158637e-5,  5.44899064773129894e-4,  -7.97869398466070105e-4,
                        -2.99337677050854244e-3,  2.07950667998831796e-2,  -6.91186387063101636e-2,
                        0.165020366170384718,     -0.313533156671304545,   0.495305615969976413,
                        -0.6653825028900567,      0.769193049750062959};
    }
  }

  TILEMUL_ANYWHERE static Reduced reduce(Vector x, Vector low) {
    const Vector shifted = fma(x, constant(std::numbers::log2e), shifter());
    const Vector whole = shifted - shifter();
    const Vector r = fma(whole, constant(-ln2_high), x) + fma(whole, constant(-ln2_low), low);
    return {fma(r * r, polynomial(exp_series(), r), r), wrapping_difference(shifted, shifter())};
  }

  /// Of the bits, which are arbitrary where `a` is a NaN.
  TILEMUL_ANYWHERE static Whole wrapping_difference(Vector a, Vector b) {
    return Whole(Unsigned(a) - Unsigned(b));
  }

  TILEMUL_ANYWHERE static Vector power_of_two(Whole exponent) {
    return Vector((Unsigned(exponent) + bias) << fraction_bits);
  }

  /// In two steps, so that the result may be subnormal or infinite.
  TILEMUL_ANYWHERE static Vector scale(Vector x, Whole exponent) {
    const Whole half = exponent >> 1;
    return x * power_of_two(half) * power_of_two(exponent - half);
  }

  /// The bits of `factor * scale(x, exponent)`, or zero if the latter is, with no arithmetic on a
  /// subnormal. It works 2^64 higher, where adding `least` rounds as the subnormals' spacing would.
  TILEMUL_ANYWHERE static Vector times_faint(Vector factor, Vector x, Whole exponent) {
    const Vector least = constant(0x1p64 * double{Limits::min()});
    const Vector exact = x * power_of_two(exponent + 64);
    const Vector rounded = exact < least ? (exact + least) - least : exact;
    const Vector product = abs(factor) * rounded;
    const Whole is_subnormal = product < least;
    const auto subnormal = Vector(Unsigned(fma(abs(factor), rounded, least)) - Unsigned(least));
    const Vector normal = (is_subnormal ? Vector{} : product) * constant(0x1p-64);
    return rounded == Vector{} ? Vector{} : with_sign(is_subnormal ? subnormal : normal, factor);
  }

  TILEMUL_ANYWHERE static Split split_off_exponent(Vector x) {
    const Whole subnormal = x < Simd::splat(Limits::min());
    const Vector normal = subnormal ? x * constant(1 / double{Limits::epsilon()}) : x;
    const Whole exponent =
        wrapping_difference(normal, constant(std::numbers::sqrt2 / 2)) >> fraction_bits;
    return {Vector(Unsigned(normal) - (Unsigned(exponent) << fraction_bits)),
            Vector(Whole(shifter()) + exponent - (subnormal & fraction_bits)) - shifter()};
  }

  TILEMUL_ANYWHERE static Vector with_logs_of_specials(Vector x, Vector logarithm) {
    const Vector infinity = Simd::splat(Limits::infinity());
    const Vector not_positive = x == Vector{} ? -infinity : Simd::splat(Limits::quiet_NaN());
    const Vector positive = x == infinity ? x : logarithm;
    return x > Vector{} ? positive : not_positive;
  }

  /// The first must be zero or have the larger exponent.
  TILEMUL_ANYWHERE static Double add_exactly(Vector larger, Vector smaller) {
    const Vector sum = larger + smaller;
    return {sum, (larger - sum) + smaller};
  }

  /// With about twelve bits to spare, which a power multiplies away.
  TILEMUL_ANYWHERE static Double precise_log(Vector x) {
    const Split split = split_off_exponent(x);
    const Vector f = split.significand - constant(1);
    const Double divisor = add_exactly(constant(2), f);
    const Vector s = f / divisor.high;
    const Vector s_low = fma(-s, divisor.low, fma(-s, divisor.high, f)) / divisor.high;
    const Vector z = s * s;
    const Vector cube = z * s;
    const Vector cube_low = fma(fma(s, s, -z), s, fma(z, s, -cube));
    // 2 s^3 / 3, and the remainder of that division.
    const Vector third = cube / constant(1.5);
    const Vector third_low = (fma(third, constant(-1.5), cube) + cube_low) / constant(1.5);
    const Vector rest = fma(cube * z, atanh_series<2>(z),
                            fma(s_low + s_low, fma(z, z, z + constant(1)), third_low));
    const Double fraction = add_exactly(s + s, third);
    const Double whole = add_exactly(split.exponent * constant(ln2_high), fraction.high);
    return add_exactly(whole.high,
                       fma(split.exponent, constant(ln2_low), whole.low + (fraction.low + rest)));
  }
};

}  // namespace tilemul
