// Reading and making PyTorch's tensors without linking to it, so any version will do.
// `__dlpack__` takes twice as long, and refuses a tensor that requires a gradient.
#include <nanobind/ndarray.h>

#include <array>

#include "array.hpp"

namespace tilemul::python {
namespace {

/// The start of DLPack's table of C functions, `DLPackExchangeAPI`.
struct Exchange {
  std::uint32_t major;
  std::uint32_t minor;
  std::array<void*, 4> unused;
  int (*describe)(void* tensor, nb::dlpack::dltensor* description);

  static const Exchange* of(nb::handle type) {
    const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
    constexpr const char* name = "dlpack_exchange_api";
    if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
    const auto* table = static_cast<const Exchange*>(PyCapsule_GetPointer(capsule.ptr(), name));
    return table->major == 1 && table->describe != nullptr ? table : nullptr;
  }
};

/// What is used of PyTorch, once the program has imported it. This module never does.
struct Torch {
  nb::handle tensor_class;
  /// Null where PyTorch is too old to have it.
  const Exchange* exchange = nullptr;
  nb::handle is_grad_enabled;
  /// These three say whether anything is watching. Each is None where PyTorch has dropped it.
  nb::handle is_tracing;
  nb::handle has_dispatch_mode;
  nb::handle has_function_mode;
  nb::handle forward_ad;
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
    const auto in_core = [&](const char* name) {
      return nb::getattr(module.attr("_C"), name, nb::none()).release();
    };
    found.is_tracing = in_core("_is_tracing");
    found.has_dispatch_mode = in_core("_len_torch_dispatch_stack");
    found.has_function_mode = in_core("_is_torch_function_mode_enabled");
    found.forward_ad = nb::module_::import_("torch.autograd.forward_ad").release();
    found.empty = nb::getattr(module, "empty").release();
    found.dtype_keyword = nb::make_tuple(interned("dtype")).release();
    found.dtype_and_device_keywords =
        nb::make_tuple(interned("dtype"), interned("device")).release();
    found.cpu = module.attr("device")("cpu").release();
    found.exchange = Exchange::of(module.attr("Tensor"));
    found.tensor_class = nb::getattr(module, "Tensor").release();
    return &found;
  }
};

nb::object call_method(nb::handle object, nb::handle name) {
  return result_of([&] { return PyObject_CallMethodNoArgs(object.ptr(), name.ptr()); });
}

/// A subclass can answer with Python code.
nb::object attribute(nb::handle tensor, nb::handle name) {
  return result_of([&] { return PyObject_GetAttr(tensor.ptr(), name.ptr()); });
}

bool is_on_cpu(nb::handle tensor) {
  static const nb::handle is_cpu = interned("is_cpu");
  return attribute(tensor, is_cpu).is(Py_True);
}

/// Of a tensor or a storage. Null where PyTorch refuses to say, as for a sparse or batched tensor.
void* data_of(nb::handle object) try {
  static const nb::handle data_ptr = interned("data_ptr");
  return PyLong_AsVoidPtr(call_method(object, data_ptr).ptr());
} catch (const nb::python_error& error) {
  if (error.matches(PyExc_RuntimeError)) return nullptr;
  throw;
}

/// A tensor's own pointer proves nothing: that of a wrapper, such as a DTensor, is its offset from
/// null, and a storage can be freed or shrunk under its tensors.
bool lies_in_its_storage(const Array& array) {
  static const std::array names{interned("untyped_storage"), interned("nbytes")};
  const nb::object storage = call_method(array.owner, names[0]);
  const auto start = reinterpret_cast<std::uintptr_t>(data_of(storage));
  const auto first = reinterpret_cast<std::uintptr_t>(array.data);
  if (start == 0 || first < start) return false;
  std::uintptr_t end = first + array.element.bytes;
  for (int axis = 0; axis < array.shape.rank(); ++axis)
    end += (array.shape[axis] - 1) * array.byte_strides[axis];
  return end - start <= nb::cast<std::uintptr_t>(call_method(storage, names[1]));
}

/// One C call, where the four attributes take half a microsecond. False unless the tensor is a
/// plain one on the CPU. It is not asked for the type, since it calls uint4 a byte.
bool describe_plain(nb::handle tensor, nb::dlpack::dltensor& description) {
  const Torch& torch = *Torch::find();
  if (torch.exchange == nullptr || !tensor.type().is(torch.tensor_class)) return false;
  if (torch.exchange->describe(tensor.ptr(), &description) != 0) {
    PyErr_Clear();
    return false;
  }
  return description.device.device_type == nb::device::cpu::value;
}

Device device_of_tensor(nb::handle tensor, const char* name) {
  if (is_on_cpu(tensor)) return Device::cpu();
  if (!nb::getattr(tensor, "is_cuda").is(Py_True)) {
    raise_value_error(name, " is on ", nb::str(nb::handle(nb::getattr(tensor, "device"))).c_str(),
                      "; move it to the cpu or to cuda");
  }
  return Device::cuda(nb::cast<int>(call_python(tensor.attr("get_device"))));
}

bool read_layout(Array& array, const char* name) try {
  static const std::array names{interned("dtype"), interned("shape"), interned("stride")};
  const auto& [dtype, shape, stride] = names;
  const nb::handle tensor = array.owner;
  array.element = kind_of(attribute(tensor, dtype));
  if (nb::dlpack::dltensor plain; describe_plain(tensor, plain)) {
    read_dlpack_layout(plain, array);
  } else {
    array.device = device_of_tensor(tensor, name);
    array.data = data_of(tensor);
    for (const nb::handle step : nb::borrow<nb::tuple>(call_method(tensor, stride)))
      array.byte_strides.push_back(nb::cast<std::int64_t>(step) * array.element.bytes);
    for (const nb::handle size : nb::borrow<nb::tuple>(attribute(tensor, shape)))
      array.shape.push_back(nb::cast<std::int64_t>(size));
  }
  return array.is_empty() || lies_in_its_storage(array);
} catch (const nb::cast_error&) {
  // Its sizes are symbols.
  return false;
} catch (const nb::python_error& error) {
  // Sparse and nested tensors have no storage or no strides.
  if (error.matches(PyExc_RuntimeError)) return false;
  throw;
}

bool answers_yes(nb::handle question) { return !question.is_none() && nb::bool_(question()); }

}  // namespace

