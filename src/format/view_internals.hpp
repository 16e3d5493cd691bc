// Views that only the library may make.
#pragma once

#include "tilemul/view.hpp"

namespace tilemul {

struct ViewInternals {
  /// Any layout at any strides.
  static ConstView make(const void* data, Type type, const Dims& shape, const Dims& byte_strides,
                        Layout layout) {
    ConstView view(data, type, shape, ByteStrides(byte_strides));
    view.layout_ = layout;
    return view;
  }

  /// `quantization` must outlive the result; null leaves the bare codes.
  static ConstView quantized(ConstView codes, const Quantization* quantization) {
    codes.quantization_ = quantization;
    codes.quantization_transposed_ = false;
    return codes;
  }

  /// Keeps the layout and the scales, so the axis that is cut must keep its place from the end.
  static ConstView reshaped(ConstView view, const Dims& shape, const Dims& byte_strides) {
    view.shape_ = shape;
    view.byte_strides_ = byte_strides;
    return view;
  }

  static View writable(const ConstView& view) { return View(view); }

  /// The owner's own copy, which is not turned as the view is; null if there is none.
  static const Quantization* held_quantization(const ConstView& view) { return view.quantization_; }

  static ConstView on_device(ConstView view, bool is_there) {
    view.is_on_device_ = is_there;
    return view;
  }

  static ConstView moved(ConstView view, const void* data) {
    view.data_ = data;
    return view;
  }
};

}  // namespace tilemul
