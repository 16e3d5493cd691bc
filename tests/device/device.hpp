// Running a product with its tensors in the memory of a device, real or emulated.
#pragma once

#include "base/text.hpp"
#include "support/cases.hpp"
#include "support/drawer.hpp"

namespace tilemul::test {

/// Each back end's tests define this and the next two functions.
extern const Device gpu;

#define TILEMUL_REQUIRE_EMPTY(fault)       \
  do {                                     \
    const std::string found = (fault);     \
    TILEMUL_REQUIRE(found.empty(), found); \
  } while (false)

/// It starts dirty.
std::shared_ptr<std::byte> device_memory(Index bytes);
/// Between any two memories, after all earlier work.
void copy_bytes(void* target, const void* source, Index bytes);

/// A tensor's bytes in an allocation of just their size, with the same misalignment.
class Mirror {
 public:
  explicit Mirror(const ConstView& tensor);

  [[nodiscard]] std::byte* data() const { return data_; }
  /// Only for a strided tensor.
  [[nodiscard]] View view() const {
    return {data_, host_.type(), host_.shape(), ByteStrides(host_.byte_strides())};
  }
  void copy_back() const;

 private:
  ConstView host_;
  Range bytes_;
  std::shared_ptr<std::byte> memory_;
  std::byte* data_;
};

/// Runs a `Plan` on mirrors of all the tensors, in a dirty workspace of just the planned size, and
/// returns its summary.
std::string multiply_on_gpu(const ConstView& a, const ConstView& b, const View& c,
                            Options options = {});

/// Multiplies on the device, and says how that differs from the reference, with the plan.
std::string difference_on_gpu(const ConstView& a, const ConstView& b, const Tensor& c,
                              const Options& options = {});

}  // namespace tilemul::test
