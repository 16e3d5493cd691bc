// `exact_matmul`. Each element is cut into digits, so that an operand is a sum of a few matrices of
// small integers. Their products are exact on the f64 kernels, and are added up as integers.
#include "tilemul/exact.hpp"

#include <cmath>
#include <deque>
#include <map>

#include "cpu/machine/float_modes.hpp"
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
class ExactTile final : public TileWork {
 public:
  ExactTile(const Job& job, const reference::Epilogue<double>& epilogue)
      : job_(job), epilogue_(epilogue) {}

  void begin(const Tile& tile) override {
    tile_ = tile;
    next_k_ = 0;
    next_place_ = 0;
    product_.resize(static_cast<std::size_t>(tile.rows.size() * tile.columns.size()));
    specials_.assign(product_.size(), 0);
    sums_.clear();
  }

  /// One matrix of digits of one block of A, or at last the results.
  double step() override {
    const Lines a = job_.a_lines(tile_.item);
    const Lines b = job_.b_lines(tile_.item);
    if (next_k_ == job_.k()) {
      store_results(a, b);
      return 1;
    }
    const Range depth = Range{0, job_.k()}.slice(next_k_, block_depth);
    if (next_place_ == 0) {
      a_.read(a, tile_.rows, depth);
      b_.read(b, tile_.columns, depth);
      if (!a_.is_finite() || !b_.is_finite()) add_specials(a, b, depth);
    }
    if (next_place_ < a_.places().size()) add_products(a_.places()[next_place_++], depth);
    if (next_place_ == a_.places().size()) {
      next_k_ = depth.end;
      next_place_ = 0;
    }
    return real(next_k_) / real(job_.k() + 1);
  }

 private:
  void add_products(int left, Range depth) {
    for (const int right : b_.places()) {
      multiply_lines(a_.matrix(left).data(), b_.matrix(right).data(), product_.data(), tile_,
                     depth.size());
      std::vector<Wide>& sums = sums_.try_emplace(left + right, product_.size()).first->second;
      for (std::size_t at = 0; at < sums.size(); ++at) {
        sums[at] += static_cast<std::int64_t>(product_[at]);
      }
    }
  }

  void store_results(const Lines& a, const Lines& b) {
    std::size_t at = 0;
    for (Index row = tile_.rows.begin; row < tile_.rows.end; ++row) {
      for (Index column = tile_.columns.begin; column < tile_.columns.end; ++column) {
        const Position position{tile_.item, row, column};
        epilogue_.store({.value = finish(a, b, position, at++)}, job_.index(position));
      }
    }
  }

  /// The signs alone decide which sums are infinite or NaN.
  void add_specials(const Lines& a, const Lines& b, Range depth) {
    const auto signs_of = [&](const Lines& lines, Range which) {
      std::vector<double> signs(static_cast<std::size_t>(which.size() * depth.size()));
      lines.for_each(which, depth, [&](std::size_t at, const Factors& factors) {
        signs[at] = sign_unless_special(factors.code) * sign_unless_special(factors.scale);
      });
      return signs;
    };
    multiply_lines(signs_of(a, tile_.rows).data(), signs_of(b, tile_.columns).data(),
                   product_.data(), tile_, depth.size());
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

  double finish(const Lines& a, const Lines& b, const Position& position, std::size_t at) {
    const Options& options = job_.options();
    double special = 0;
    number_.clear();
    if (job_.bias_joins_sum()) {
      add_product(job_.bias(position), a.scale(position.row, 0), special);
      multiply(b.scale(position.column, 0), special);
    }
    for (const auto& [place, sums] : sums_) {
      number_.add({sums[at], (place * digit_bits) + (2 * digit_origin)});
    }
    special += specials_[at];
    for (const double factor : {a.global_scale(), b.global_scale(), options.alpha}) {
      multiply(factor, special);
    }
    if (!job_.bias_joins_sum()) add_product(job_.bias(position), 1, special);
    if (options.beta != 0) {
      add_product(options.beta, reference::element(job_.output(), job_.index(position)), special);
    }
    if (special != 0) return special;
    return number_.rounded(job_.output().type() == Type::f64 ? Rounding::nearest : Rounding::odd);
  }

  const Job& job_;
  const reference::Epilogue<double>& epilogue_;
  Tile tile_{};
  Index next_k_ = 0;
  std::size_t next_place_ = 0;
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
  std::deque<verify::ExactTile> workers;
  while (std::ssize(workers) < job.workers()) workers.emplace_back(job, epilogue);
  // Doubles can have a hundred digits between their largest and their smallest.
  const Index side = accumulator_of(a.type(), b.type()) == Type::f64 ? 128 : 256;
  job.for_each_tile(side, exact.progress,
                    [&](int worker) -> verify::TileWork& { return workers[worker]; });
  convert(job.output(), c, {.executor = options.executor});
}

}  // namespace tilemul
