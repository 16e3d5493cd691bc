// Each thread keeps a few of its plans, since programs repeat their shapes and planning takes
// longer than a small product does. The table has a fixed limit, and no result depends on it.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>

#include "api/product.hpp"

namespace tilemul {

class RecentProducts {
 public:
  /// Whether it is a product of bare matrices on the CPU, which a few words describe in full.
  [[gnu::always_inline]] static bool can_keep(const ConstView& a, const ConstView& b, const View& c,
                                              const Options& options) {
    const auto is_bare = [](const ConstView& view) {
      return usually(view.rank() == 2) && usually(!view.is_quantized());
    };
    const std::optional<ConstView>& bias = options.bias;
    return is_bare(a) && is_bare(b) && usually(c.rank() == 2) &&
           usually(options.post_ops.empty()) && usually(!options.out_scale) &&
           usually(!options.out_zero_point) && usually(options.precision != Precision::int8) &&
           (!bias || (bias->rank() <= 2 && !bias->is_quantized()));
  }

  /// Null if there is none to be had: the thread is inside a product that may call out, memory is
  /// short, or products are being reported.
  static RecentProducts* of_this_thread() {
    RecentProducts* const own = own_table;
    if (own == nullptr) [[unlikely]]
      return make_own();
    return own->is_busy_ ? nullptr : own;
  }

  /// This thread's product of these views and options; null if it has none that it can use now.
  [[gnu::always_inline]] static const Product* find(const ConstView& a, const ConstView& b,
                                                    const View& c, const Options& options) {
    const RecentProducts* const own = own_table;
    if (!usually(own != nullptr) || !usually(!own->is_busy_)) return nullptr;
    const Entry* const entry = own->entries_[place_of(a, b)].get();
    if (!usually(entry != nullptr)) return nullptr;
    // First, since an executor that is asked may multiply, and so replace this entry.
    const int offered = usually(entry->offered_workers == 0) ? 0 : offered_workers(options);
    const std::uint64_t* kept = entry->words.data();
    const auto is_kept = [&](std::uint64_t word)
                             __attribute__((always_inline)) { return usually(word == *kept++); };
    if (!entry->product || !usually(entry->offered_workers == offered) ||
        !all_words(a, b, c, options, is_kept)) [[unlikely]]
      return nullptr;
    return &*entry->product;
  }

  /// Runs a product that `find` has just given.
  static void run(const Product& kept, const void* a, const void* b, void* c, const void* bias);

  /// Plans a product that it `can_keep`, in place of an earlier one, and runs it.
  void plan_and_run(const ConstView& a, const ConstView& b, const View& c, const Options& options);

  /// For the products that it cannot keep whole, and those that it has had to give up.
  RecentPlans plans;

 private:
  struct Entry {
    std::array<std::uint64_t, 34> words{};
    /// Zero if the product is too small for that to matter.
    int offered_workers = 0;
    std::optional<Product> product;
  };

  /// An executor may run other products on this thread while it waits.
  class Busy {
   public:
    explicit Busy(bool& flag) : flag_(flag) { flag_ = true; }
    ~Busy() { flag_ = false; }
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;

   private:
    bool& flag_;
  };

  /// A transformer's layer has four or five shapes.
  static constexpr int place_bits = 4;

  [[gnu::always_inline]] static std::size_t place_of(const ConstView& a, const ConstView& b) {
    const auto sizes =
        static_cast<std::uint64_t>(a.shape()[0] + (a.shape()[1] << 16) + (b.shape()[1] << 32));
    return (sizes * 0x9E37'79B9'7F4A'7C15U) >> (64 - place_bits);
  }

  /// Whether `accept` takes every word that a plan depends on, but for the number of threads.
  template <class Accept>
  [[gnu::always_inline]] static bool all_words(const ConstView& a, const ConstView& b,
                                               const View& c, const Options& options,
                                               const Accept& accept) {
    const auto word = [&](auto value) __attribute__((always_inline)) {
      return accept(static_cast<std::uint64_t>(value));
    };
    const auto axis = [&](const ConstView& view, int number) __attribute__((always_inline)) {
      return word(view.shape()[number]) && word(view.byte_strides()[number]);
    };
    const auto matrix = [&](const ConstView& view) __attribute__((always_inline)) {
      // One load of both bytes would wait for the caller's two stores, and all that came before.
      return word(view.layout()) && word(view.type()) && axis(view, 0) && axis(view, 1);
    };
    const bool is_accepted =
        matrix(a) && matrix(b) && matrix(c) && word(std::bit_cast<std::uint64_t>(options.alpha)) &&
        word(std::bit_cast<std::uint64_t>(options.beta)) &&
        word(reinterpret_cast<std::uintptr_t>(options.executor)) && word(options.threads) &&
        word(options.precision) && word(options.saturate) &&
        word(options.determinism ? 1 + static_cast<int>(*options.determinism) : 0) &&
        word(options.schedule) && word(options.bias.has_value());
    if (!is_accepted || !options.bias) [[likely]]
      return is_accepted;
    const ConstView& bias = *options.bias;
    return word(bias.rank()) && word(bias.layout()) && word(bias.type()) &&
           (bias.rank() < 1 || axis(bias, 0)) && (bias.rank() < 2 || axis(bias, 1));
  }

  static RecentProducts* make_own();

  static constinit inline thread_local RecentProducts* own_table = nullptr;
  bool is_busy_ = false;
  std::array<std::unique_ptr<Entry>, std::size_t{1} << place_bits> entries_;
};

}  // namespace tilemul
