// The scales or zero points of a narrow kernel's stage. They travel with its codes: a thread copies
// the words that hold those of its own line, and turns them into numbers once they have arrived.
#pragma once

#include "cuda/kernels/runs.cuh"
#include "cuda/kernels/stage.cuh"
#include "cuda/kernels/work.cuh"

namespace tilemul::cuda {

template <int Lines>
class AttributeCopier {
 public:
  static constexpr int entries = narrow_depth / least_group * Lines;
  /// A word for each period of each line, then a byte that says where in the word its code lies.
  static constexpr int bytes = entries * 5;

  __device__ __forceinline__ AttributeCopier(const AttributeFeed& attribute, const Job& job,
                                             const Work& work, Range lines)
      : attribute_(attribute),
        line_(lines.begin + ptx::thread_index()),
        is_needed_(attribute.elements.is_given && ptx::thread_index() < Lines),
        exists_(line_ < lines.end) {
    if (!is_needed_ || !attribute.is_regular) return;
    const Elements& elements = attribute.elements;
    const Index group = elements.columns.block;
    const Index first = quick_quotient(work.depth.begin, group);
    nibble_ =
        elements.row_offset(job.batch, work.tile.item, line_) + (first * elements.columns.outer);
    left_in_group_ = ((first + 1) * group) - work.depth.begin;
  }

  /// The stage's k start at `first`, counted from the start of the work.
  __device__ __forceinline__ void copy_next(const Job& job, const Work& work, int table,
                                            int first) {
    if (!is_needed_) return;
    const Elements& elements = attribute_.elements;
    const int end = exists_ ? static_cast<int>(work.depth.size()) : 0;
    int entry = ptx::thread_index();
#pragma unroll 1
    for (int k = first; k < first + narrow_depth; k += job.period, entry += Lines) {
      if (!attribute_.is_regular) {
        const Spot spot{work.tile.item, line_, work.depth.begin + k, 1};
        in_shared<float>(table + (4 * entry)) =
            k < end ? load<float>(elements, job.batch, spot).at[0] : 0;
        continue;
      }
      const std::byte* const address = elements.data + (nibble_ >> 1);
      const int skipped = static_cast<int>(reinterpret_cast<std::uintptr_t>(address) % 4);
      ptx::copy_async<4>(ptx::shared_memory() + table + (4 * entry), address - skipped,
                         k < end ? skipped + ((elements.bits + 7) / 8) : 0);
      in_shared<std::uint8_t>(table + (4 * entries) + entry) =
          static_cast<std::uint8_t>((8 * skipped) + (4 * (nibble_ & 1)));
      left_in_group_ -= job.period;
      if (left_in_group_ <= 0) {
        left_in_group_ = elements.columns.block;
        nibble_ += elements.columns.outer;
      }
    }
  }

  /// Replaces each of this thread's entries by `form` of its value.
  template <class Form>
  __device__ __forceinline__ void convert(const Job& job, int table, const Form& form) const {
    if (!is_needed_) return;
    const Type type = attribute_.is_regular ? attribute_.elements.type : Type::f32;
    int entry = ptx::thread_index();
#pragma unroll 1
    for (int k = 0; k < narrow_depth; k += job.period, entry += Lines) {
      Word& word = in_shared<Word>(table + (4 * entry));
      const int shift =
          attribute_.is_regular ? in_shared<std::uint8_t>(table + (4 * entries) + entry) : 0;
      word = form(decode(type, word >> shift));
    }
  }

 private:
  const AttributeFeed& attribute_;
  Index line_;
  bool is_needed_;
  bool exists_;
  Index nibble_ = 0;
  Index left_in_group_ = 0;
};

}  // namespace tilemul::cuda
