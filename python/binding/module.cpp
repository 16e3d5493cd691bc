// The extension module `tilemul._tilemul`. Only the package's own Python calls it.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "array.hpp"
#include "tilemul/tilemul.h"

namespace tilemul::python {
namespace {

nb::dict describe_machine() {
  const Info found = info();
  nb::dict result;
  result["version"] = found.version;
  result["cpu"] = found.cpu;
  result["isa"] = found.isa;
  result["isa_reason"] = found.isa_reason;
  result["kernels"] = found.kernels;
  result["threads"] = found.threads;
  result["threads_reason"] = found.threads_reason;
  result["l1_bytes"] = found.l1_bytes;
  result["l2_bytes"] = found.l2_bytes;
  result["l3_bytes"] = found.l3_bytes;
  result["tuning"] = found.tuning;
  result["determinism"] = to_python(name_of(found.determinism));
  return result;
}

nb::dict describe_devices(const char* kind) {
  nb::dict result;
  for (const DeviceInfo& gpu : devices(parse_device(kind).kind))
    result[to_string(gpu.device).c_str()] = gpu.description;
  return result;
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    std::string message = error.what();
    if (message.starts_with("c ")) message.replace(0, 1, "out");
    // A file's name need not be UTF-8.
    const nb::object text =
        nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "backslashreplace"));
    PyErr_SetObject(PyExc_ValueError, text.ptr());
  }
}

}  // namespace
}  // namespace tilemul::python

NB_MODULE(_tilemul, module) {  // NOLINT(performance-unnecessary-value-param): nanobind's signature
  using namespace tilemul::python;
  import_numpy();
  // The loader allocates what throwing needs on its first use, and ends the process if it cannot.
  [[maybe_unused]] const volatile int claimed = std::uncaught_exceptions();
  // A daemon thread or another library's cache may still hold a packed operand at exit.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = tilemul_version();
  module.def("info", &describe_machine);
  module.def("devices", &describe_devices);
  define_packed(module);
  define_conversions(module);
  define_products(module);
  define_threads(module);
  define_verification(module);
}
