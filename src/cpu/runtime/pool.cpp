// The thread pool. There is no queue, lock or shared counter: each helper has one mailbox, and work
// fans out as a tree, every thread handing half of its seats to another and later collecting them.
#include "cpu/runtime/executors.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <exception>
#include <optional>
#include <thread>

#include "cpu/runtime/hand_over.hpp"

namespace tilemul::cpu {
namespace {

using namespace std::chrono_literals;

// Waking a sleeping thread takes tens of microseconds, which is a whole small product; spinning
// for a few times that bridges the gap between the layers of a model.
constexpr auto spin_time = 300us;
// After this long a spinner yields, in case the thread that it waits for needs the same CPU.
constexpr auto busy_spin_time = 30us;

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Returns false if `ready` has not come true within `spin_time`.
template <class Ready>
bool spin_until(const Ready& ready) {
  std::chrono::steady_clock::time_point start;
  for (bool first = true;; first = false) {
    for (int poll = 0; poll < 64; ++poll) {
      if (ready()) return true;
      relax();
    }
    const auto now = std::chrono::steady_clock::now();
    if (first) start = now;
    if (now - start > spin_time) return false;
    if (now - start > busy_spin_time) std::this_thread::yield();
  }
}

/// Seats [first, end) of a call. Seat s runs tasks s, s + seats, s + 2 * seats...
struct Share {
  /// A copy, since each line of the caller's stack that a helper follows is a wait.
  Task task;
  int count;
  int seats;
  int helpers;
  int first;
  int end;
};

void run_share(const Share& share);

/// One helper's mailbox. Its state is a phase and a ticket that counts finished offers, so an owner
/// can tell its own offer from a later one.
class alignas(128) Helper {
 public:
  using State = std::uint32_t;

  /// Hands over `share` unless the helper is busy or cannot start. `offer` identifies it later.
  bool try_offer(const Share& share, State& offer) {
    State found = state_.load(std::memory_order_relaxed);
    const State was = phase(found);
    if (was != idle && was != asleep && was != absent) return false;
    if (!state_.compare_exchange_strong(found, with(found, claimed))) return false;
    if (was == absent && !start()) {
      state_.store(found);
      return false;
    }
    share_ = share;
    offer = with(found, offered);
    if (was == asleep) {
      state_.store(offer);
      state_.notify_all();
    } else {
      state_.store(offer, std::memory_order_release);
    }
    return true;
  }

  /// Takes the offer back if the helper has not begun it.
  bool try_withdraw(State offer) {
    return state_.load(std::memory_order_relaxed) == offer &&
           state_.compare_exchange_strong(offer, finished(offer));
  }

  void wait_for(State offer) {
    const auto done = [&] {
      return with(state_.load(std::memory_order_acquire), offered) != offer;
    };
    if (spin_until(done)) return;
    State expected = with(offer, running);
    if (state_.compare_exchange_strong(expected, with(offer, awaited)))
      state_.wait(with(offer, awaited));
  }

  /// The nanoseconds that it takes to get its mailbox from its core; empty unless it is spinning.
  std::optional<double> distance() {
    State found = state_.load(std::memory_order_relaxed);
    if (phase(found) != idle) return std::nullopt;
    const auto before = std::chrono::steady_clock::now();
    const auto start = std::chrono::steady_clock::now();
    state_.compare_exchange_strong(found, found);
    // The first interval is the clock's own cost.
    return ((std::chrono::steady_clock::now() - start) - (start - before)) / 1.0ns;
  }

  void forget() {
    if (state_.load(std::memory_order_relaxed) != absent) state_.store(absent);
  }

 private:
  /// `claimed`: an owner is writing the share. `awaited`: running, and the owner is asleep.
  enum Phase : std::uint8_t { absent, idle, asleep, claimed, offered, running, awaited };
  static constexpr State one_ticket = 8;

  static State phase(State state) { return state % one_ticket; }
  static State with(State state, Phase next) { return state - phase(state) + next; }
  static State finished(State state) { return with(state, idle) + one_ticket; }

  bool start() noexcept {
    // The new thread inherits this mask, which leaves signals to the application's own threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    bool started = true;
    try {
      std::thread([this] { serve(); }).detach();
    } catch (const std::exception&) {
      started = false;
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    return started;
  }

  [[noreturn]] void serve() {
#ifdef __linux__
    pthread_setname_np(pthread_self(), "tilemul");
#endif
    for (;;) {
      State state = 0;
      const auto has_offer = [&] {
        state = state_.load(std::memory_order_relaxed);
        return phase(state) == offered;
      };
      if (!spin_until(has_offer)) {
        const State sleeping = with(state, asleep);
        if (phase(state) == idle && state_.compare_exchange_strong(state, sleeping))
          state_.wait(sleeping);
      } else if (state_.compare_exchange_strong(state, with(state, running))) {
        run_share(*share_);  // NOLINT(bugprone-unchecked-optional-access): it was offered
        if (phase(state_.exchange(finished(state))) == awaited) state_.notify_all();
      }
    }
  }

  std::atomic<State> state_{absent};
  std::optional<Share> share_;
};

constinit std::array<Helper, max_threads - 1> helpers;

/// Prefers the same helper for a seat every time, since its caches hold that seat's data.
Helper* recruit(const Share& share, Helper::State& offer) {
  for (int step = 0; step < share.helpers; ++step) {
    Helper& helper = helpers[static_cast<std::size_t>((share.first - 1 + step) % share.helpers)];
    if (helper.try_offer(share, offer)) return &helper;
  }
  return nullptr;
}

void run_share(const Share& share) {
  Share lower = share;
  Share upper = share;
  lower.end = upper.first = share.first + ((share.end - share.first + 1) / 2);
  Helper::State offer = 0;
  if (Helper* const helper = upper.first < upper.end ? recruit(upper, offer) : nullptr) {
    run_share(lower);
    if (helper->try_withdraw(offer)) {
      run_share(upper);
    } else {
      helper->wait_for(offer);
    }
    return;
  }
  const Task task = share.task;
  for (int seat = share.first; seat < share.end; ++seat) {
    for (int index = seat; index < share.count; index += share.seats) task(index);
  }
}

}  // namespace

void run_on_pool(int threads, int count, Task task) {
  const int seats = std::min(threads, count);
  run_share({task, count, seats, threads - 1, 0, seats});
}

bool repays_pool(double cycles) {
  constinit thread_local HandOver hand_over;
  return hand_over.is_repaid_by(cycles, [] { return helpers[0].distance(); });
}

void forget_pool_threads() {
  for (Helper& helper : helpers) helper.forget();
}

}  // namespace tilemul::cpu
