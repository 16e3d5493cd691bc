// Making a thread's table of plans, and filling it.
#include "api/recent_products.hpp"

#include <pthread.h>

#include <new>

namespace tilemul {
namespace {

/// Multiply-adds that no instruction set shares between workers.
constexpr double tiny_job = 32768;

}  // namespace

RecentProducts* RecentProducts::make_own() {
  // Unlike a thread_local object's, this destructor runs again if another one multiplies.
  constexpr auto make_key = [] {
    pthread_key_t key{};
    const auto release = [](void* table) {
      own_table = nullptr;
      delete static_cast<RecentProducts*>(table);
    };
    return pthread_key_create(&key, release) == 0 ? std::optional(key) : std::nullopt;
  };
  const std::optional<pthread_key_t>& key = lazy<make_key>();
  if (settings().verbose || !key) return nullptr;
  std::unique_ptr<RecentProducts> table(new (std::nothrow) RecentProducts);
  if (table == nullptr || pthread_setspecific(*key, table.get()) != 0) return nullptr;
  return own_table = table.release();
}

void RecentProducts::run(const Product& kept, const void* a, const void* b, void* c,
                         const void* bias) {
  const cpu::DefaultFloatModes modes;
  const Busy busy(own_table->is_busy_);
  kept.run_plain(a, b, c, bias, nullptr);
}

void RecentProducts::plan_and_run(const ConstView& a, const ConstView& b, const View& c,
                                  const Options& options) {
  std::unique_ptr<Entry>& place = entries_[place_of(a, b)];
  if (place == nullptr) place = std::make_unique<Entry>();
  Entry& entry = *place;
  const Busy busy(is_busy_);
  const cpu::Request request = request_for(options, settings());
  // If this throws, the entry is left empty.
  const Product& product = entry.product.emplace(a, b, c, options, request, false, &plans);
  std::uint64_t* kept = entry.words.data();
  all_words(a, b, c, options, [&](std::uint64_t word) {
    *kept++ = word;
    return true;
  });
  const bool is_tiny = real(c.shape()[0]) * real(c.shape()[1]) * real(a.shape()[1] + 1) < tiny_job;
  entry.offered_workers = is_tiny && product.plan().workers() == 1 ? 0 : request.workers;
  product.run_plain(a.data(), b.data(), c.data(), bias_of(options), nullptr);
}

}  // namespace tilemul
