// Every instruction set still gives the bits that the first release gave.
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "reference/reference.hpp"
#include "released/corpus.hpp"
#include "support/product.hpp"

namespace tilemul::test {
namespace {

/// By a product's name. A set whose `invariant` bits are not the portable ones has "NAME@SET" too.
const std::map<std::string, std::uint64_t>& released_hashes() {
  static const auto hashes = [] {
    std::map<std::string, std::uint64_t> found;
    std::ifstream file(TILEMUL_TEST_DATA "/v1-hashes.txt");
    for (std::string line; std::getline(file, line);) {
      const std::size_t space = line.find(' ');
      if (!line.starts_with('#'))
        found[line.substr(space + 1)] = std::stoull(line.substr(0, space), nullptr, 16);
    }
    return found;
  }();
  return hashes;
}

std::uint64_t hash_on(const cpu::Isa& isa, Determinism determinism,
                      const ReleasedProduct& product) {
  return product.hash([&](const ConstView& a, const ConstView& b, const View& c, Options options) {
    options.determinism = determinism;
    multiply_on(isa, cpu::machine().tuning, a, b, c, options);
  });
}

TEST(ReleasedHash, EveryHashStillHasItsProduct) {
  std::map<std::string, std::uint64_t> orphans = released_hashes();
  ASSERT_FALSE(orphans.empty());
  for (const ReleasedProduct& product : released_products()) {
    for (const char* suffix : {"", "@avx512_bf16", "@amx"}) orphans.erase(product.name + suffix);
  }
  EXPECT_TRUE(orphans.empty()) << orphans.begin()->first;
}

TEST(ReleasedHash, IsThatOfTheReference) {
  for (const ReleasedProduct& product : released_products())
    EXPECT_EQ(product.hash(reference::matmul), released_hashes().at(product.name)) << product.name;
}

using ReleasedHashes = OnEachIsa;

TEST_P(ReleasedHashes, Portable) {
  for (const ReleasedProduct& product : released_products()) {
    EXPECT_EQ(hash_on(isa(), Determinism::portable, product), released_hashes().at(product.name))
        << product.name;
  }
}

TEST_P(ReleasedHashes, Invariant) {
  const bool has_bf16_dots = std::ranges::count(isas_with(Kernels::bf16_dots), &isa()) > 0;
  for (const ReleasedProduct& product : released_products()) {
    if (product.is_bf16 && has_bf16_dots) continue;
    EXPECT_EQ(hash_on(isa(), Determinism::invariant, product), released_hashes().at(product.name))
        << product.name;
  }
}

TILEMUL_ON_EACH_ISA(ReleasedHashes, floats_and_integers);

/// These were recorded from lane models, which hold the kernels to their order on any x86 CPU.
using ReleasedHashesOfBf16Dots = OnEachIsa;

TEST_P(ReleasedHashesOfBf16Dots, Invariant) {
  const std::string set(isa().name.substr(std::string_view("model_of_").size()));
  for (const ReleasedProduct& product : released_products()) {
    if (!product.is_bf16) continue;
    const auto own = released_hashes().find(product.name + "@" + set);
    EXPECT_EQ(hash_on(isa(), Determinism::invariant, product),
              own != released_hashes().end() ? own->second : released_hashes().at(product.name))
        << product.name;
  }
}

TILEMUL_ON_EACH_ISA(ReleasedHashesOfBf16Dots, modelled_bf16_dots);

}  // namespace
}  // namespace tilemul::test
