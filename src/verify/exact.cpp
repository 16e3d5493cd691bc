// `exact_matmul`. Each element is cut into digits, so that an operand is a sum of a few matrices of
// small integers. Their products are exact on the f64 kernels, and are added up as integers.
#include "tilemul/exact.hpp"

#include <cmath>
#include <map>

#include "cpu/float_modes.hpp"
#include "reference/epilogue.hpp"
#include "tilemul/convert.hpp"
#include "verify/exact_number.hpp"
#include "verify/job.hpp"

namespace tilemul {
namespace verify {
namespace {

static_assert(block_depth << (2 * digit_bits) <= Index{1} << 53);

/// Digits are counted from this power of two. One then holds any 8-bit integer less its zero point,
/// and two any f16 below 512.
constexpr int digit_origin = -12;

/// A block of one operand, as a matrix for each place at which any element has a digit.
class Digits {
 public:
  void read(const Lines& lines, Range which, Range depth) {
    size_ = static_cast<std::size_t>(which.size() * depth.size());
    for (const int place : places_) matrix(place).clear();
    places_.clear();
    is_finite_ = true;
    lines.for_each(which, depth, [&](std::size_t at, const Factors& factors) {
      if (!std::isfinite(factors.code) || !std::isfinite(factors.scale)) {
        is_finite_ = false;
        return;
      }
      Dyadic value = Dyadic::of(factors.code) * Dyadic::of(factors.scale);
      value.exponent -= digit_origin;
      value.for_each_digit([&](int place, std::int64_t digit) { set(place, at, real(digit)); });
    });
  }

  [[nodiscard]] const std::vector<int>& places() const { return places_; }
  [[nodiscard]] std::vector<double>& matrix(int place) { return matrices_[place + most_places]; }
  [[nodiscard]] bool is_finite() const { return is_finite_; }

 private:
  /// On either side of the point, for a product of two doubles.
  static constexpr int most_places = (2 * 1074 / digit_bits) + 2;

  void set(int place, std::size_t at, double digit) {
    std::vector<double>& digits = matrix(place);
    if (digits.empty()) {
      digits.resize(size_);
      places_.push_back(place);
    }
    digits[at] = digit;
  }

  std::vector<std::vector<double>> matrices_{(2 * most_places) + 1};
  std::vector<int> places_;
  std::size_t size_ = 0;
  bool is_finite_ = true;
};

double sign_unless_special(double value) {
  return std::isfinite(value) && value != 0 ? std::copysign(1, value) : value;
}

/// One worker's buffers, and the sums of its current tile.
class ExactTile {
 public:
  void compute(const Job& job, const Tile& tile, const reference::Epilogue<double>& epilogue) {
    const Lines a = job.a_lines(tile.item);
    const Lines b = job.b_lines(tile.item);
    product_.resize(static_cast<std::size_t>(tile.rows.size() * tile.columns.size()));
    specials_.assign(product_.size(), 0);
    sums_.clear();
    for (Index k = 0; k < job.k(); k += block_depth) {
      add_block(a, b, tile, Range{0, job.k()}.slice(k, block_depth));
    }
    std::size_t at = 0;
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      for (Index column = tile.columns.begin; column < tile.columns.end; ++column) {
        const Position position{tile.item, row, column};
        epilogue.store({.value = finish(job, a, b, position, at++)}, job.index(position));
      }
    }
  }

 private:
  void add_block(const Lines& a, const Lines& b, const Tile& tile, Range depth) {
    a_.read(a, tile.rows, depth);
    b_.read(b, tile.columns, depth);
    for (const int left : a_.places()) {
      for (const int right : b_.places()) {
        multiply_lines(a_.matrix(left).data(), b_.matrix(right).data(), product_.data(), tile,
                       depth.size());
        std::vector<Wide>& sums = sums_.try_emplace(left + right, product_.size()).first->second;
        for (std::size_t at = 0; at < sums.size(); ++at) {
          sums[at] += static_cast<std::int64_t>(product_[at]);
        }
      }
    }
    if (!a_.is_finite() || !b_.is_finite()) add_specials(a, b, tile, depth);
  }

  /// The signs alone decide which sums are infinite or NaN.
  void add_specials(const Lines& a, const Lines& b, const Tile& tile, Range depth) {
    const auto signs_of = [&](const Lines& lines, Range which) {
      std::vector<double> signs(static_cast<std::size_t>(which.size() * depth.size()));
      lines.for_each(which, depth, [&](std::size_t at, const Factors& factors) {
        signs[at] = sign_unless_special(factors.code) * sign_unless_special(factors.scale);
      });
      return signs;
    };
    multiply_lines(signs_of(a, tile.rows).data(), signs_of(b, tile.columns).data(), product_.data(),
                   tile, depth.size());
    for (std::size_t at = 0; at < product_.size(); ++at) {
      if (!std::isfinite(product_[at])) specials_[at] += product_[at];
    }
  }

  /// An infinity or a NaN waits in `special`, and then decides the result.
  void multiply(double factor, double& special) {
    if (std::isfinite(factor) && special == 0) {
      number_.multiply(factor);
    } else {
      special = (special != 0 ? special : number_.sign()) * sign_unless_special(factor);
    }
  }

  void add_product(double left, double right, double& special) {
    if (std::isfinite(left) && std::isfinite(right)) {
      number_.add(Dyadic::of(left) * Dyadic::of(right));
    } else {
      special += left * right;
    }
  }

  double finish(const Job& job, const Lines& a, const Lines& b, const Position& position,
                std::size_t at) {
    const Options& options = job.options();
    double special = 0;
    number_.clear();
    if (job.bias_joins_sum()) {
      add_product(job.bias(position), a.scale(position.row, 0), special);
      multiply(b.scale(position.column, 0), special);
    }
    for (const auto& [place, sums] : sums_) {
      number_.add({sums[at], (place * digit_bits) + (2 * digit_origin)});
    }
    special += specials_[at];
    for (const double factor : {a.global_scale(), b.global_scale(), options.alpha}) {
      multiply(factor, special);
    }
    if (!job.bias_joins_sum()) add_product(job.bias(position), 1, special);
    if (options.beta != 0) {
      add_product(options.beta, reference::element(job.output(), job.index(position)), special);
    }
    if (special != 0) return special;
    return number_.rounded(job.output().type() == Type::f64 ? Rounding::nearest : Rounding::odd);
  }

  Digits a_;
  Digits b_;
  std::vector<double> product_;
  /// By the place of their digit.
  std::map<int, std::vector<Wide>> sums_;
  std::vector<double> specials_;
  ExactNumber number_;
};

}  // namespace
}  // namespace verify

void exact_matmul(const ConstView& a, const ConstView& b, const View& c, const Options& options,
                  const ExactOptions& exact) {
  const cpu::DefaultFloatModes modes;
  const verify::Job job(a, b, c, options, exact.offsets);
  Options last_steps = options;
  last_steps.bias.reset();
  last_steps.beta = 0;
  const reference::Epilogue<double> epilogue(job.output(), last_steps);
  std::vector<verify::ExactTile> workers(static_cast<std::size_t>(job.workers()));
  // Doubles can have a hundred digits between their largest and their smallest.
  const Index side = accumulator_of(a.type(), b.type()) == Type::f64 ? 128 : 256;
  job.for_each_tile(side, exact.progress, [&](int worker, const Tile& tile) {
    workers[static_cast<std::size_t>(worker)].compute(job, tile, epilogue);
  });
  convert(job.output(), c, {.executor = options.executor});
}

}  // namespace tilemul
