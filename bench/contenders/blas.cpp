// OpenBLAS, BLIS or MKL, whichever this program is linked with. MKL also takes 16-bit operands.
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
  return looping(b.size(), [=, &p](std::size_t copy) {
    gemm(row_major, form(p.a_transposed), b_form, p.m, p.n, p.k, 1, p.a.get(), p.lda(),
         b[copy].get(), p.ldb(), 0, p.c.get(), p.n);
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
  if (problem.type == Type::e4m3 && variant.empty()) return converting_fp8(problem);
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
