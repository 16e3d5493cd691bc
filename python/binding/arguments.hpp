// From the Python arguments of one call to views and options, which live as long as this does.
#pragma once

#include <forward_list>
#include <optional>
#include <vector>

#include "array.hpp"

namespace tilemul::python {

/// The type that a name, a NumPy dtype or a PyTorch dtype stands for.
Type type_named(nb::handle given, const char* name);

std::string_view text_of(nb::handle given, const char* name);
void require_operand_type(const ConstView& view, const char* name);

/// What a function does with its tensors, which decides what PyTorch would miss.
enum class Use : std::uint8_t {
  /// It returns no values, so nothing is missed.
  inspects,
  /// It makes a `Packed`, which a graph that is being recorded can hold only as a constant.
  packs,
  /// It makes tensors, whose values such a graph would lack.
  copies,
  /// Its result would also lack a gradient.
  multiplies,
};

class Arguments {
 public:
  /// Without `takes_gpus`, an array in a GPU's memory is refused.
  explicit Arguments(Use use, bool takes_gpus = false) : use_(use), takes_gpus_(takes_gpus) {}

  /// An array, a `Quantized` or a `Packed`.
  ConstView operand(nb::handle given, const char* name);
  View output(nb::handle given, const char* name);
  /// None, a number or an array. Booleans count as 0 and 1.
  Parameter parameter(nb::handle given, const char* name);
  /// The same, but a list of whole numbers is i32 and not f64.
  Parameter whole_parameter(nb::handle given, const char* name);
  /// A float, an int, or anything else that Python can make a float of without losing a part.
  double number(nb::handle given, const char* name);
  void post_ops(nb::handle given, PostOps& list);

  /// Where to write a result, in the family of the operands. `deliver` then finishes it.
  [[nodiscard]] Array make(Type type, const Dims& shape) const;
  [[nodiscard]] nb::object deliver(const Array& made, Type type) const;
  /// Tells autograd that a tensor given to `output` has changed.
  void note_output_written() const;

  /// Warns if pandas would have aligned two of the arguments by their labels.
  void warn_of_labels() const;
  /// PyTorch's threads if any argument is its tensor; otherwise null, which is the pool.
  [[nodiscard]] Executor* executor() const;

  /// That of the first array or packed operand that is on a GPU.
  [[nodiscard]] Device device() const { return device_; }
  /// A PyTorch tensor on that device, or null.
  [[nodiscard]] nb::handle tensor_on_gpu() const { return tensor_on_gpu_; }
  /// Whether another library's array is on a GPU. Its streams are unknown.
  [[nodiscard]] bool has_foreign_on_gpu() const { return has_foreign_on_gpu_; }
  [[nodiscard]] bool has_output_on_gpu() const { return has_output_on_gpu_; }

 private:
  void note_device(Device device, const char* name);
  void require_unwatched(nb::handle tensor, const char* name) const;
  Array read(nb::handle given, const char* name);
  Array hold(Array array, const char* name);
  void hold(nb::object object);
  void offer_family(const Array& array, int claim);
  ConstView quantized(const nb::tuple& parts, const char* name);
  PostOp post_op_of(nb::handle given);

  // Another thread may drop the caller's references while the GIL is released.
  std::array<nb::object, 6> first_held_;
  std::size_t held_count_ = 0;
  std::vector<nb::object> more_held_;
  std::forward_list<Quantized> quantized_;
  /// A (name, object) for each argument that had to be converted to an array.
  std::vector<nb::object> converted_;

  nb::handle like_;
  Family like_family_ = Family::numpy;
  int like_claim_ = 0;
  nb::handle written_tensor_;
  bool has_tensor_ = false;
  Use use_;
  bool takes_gpus_;
  Device device_;
  nb::handle tensor_on_gpu_;
  bool has_foreign_on_gpu_ = false;
  bool has_output_on_gpu_ = false;
};

inline double element_count(const Dims& shape) {
  double count = 1;
  for (const std::int64_t size : shape) count *= static_cast<double>(size);
  return count;
}

}  // namespace tilemul::python
