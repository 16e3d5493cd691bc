// OpenBLAS, BLIS, MKL or our own BLAS, whichever this program is linked with. MKL also takes 16-bit
// operands and bytes. The variants are "packed", and "batch" for one call in place of a loop.
// fp8 operands are converted to f32 in every call, as a user of a BLAS has to.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <bit>

#include "contender.hpp"
#include "tilemul/tilemul.hpp"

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

/// Finite e4m3 to f32, in vectors.
void widen(const std::byte* from, const Buffer& to, std::int64_t count) {
  const auto* const codes = reinterpret_cast<const std::uint8_t*>(from);
  auto* const values = reinterpret_cast<std::uint32_t*>(to.get());
#pragma omp simd
  for (std::int64_t at = 0; at < count; ++at) {
    const std::uint32_t code = codes[at];
    const std::uint32_t magnitude = code & 0x7FU;
    const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-9F);
    const std::uint32_t normal = (magnitude << 20U) + (120U << 23U);
    values[at] = (magnitude < 8 ? subnormal : normal) | (code >> 7U << 31U);
  }
}

/// MKL and BLIS see for themselves when they are called from several threads.
void set_threads_of_openblas(int threads) {
  if (auto* const set = find<void(int)>("openblas_set_num_threads")) set(threads);
}

/// Each thread converts a slab of B's columns, and multiplies it while it is in the cache.
Runner converting_fp8(const Case& p) {
  if (!p.b_transposed) throw Unsupported("B must be stored [N, K]");
  set_threads_of_openblas(1);
  // Many rows need wider slabs, since the BLAS packs A again for each.
  const int slab = std::min(std::max(16, 4 * p.m), (p.n + p.threads - 1) / p.threads);
  const std::int64_t depth = p.k;
  std::vector<Buffer> slabs(p.threads);
  for (Buffer& own : slabs) own = allocate(slab * depth * sizeof(float));
  return looping(
      p.copies, [=, &p, gemm = find<Gemm<float>>("cblas_sgemm"), copies = p.plain_copies(),
                 a = allocate(p.m * depth * sizeof(float))](std::size_t copy) {
        widen(p.a.get(), a, p.m * depth);
#pragma omp parallel for
        for (int thread = 0; thread < p.threads; ++thread) {
          for (int first = thread * slab; first < p.n; first += p.threads * slab) {
            const int columns = std::min(slab, p.n - first);
            widen(copies[copy].get() + (first * depth), slabs[thread], columns * depth);
            gemm(row_major, form(p.a_transposed), transposed, p.m, columns, p.k, 1, a.get(),
                 p.lda(), slabs[thread].get(), p.k, 0, p.c.get() + (first * sizeof(float)), p.n);
          }
        }
      });
}

}  // namespace

std::string version() {
  if (auto* const config = find<const char*()>("openblas_get_config")) return config();
  if (auto* const release = find<const char*()>("bli_info_get_version_str")) return release();
  auto* const describe = find<void(char*, int)>("MKL_Get_Version_String");
  if (describe == nullptr) return tilemul::info().version;
  std::array<char, 200> text{};
  describe(text.data(), text.size() - 1);
  return text.data();
}

Runner prepare(const Case& problem, const std::string& variant) {
  set_threads_of_openblas(problem.threads);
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
