// Random products on the CPU, under GoogleTest.
#pragma once

#include "support/drawer.hpp"
#include "support/product.hpp"

namespace tilemul::test {

/// Threads, schedule and executor, none of which may change a result.
inline void draw_scheduling(Random& random, Options& options, Executor& other) {
  // On FMA and integer kernels `invariant` is the same code, and on the others it has other bits.
  options.determinism = Determinism::portable;
  options.schedule = one_of(random, {Schedule::automatic, Schedule::data_parallel,
                                     Schedule::split_k, Schedule::stream_k});
  options.threads = static_cast<int>(between(random, 1, one_of<Index>(random, {1, 3, 8, 132})));
  options.executor = one_in(random, 2) ? &other : nullptr;
}

/// Any row, now and then with tiny caches, which give small products many blocks and tiles.
inline cpu::Tuning any_tuning(Random& random) {
  cpu::Tuning tuning = cpu::tuning_rows()[between(random, 0, std::ssize(cpu::tuning_rows()) - 1)];
  if (one_in(random, 2)) tuning.caches = {2 * kibibyte, 64 * kibibyte, mebibyte};
  return tuning;
}

/// `multiply_on` any tuning, and half of the time by any kernel and loop nest that can do it.
inline std::string multiply_anyhow(const cpu::Isa& isa, Random& random, const ConstView& a,
                                   const ConstView& b, const View& c, const Options& options) {
  const auto pick = [&](std::span<const cpu::Choice> choices) -> std::optional<cpu::Choice> {
    if (choices.empty() || one_in(random, 2)) return std::nullopt;
    return choices[between(random, 0, std::ssize(choices) - 1)];
  };
  return multiply_by_choice(isa, any_tuning(random), a, b, c, options, pick);
}

/// `first_wrong_product`, as an assertion.
inline testing::AssertionResult for_random_products(
    int per_round, const std::function<std::string(Random&)>& check) {
  const std::string wrong = first_wrong_product(per_round, check);
  return wrong.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << wrong;
}

}  // namespace tilemul::test
