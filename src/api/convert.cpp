// `convert`: checks the views, then copies.
#include "tilemul/convert.hpp"

#include "api/settings.hpp"
#include "cpu/machine/float_modes.hpp"
#include "cpu/ops/convert.hpp"
#include "problem/overlap.hpp"
#include "problem/quantization.hpp"

namespace tilemul {

void convert(const ConstView& source, const View& target, const ConvertOptions& options) {
  if (source.shape() != target.shape()) {
    fail("source has shape ", source.shape(), " but target has shape ", target.shape(),
         "; make them equal");
  }
  if (extent_of(target).empty()) return;
  require_data("target", target);
  if (may_overlap_itself(target)) {
    fail("target overlaps itself: shape ", target.shape(), " with byte strides ",
         target.byte_strides(), "; give each element its own address");
  }
  for_each_tensor(source, "source", [&](std::string_view name, const ConstView& tensor) {
    require_data(name, tensor);
    if (ranges_meet(tensor, target)) {
      throw OverlapError(
          text("target lies among the bytes of ", name, "; convert into a separate buffer"));
    }
  });
  const cpu::DefaultFloatModes modes;
  cpu::convert(*settings().machine.isa, source, target, options);
}

}  // namespace tilemul
