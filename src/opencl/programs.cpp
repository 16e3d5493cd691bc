// Building and caching programs.
//
// A driver is given one text, since it cannot open the files that are embedded here.
#include "opencl/programs.hpp"

#include <algorithm>

namespace tilemul::opencl {
namespace {

const EmbeddedFile* file_included_by(std::string_view line) {
  const auto take = [&](std::string_view word) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    const bool is_next = line.starts_with(word);
    if (is_next) line.remove_prefix(word.size());
    return is_next;
  };
  if (!take("#") || !take("include") || !(take("\"") || take("<"))) return nullptr;
  const std::span files = embedded_files();
  const auto found =
      std::ranges::find(files, line.substr(0, line.find_first_of("\">")), &EmbeddedFile::name);
  return found == files.end() ? nullptr : &*found;
}

/// The line markers let the compiler's log name the right places.
void expand(std::string& whole, std::string_view name, std::string_view source) {
  std::string quoted(name);
  std::ranges::replace_if(quoted, [](char letter) { return letter == '"' || letter == '\\'; }, '/');
  const auto mark = [&](int number) { whole += text("#line ", number, " \"", quoted, "\"\n"); };
  mark(1);
  for (int number = 1; !source.empty(); ++number) {
    const std::string_view line = source.substr(0, source.find('\n'));
    source.remove_prefix(std::min(line.size() + 1, source.size()));
    if (const EmbeddedFile* const file = file_included_by(line)) {
      expand(whole, file->name, file->text);
      mark(number + 1);
    } else {
      whole.append(line).push_back('\n');
    }
  }
}

}  // namespace

cl::Program Programs::get(const ProgramText& program, std::string_view name) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = built_.find(program); found != built_.end()) return found->second;
  std::string whole;
  expand(whole, name, program.source);
  const cl::Program made(context_, whole);
  if (const cl_int status =
          clBuildProgram(made(), 1, &device_(), program.options.c_str(), nullptr, nullptr);
      status != CL_SUCCESS) {
    fail(name, " does not compile for ", device_.getInfo<CL_DEVICE_NAME>(), " (status ", status,
         ", options ", program.options, "); the compiler says:\n",
         made.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_));
  }
  return built_.emplace(program, made).first->second;
}

}  // namespace tilemul::opencl