bool is_tensor(nb::handle object) {
  const Torch* const torch = Torch::find();
  return torch != nullptr && is_instance(object, torch->tensor_class);
}

void read_torch(nb::handle tensor, const char* name, Array& array) {
  static const std::array names{interned("is_neg"), interned("resolve_neg")};
  array.owner = nb::borrow(tensor);
  array.family = Family::torch;
  if (!read_layout(array, name)) refuse_without_memory(tensor, name);
  if (call_method(tensor, names[0]).is(Py_True)) {
    // Its memory holds the negatives of its values, so only a copy can be read.
    array = Array::read(call_method(tensor, names[1]), name);
    array.is_writable = false;
  }
}

bool make_torch(Type type, const Dims& shape, Array& array) {
  Torch& torch = *Torch::find();
  nb::handle& dtype = torch.dtypes[static_cast<std::size_t>(type)];
  if (!dtype.is_valid()) dtype = helper("torch_dtype", to_python(name_of(type))).release();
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
    return result_of([&] {
      return PyObject_Vectorcall(torch.empty.ptr(), arguments.data(), count, keywords.ptr());
    });
  };
  // Naming the device is slow too, and needless until the program changes the default one.
  if (!torch.needs_device) {
    array.owner = make(torch.dtype_keyword);
    torch.needs_device = !is_on_cpu(array.owner);
  }
  if (torch.needs_device) array.owner = make(torch.dtype_and_device_keywords);
  const nb::object made = array.owner;
  // One of PyTorch's modes or transforms may have put something else in its place.
  array.data = made.type().is(torch.tensor_class) ? data_of(made) : nullptr;
  if (array.data == nullptr) {
    read_torch(made, "the result", array);
    return true;
  }
  array.shape = shape;
  array.byte_strides = ConstView(nullptr, type, shape).byte_strides();
  array.element = kind_of(dtype);
  array.family = Family::torch;
  return true;
}

bool needs_gradient(nb::handle tensor) {
  static const std::array names{interned("requires_grad"), interned("_current_level")};
  const Torch& torch = *Torch::find();
  if (attribute(tensor, names[0]).is(Py_True) && answers_yes(torch.is_grad_enabled)) return true;
  return nb::cast<int>(nb::getattr(torch.forward_ad, names[1], nb::int_(0))) >= 0 &&
         helper("has_tangent", tensor).is(Py_True);
}

bool is_recording_graph() {
  const Torch& torch = *Torch::find();
  if (answers_yes(torch.is_tracing)) return true;
  // Most modes only look on, as a profiler does.
  return (answers_yes(torch.has_dispatch_mode) || answers_yes(torch.has_function_mode)) &&
         helper("has_proxy_mode").is(Py_True);
}

}  // namespace tilemul::python
