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
    // Without branches, which a tiny product notices.
    const int other_ranks = (a.rank() ^ 2) | (b.rank() ^ 2) | (c.rank() ^ 2);
    const int extras = int{a.is_quantized()} | int{b.is_quantized()} |
                       int{!options.post_ops.empty()} | int{bool{options.out_scale}} |
                       int{bool{options.out_zero_point}} |
                       int{options.precision == Precision::int8};
    const std::optional<ConstView>& bias = options.bias;
    return (other_ranks | extras) == 0 && (!bias || (bias->rank() <= 2 && !bias->is_quantized()));
  }

  /// Null if there is none to be had: the thread is inside another product, memory is short, or
  /// products are being reported.
  [[gnu::always_inline]] static RecentProducts* of_this_thread() {
    RecentProducts* const own = own_table;
    if (own == nullptr) [[unlikely]]
      return make_own();
    return own->is_busy_ ? nullptr : own;
  }

  [[gnu::always_inline]] void multiply(const ConstView& a, const ConstView& b, const View& c,
                                       const Options& options) {
    std::unique_ptr<Entry>& place = entries_[place_of(a, b)];
    if (place == nullptr) [[unlikely]]
      place = std::make_unique<Entry>();
    Entry& entry = *place;
    bool is_same = entry.product.has_value();
    const std::uint64_t* kept = entry.words.data();
    for_each_word(a, b, c, options,
                  [&](std::uint64_t word) { is_same = is_same && word == *kept++; });
    const Busy busy(is_busy_);
    if (!is_same || (entry.offered_workers != 0 &&
                     entry.offered_workers != offered_workers(options))) [[unlikely]] {
      replan(entry, a, b, c, options);
    }
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it has just been made
    entry.product->run_plain(a.data(), b.data(), c.data(),
                             options.bias ? options.bias->data() : nullptr, nullptr);
  }

  /// For the products that it cannot keep whole, and those that it has had to give up.
  RecentPlans plans;

 private:
  struct Entry {
    std::array<std::uint64_t, 28> words{};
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

  /// Everything that a plan depends on, but for the number of threads.
  template <class Visit>
  [[gnu::always_inline]] static void for_each_word(const ConstView& a, const ConstView& b,
                                                   const View& c, const Options& options,
                                                   const Visit& visit) {
    const auto bytes = [](auto... small) {
      std::uint64_t word = 0;
      ((word = (word << 8U) | static_cast<std::uint8_t>(small)), ...);
      return word;
    };
    const auto visit_axes = [&](const ConstView& view, int rank) {
      for (int axis = 0; axis < rank; ++axis) {
        visit(view.shape()[axis]);
        visit(view.byte_strides()[axis]);
      }
    };
    // Each of these lists lies together in memory, and is one load.
    visit(bytes(a.layout(), a.type()));
    visit(bytes(b.layout(), b.type()));
    visit(bytes(c.layout(), c.type()));
    visit_axes(a, 2);
    visit_axes(b, 2);
    visit_axes(c, 2);
    visit(std::bit_cast<std::uint64_t>(options.alpha));
    visit(std::bit_cast<std::uint64_t>(options.beta));
    visit(reinterpret_cast<std::uintptr_t>(options.executor));
    visit(options.threads);
    visit(bytes(options.precision, options.saturate));
    visit(options.determinism ? bytes(true, *options.determinism) : 0);
    visit(bytes(options.schedule));
    visit(options.bias.has_value());
    if (!options.bias) return;
    visit(bytes(options.bias->rank(), options.bias->layout(), options.bias->type()));
    visit_axes(*options.bias, options.bias->rank());
  }

  static RecentProducts* make_own();
  void replan(Entry& entry, const ConstView& a, const ConstView& b, const View& c,
              const Options& options);

  static constinit inline thread_local RecentProducts* own_table = nullptr;
  bool is_busy_ = false;
  std::array<std::unique_ptr<Entry>, std::size_t{1} << place_bits> entries_;
};

}  // namespace tilemul
