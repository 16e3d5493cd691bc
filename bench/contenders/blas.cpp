// OpenBLAS, BLIS or MKL, whichever this program is linked with. MKL also takes 16-bit
// operands and bytes. The variants are "packed", and "batch" for one call in place of a loop.
// fp8 operands are converted to f32 in every call, as a user of a BLAS has to.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "contender.hpp"
#include "tilemul/convert.hpp"

namespace bench {
namespace {

using tilemul::Type;

// The values of CBLAS's enumerations.
constexpr int row_major = 101;
constexpr int as_stored = 111;
constexpr int transposed = 112;
constexpr int prepacked = 151;
constexpr int b_matrix = 162;
constexpr int fixed_offset = 173;

int form(bool is_transposed) { return is_transposed ? transposed : as_stored; }

template <class Signature>
Signature* find(const std::string& name) {
  return reinterpret_cast<Signature*>(dlsym(RTLD_DEFAULT, name.c_str()));
}

template <class Scalar>
using Gemm = void(int, int, int, int, int, int, Scalar, const void*, int, const void*, int, Scalar,
                  void*, int);

template <class Scalar>
Runner calling(Gemm<Scalar>* gemm, const Case& p, int b_form, const std::vector<Buffer>& b) {
  return looping_over_batch(p, b, [=, &p](const void* left, const void* right, void* out) {
    gemm(row_major, form(p.a_transposed), b_form, p.m, p.n, p.k, 1, left, p.lda(), right, p.ldb(),
         0, out, p.n);
  });
}

Runner in_one_batch(const Case& p) {
  auto* const gemm =
      find<void(int, int, int, int, int, int, float, const void*, int, int, const void*, int, int,
                float, void*, int, int, int)>("cblas_sgemm_batch_strided");
  if (gemm == nullptr || p.type != Type::f32 || p.batch == 1) throw Unsupported("-");
  return looping(1, [=, &p](auto) {
    gemm(row_major, form(p.a_transposed), form(p.b_transposed), p.m, p.n, p.k, 1, p.a.get(),
         p.lda(), p.m * p.k, p.b.get(), p.ldb(), p.k * p.n, 0, p.c.get(), p.n, p.m * p.n, p.batch);
  });
}

/// In row-major order it is A that is unsigned, whatever the name says.
Runner multiplying_bytes(const Case& p) {
  auto* const gemm =
      find<void(int, int, int, int, int, int, int, float, const void*, int, char, const void*, int,
                char, float, void*, int, const int*)>("cblas_gemm_s8u8s32");
  if (gemm == nullptr) throw Unsupported("no routine for bytes");
  return looping_over_batch(
      p, p.plain_copies(), [=, &p](const void* left, const void* right, void* out) {
        constexpr int no_offset = 0;
        gemm(row_major, form(p.a_transposed), form(p.b_transposed), fixed_offset, p.m, p.n, p.k, 1,
             left, p.lda(), 0, right, p.ldb(), 0, 0, out, p.n, &no_offset);
      });
}

Runner with_packed_b(const Case& p, const std::string& routine) {
  auto* const size = find<std::size_t(int, int, int, int)>(routine + "_pack_get_size");
  auto* const pack =
      find<void(int, int, int, int, int, int, const void*, int, void*)>(routine + "_pack");
  std::vector<Buffer> packed;
  while (packed.size() < p.copies) {
    packed.push_back(allocate(size(b_matrix, p.m, p.n, p.k)));
    pack(row_major, b_matrix, form(p.b_transposed), p.m, p.n, p.k, p.b.get(), p.ldb(),
         packed.back().get());
  }
  return calling<float>(find<Gemm<float>>(routine + "_compute"), p, prepacked, packed);
}

Runner converting_fp8(const Case& p) {
  std::array<std::uint8_t, 256> codes{};
  std::iota(codes.begin(), codes.end(), 0);
  std::array<float, 256> values{};
  tilemul::convert({codes.data(), p.type, {256}}, tilemul::view(values, {256}));
  const auto widen = [values](const Buffer& from, const Buffer& to, std::int64_t count) {
    std::transform(from.get(), from.get() + count, reinterpret_cast<float*>(to.get()),
                   [&](std::byte code) { return values[std::to_integer<std::size_t>(code)]; });
  };
  const std::int64_t a_count = std::int64_t{p.m} * p.k;
  const std::int64_t b_count = std::int64_t{p.k} * p.n;
  return looping(p.copies, [=, &p, gemm = find<Gemm<float>>("cblas_sgemm"),
                            copies = p.plain_copies(), a = allocate(a_count * sizeof(float)),
                            b = allocate(b_count * sizeof(float))](std::size_t copy) {
    widen(p.a, a, a_count);
    widen(copies[copy], b, b_count);
    gemm(row_major, form(p.a_transposed), form(p.b_transposed), p.m, p.n, p.k, 1, a.get(), p.lda(),
         b.get(), p.ldb(), 0, p.c.get(), p.n);
  });
}

}  // namespace

std::string version() {
  if (auto* const config = find<const char*()>("openblas_get_config")) return config();
  if (auto* const release = find<const char*()>("bli_info_get_version_str")) return release();
  std::array<char, 200> text{};
  find<void(char*, int)>("MKL_Get_Version_String")(text.data(), text.size() - 1);
  return text.data();
}

Runner prepare(const Case& problem, const std::string& variant) {
  if (variant == "batch") return in_one_batch(problem);
  if (problem.type == Type::e4m3 && variant.empty()) return converting_fp8(problem);
  if (problem.type == Type::i8 && variant.empty()) return multiplying_bytes(problem);
  if (problem.is_narrow()) throw Unsupported("-");
  const bool wide = problem.type == Type::f64 || problem.type == Type::f32;
  const int b_form = form(problem.b_transposed);
  if (wide && variant == "packed") throw Unsupported("-");
  if (problem.type == Type::f64) {
    return calling<double>(find<Gemm<double>>("cblas_dgemm"), problem, b_form,
                           problem.plain_copies());
  }
  const std::string name(tilemul::name_of(problem.type));
  const std::string routine = wide ? "cblas_sgemm" : "cblas_gemm_" + name + name + "f32";
  auto* const gemm = find<Gemm<float>>(routine);
  if (gemm == nullptr) throw Unsupported("no " + name + " routine");
  if (variant != "packed") return calling<float>(gemm, problem, b_form, problem.plain_copies());
  if (!problem.constant_b) throw Unsupported("-");
  return with_packed_b(problem, routine);
}

}  // namespace bench
