// Kernels in the C subset, on any device.
//
//     subset_test cpu|cuda|opencl [CASE...]
#include <random>
#include <tilemul/memory.hpp>

#include "subset_kernels.cl"
#include "support/cases.hpp"

namespace tilemul::tile::test {
namespace {

Device device;

/// Small whole numbers, on the host and on the device.
template <class T>
class Numbers {
 public:
  explicit Numbers(Index count) : host_(count), memory_(device, count * sizeof(T)) {
    std::mt19937 random(static_cast<unsigned>(count));
    for (T& element : host_) {
      element = element_of<T>(static_cast<ValueOf<T>>(static_cast<int>(random() % 9) - 4) *
                              (Byte<T> ? 60 : 1));
    }
    copy_memory(device, data(), host_.data(), memory_.size_bytes());
  }

  [[nodiscard]] T* data() const { return memory_.data<T>(); }
  void fetch() { copy_memory(device, host_.data(), data(), memory_.size_bytes()); }
  double operator[](Index index) const { return value_of(host_[index]); }

 private:
  std::vector<T> host_;
  DeviceMemory memory_;
};

template <class A, class B, class Kernel>
void require_product(const Kernel& kernel, int local_size) {
  constexpr Index items = 2;
  constexpr Index m = 19;
  constexpr Index n = 37;
  constexpr Index k = 41;
  const Numbers<A> a(items * m * k);
  const Numbers<B> b(k * n);
  Numbers<ValueOf<A>> c(items * m * n);
  launch({m, n, 16, 32, items}, kernel, {.device = device, .local_size = local_size}, a.data(),
         b.data(), c.data(), int{m}, int{n}, int{k});
  c.fetch();
  for (Index at = 0; at < items * m * n; ++at) {
    double sum = 1;
    for (Index step = 0; step < k; ++step) sum += a[(at / n * k) + step] * b[(at % n * k) + step];
    TILEMUL_REQUIRE(c[at] == sum, std::string(Kernel::identifier) + " at " + std::to_string(at));
  }
}

TILEMUL_CASE(products) {
  require_product<BFloat16, BFloat16>(of_bf16, 0);
  require_product<float, float>(of_tf32, 1);
  // This leaves a last group that is not full.
  require_product<std::uint8_t, std::int8_t>(of_bytes, 3);
}

TILEMUL_CASE(maps) {
  const Numbers<Float16> a(256);
  const Numbers<Float16> b(257);
  Numbers<Float16> c(256);
  launch({16, 16}, mapped, {.device = device}, a.data(), b.data() + 1, c.data(), -5.0F, short{3});
  c.fetch();
  for (Index at = 0; at < 256; ++at) {
    double sum = 0;
    for (Index k = 3; k < 16 && at % 16 >= 3; ++k)
      sum += 2 * a[(at / 16 * 16) + k] * b[1 + ((k - 3) * 16) + (at % 16) - 3];
    TILEMUL_REQUIRE(c[at] == std::max(sum, -5.0), std::to_string(at));
  }
}

TILEMUL_CASE(refusals) {
  const Numbers<Float16> x(256);
  const auto run = [&](const Grid& grid, LaunchOptions options, const Float16* a) {
    options.device = device;
    launch(grid, mapped, options, a, x.data(), x.data(), 0.0F, short{0});
  };
  TILEMUL_REQUIRE_REFUSAL(run({-1, 16}, {}, x.data()), "no size may be negative");
  if (device.kind != Device::Kind::opencl) return;
  const Float16 on_host{};
  TILEMUL_REQUIRE_REFUSAL(run({16, 16}, {}, &on_host),
                          "argument 1 of mapped is not in the device's memory");
  TILEMUL_REQUIRE_REFUSAL(run({16, 16}, {.local_size = 1 << 20}, x.data()), "local_size is");
  TILEMUL_REQUIRE_REFUSAL(launch({16, 16}, [](Position) {}, {.device = device}), "cannot run C++");
  // The compiler's log gives the reason.
  const auto misuse = [&](const std::string& statements) {
    const std::string source =
        "#include <tilemul/tile.cl>\nTILE_KERNEL(mapped, TILE_GLOBAL tile_f16* a, TILE_GLOBAL int* "
        "b, TILE_GLOBAL int* c, float x, short y) {\n"
        "TILE_A(f16, 16, 16) left; TILE_SUMS(f32, 16, 16) sums;\n" +
        statements + ";}";
    run({16, 16}, {.source = source}, x.data());
  };
  TILEMUL_REQUIRE_REFUSAL(misuse("tile_mma(left, left, sums)"), "roles a, b and sums");
  TILEMUL_REQUIRE_REFUSAL(misuse("TILE_B(f16, 32, 16) right; tile_mma(left, right, sums)"),
                          "M x K, K x N and M x N");
  TILEMUL_REQUIRE_REFUSAL(misuse("TILE_B(f16, 16, 3) right"), "N does not fill");
  TILEMUL_REQUIRE_REFUSAL(misuse("tile_store(b, tile_dense(16, 16), 0, 0, sums)"), "both integers");
}

}  // namespace
}  // namespace tilemul::tile::test

int main(int argc, char** argv) try {
  tilemul::tile::test::device = tilemul::parse_device(argc > 1 ? argv[1] : "");
  return tilemul::test::run_cases({argv + 2, argv + argc});
} catch (const std::exception& error) {
  std::printf("%s\n", error.what());
  return 2;
}
