// Packed files: they open whole in every release, and any damage is named.
#include <gmock/gmock.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "format/packed_format.hpp"
#include "support/product.hpp"

namespace tilemul::test {
namespace {

using Bytes = std::vector<std::byte>;
using testing::HasSubstr;
using testing::ThrowsMessage;

Bytes bytes_of(const Packed& packed) {
  Bytes bytes;
  packed.write([&](std::span<const std::byte> part) {
    bytes.insert(bytes.end(), part.begin(), part.end());
  });
  return bytes;
}

/// What the files in tests/data hold: a pattern that each format stores exactly.
class Sample {
 public:
  explicit Sample(Type type)
      : codes_(Tensor(type, {2, 21, 18}).fill([](Index at) { return real(at * 7 % 5); })),
        operand_(codes_, is_narrow(type) ? parameters(type) : Quantization{}) {}

  [[nodiscard]] const Quantized& operand() const { return operand_; }

 private:
  [[nodiscard]] Quantization parameters(Type type) const {
    if (!is_integer(type)) return {.scale = powers_.view(), .block = {8, 1}, .global_scale = 0.25};
    return {.scale = scales_.view(), .zero_point = zero_points_.view(), .block = {8, 1}};
  }

  Tensor scales_ = Tensor(Type::f16, {2, 3, 18}).fill([](Index at) { return real(at + 1) / 8; });
  Tensor powers_ = Tensor(Type::e8m0, {3, 1}).fill({0.5, 1, 4});
  Tensor zero_points_ = Tensor(Type::u4, {3, 18}).fill([](Index at) { return real(at % 16); });
  Tensor codes_;
  Quantized operand_;
};

TEST(PackedFile, FilesOfVersion1OpenAndAreWhatWeWrite) {
  for (const Type type : {Type::u4, Type::e4m3, Type::bf16, Type::f32}) {
    const Sample sample(type);
    const std::filesystem::path path =
        std::filesystem::path(TILEMUL_TEST_DATA) / ("v1-" + std::string(name_of(type)) + ".packed");
    const Packed stored = Packed::load(path);
    EXPECT_EQ(values_of(stored), values_of(sample.operand())) << path;
    EXPECT_EQ(bytes_of(stored), bytes_of(pack(sample.operand()))) << path;
    const Tensor a = Tensor(Type::f32, {3, 21}).fill([](Index at) { return real(at % 4); });
    const Tensor c(Type::f32, {2, 3, 18});
    matmul(a, stored, c);
    EXPECT_EQ(c.difference_from(expected_product(a, sample.operand(), c)), "");
  }
}

TEST(PackedFile, BytesDoNotDependOnHowTheSourceLay) {
  Random random(1);
  for (const Type type : {Type::bf16, Type::i8, Type::i4}) {
    const Dims shape{67, 35};
    const Tensor plain = Tensor(type, shape).randomize(random);
    for (const Layout layout : {Layout::strided, Layout::nz}) {
      // Its padding is dirty.
      const Tensor bytes(Type::u8, {20'000});
      for (const View& copy : {View(bytes.view().data(), type, shape, layout),
                               View(bytes.view().data(), type, {35, 67}, layout).transposed()}) {
        convert(plain, copy);
        EXPECT_EQ(bytes_of(pack(copy)), bytes_of(pack(plain))) << name_of(type);
      }
    }
  }
}

TEST(PackedFile, SavingReplacesAFileThatIsStillMapped) {
  const auto path =
      std::filesystem::temp_directory_path() / ("tilemul-" + std::to_string(getpid()));
  const Sample first(Type::i4);
  const Sample second(Type::hif8);
  pack(first.operand()).transposed().save(path);
  const Packed mapped = Packed::load(path);
  pack(second.operand()).save(path);
  EXPECT_EQ(values_of(Packed::load(path)), values_of(second.operand()));
  std::filesystem::remove(path);
  EXPECT_EQ(values_of(mapped), values_of(first.operand().transposed()));
  EXPECT_THAT([&] { static_cast<void>(Packed::load(path)); },
              ThrowsMessage<Error>(HasSubstr("No such file")));
  EXPECT_THAT([&] { mapped.save(path / "x"); }, ThrowsMessage<Error>(HasSubstr("cannot create")));
  EXPECT_THAT([&] { mapped.save(path.parent_path()); },
              ThrowsMessage<Error>(HasSubstr("regular file")));
}

std::string complaint(std::span<const std::byte> bytes, Verify verify = Verify::everything) {
  try {
    static_cast<void>(Packed::from_bytes(bytes, nullptr, verify));
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(PackedFile, EveryCutAndEveryChangedByteIsRefused) {
  Bytes bytes = bytes_of(pack(Sample(Type::u4).operand()));
  ASSERT_EQ(complaint(bytes), "");
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    ASSERT_THAT(complaint(std::span(bytes).first(at)), HasSubstr("cut off")) << at;
    bytes[at] ^= std::byte{0x10};
    const char* const not_packed = at < 8 ? "not a packed file" : "upgrade tilemul";
    ASSERT_THAT(complaint(bytes), HasSubstr(at < 12 ? not_packed : "damaged")) << at;
    ASSERT_EQ(complaint(bytes, Verify::header).empty(), at >= sizeof(PackedHeader));
    bytes[at] ^= std::byte{0x10};
  }
  bytes.emplace_back();
  EXPECT_THAT(complaint(bytes), HasSubstr("damaged"));
}

TEST(PackedFile, AWrongHeaderWithARightChecksumIsRefusedOrHarmless) {
  const Bytes good = bytes_of(pack(Sample(Type::u4).operand()));
  int refused = 0;
  for (std::size_t at = offsetof(PackedHeader, contents); at < sizeof(PackedHeader); ++at) {
    for (const int value : {0, 1, 9, 0x7F, 0xFF}) {
      Bytes bytes = good;
      bytes[at] = static_cast<std::byte>(value);
      std::memset(&bytes[offsetof(PackedHeader, header_checksum)], 0, sizeof(std::uint64_t));
      const std::uint64_t sum = checksum(std::span(bytes).first(sizeof(PackedHeader)));
      std::memcpy(&bytes[offsetof(PackedHeader, header_checksum)], &sum, sizeof sum);
      if (complaint(bytes).empty()) {
        values_of(Packed::from_bytes(bytes, nullptr));
      } else {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 100);
}

TEST(PackedFile, FourBitWeightsTakeAtMostFiveBits) {
  const Tensor codes = Tensor(Type::u4, {576, 192}).fill(1);
  const Tensor scales = Tensor(Type::f16, {18, 192}).fill(1);
  const Tensor zero_points = Tensor(Type::i32, {18, 192}).fill(8);
  const Packed packed = pack(Quantized(codes, {scales.view(), zero_points.view(), {32, 1}}));
  EXPECT_LE(8 * bytes_of(packed).size(), 5 * 576 * 192);
}

TEST(PackedFile, APlanRunsOnOtherWeightsOnlyIfTheyAreAlike) {
  const Tensor a = Tensor(Type::f32, {1, 2}).fill(1);
  const Tensor codes = Tensor(Type::i8, {2, 1}).fill(3);
  const Tensor c(Type::f32, {1, 1});
  const Plan plan(a, pack(Quantized(codes, {.scale = 2})), c);
  const Packed other = pack(Quantized(codes, {.scale = 5}));
  plan.run({a.view().data(), other.data(), c.view().data()});
  EXPECT_THAT(c.values(), testing::ElementsAre(30));
  const Packed bare = pack(codes);
  EXPECT_THAT([&] { Plan(a, bare, c).run({a.view().data(), other.data(), c.view().data()}); },
              ThrowsMessage<Error>(HasSubstr("b is not packed like")));
  EXPECT_THAT(
      [&] {
        Plan(a, bare, c)
            .run({.a = a.view().data(),
                  .b = bare.data(),
                  .c = c.view().data(),
                  .out_scale = a.view().data()});
      },
      ThrowsMessage<Error>(HasSubstr("out_scale was given")));
  EXPECT_THAT([&] { plan.run({a.view().data(), bare.data(), c.view().data()}); },
              ThrowsMessage<Error>(HasSubstr("b is not packed like")));
}

}  // namespace
}  // namespace tilemul::test
