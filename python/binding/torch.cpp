// Reading and making PyTorch's tensors through their Python attributes, so any version will do.
// DLPack takes twice as long, and refuses a tensor that requires a gradient.
#include <array>

#include "array.hpp"

namespace tilemul::python {
namespace {

/// What is used of PyTorch, once the program has imported it. This module never does.
struct Torch {
  nb::handle tensor_class;
  nb::handle is_grad_enabled;
  nb::handle empty;
  nb::handle dtype_keyword;
  nb::handle dtype_and_device_keywords;
  nb::handle cpu;
  bool needs_device = false;
  /// Indexed by type, and filled on first use. None where PyTorch lacks it.
  std::array<nb::handle, 256> dtypes;

  static Torch* find() {
    static Torch found;
    if (found.tensor_class.is_valid()) return &found;
    const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
    // It may be only partly imported.
    if (!module.is_valid() || !nb::hasattr(module, "autograd")) return nullptr;
    found.is_grad_enabled = nb::getattr(module, "is_grad_enabled").release();
    found.empty = nb::getattr(module, "empty").release();
    found.dtype_keyword = nb::make_tuple(interned("dtype")).release();
    found.dtype_and_device_keywords =
        nb::make_tuple(interned("dtype"), interned("device")).release();
    found.cpu = module.attr("device")("cpu").release();
    found.tensor_class = nb::getattr(module, "Tensor").release();
    return &found;
  }
};

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object call_method(nb::handle object, nb::handle name) {
  return checked(PyObject_CallMethodNoArgs(object.ptr(), name.ptr()));
}

bool is_on_cpu(nb::handle tensor) {
  static const nb::handle is_cpu = interned("is_cpu");
  return nb::getattr(tensor, is_cpu).is(Py_True);
}

void* data_of(nb::handle tensor) {
  static const nb::handle data_ptr = interned("data_ptr");
  return PyLong_AsVoidPtr(call_method(tensor, data_ptr).ptr());
}

}  // namespace

bool read_torch(nb::handle object, Array& array) try {
  static const std::array names{interned("is_neg"), interned("dtype"), interned("shape"),
                                interned("stride")};
  const auto& [is_neg, dtype, shape, stride] = names;
  const Torch* const torch = Torch::find();
  if (torch == nullptr || !is_instance(object, torch->tensor_class) ||
      call_method(object, is_neg).is(Py_True)) {
    return false;
  }
  if (!is_on_cpu(object)) {
    if (!nb::getattr(object, "is_cuda").is(Py_True)) return false;
    array.device = Device::cuda(nb::cast<int>(object.attr("get_device")()));
  }
  array.element = kind_of(nb::getattr(object, dtype));
  array.data = data_of(object);
  const auto sizes = nb::borrow<nb::tuple>(nb::getattr(object, shape));
  for (const nb::handle step : nb::borrow<nb::tuple>(call_method(object, stride))) {
    array.byte_strides.push_back(nb::cast<std::int64_t>(step) * array.element.bytes);
  }
  for (const nb::handle size : sizes) array.shape.push_back(nb::cast<std::int64_t>(size));
  array.owner = nb::borrow(object);
  array.family = Family::torch;
  return true;
} catch (const nb::python_error& error) {
  // Sparse and nested tensors have no pointer or no strides.
  if (error.matches(PyExc_RuntimeError)) return false;
  throw;
}

bool make_torch(Type type, const Dims& shape, Array& array) {
  Torch& torch = *Torch::find();
  nb::handle& dtype = torch.dtypes[static_cast<std::size_t>(type)];
  if (!dtype.is_valid()) dtype = helper("torch_dtype")(to_python(name_of(type))).release();
  if (dtype.is_none()) return false;

  // Separate sizes are parsed half a microsecond sooner than a tuple of them.
  const int count = std::max(shape.rank(), 1);
  std::array<nb::object, max_rank> sizes;
  std::array<PyObject*, max_rank + 2> arguments{};
  for (int axis = 0; axis < count; ++axis) {
    sizes[axis] = shape.rank() == 0 ? to_python(shape) : nb::int_(shape[axis]);
    arguments[axis] = sizes[axis].ptr();
  }
  arguments[count] = dtype.ptr();
  arguments[count + 1] = torch.cpu.ptr();
  const auto make = [&](nb::handle keywords) {
    return checked(PyObject_Vectorcall(torch.empty.ptr(), arguments.data(), count, keywords.ptr()));
  };
  // Naming the device is slow too, and needless until the program changes the default one.
  if (!torch.needs_device) {
    array.owner = make(torch.dtype_keyword);
    torch.needs_device = !is_on_cpu(array.owner);
  }
  if (torch.needs_device) array.owner = make(torch.dtype_and_device_keywords);
  array.data = data_of(array.owner);
  array.shape = shape;
  array.byte_strides = ConstView(nullptr, type, shape).byte_strides();
  array.element = kind_of(dtype);
  array.family = Family::torch;
  return true;
}

bool needs_gradient(nb::handle tensor) {
  static const nb::handle requires_grad = interned("requires_grad");
  return nb::getattr(tensor, requires_grad).is(Py_True) &&
         Torch::find()->is_grad_enabled().is(Py_True);
}

}  // namespace tilemul::python
