// Recognising the formats that tilemul does not take, and saying how to convert them.
#include "io/foreign_formats.hpp"

#include <algorithm>
#include <array>

#include "io/operand_spec.hpp"
#include "io/zip.hpp"

namespace tilemul::io {
namespace {

constexpr std::string_view table_script =
    "import numpy as np; np.save(target, np.loadtxt(source, delimiter={0}, skiprows=0, ndmin=2, "
    "encoding='utf-8-sig'))";
constexpr std::string_view table_advice =
    "set skiprows if it has a header, and usecols if it has an index column";
constexpr std::string_view export_advice = "export the tensor as .npy or safetensors";

constexpr ForeignFormat csv{.description = "CSV text",
                            .endings = ".csv .tsv",
                            .script = table_script,
                            .advice = table_advice};

/// Nested dictionaries and lists give dotted names.
constexpr std::string_view pytorch_script =
    "import torch, safetensors.torch as st; d = torch.load(source, 'cpu', weights_only={1}); "
    "items = lambda v: v.state_dict().items() if isinstance(v, torch.nn.Module) else v.items() if "
    "isinstance(v, dict) else enumerate(v) if isinstance(v, (list, tuple)) else (); "
    "flat = lambda v, n: [(n[1:] or 'w', v.detach().contiguous().clone())] if torch.is_tensor(v) "
    "else [p for k, x in items(v) for p in flat(x, n + '.' + str(k))]; "
    "st.save_file(dict(flat(d, '')), target)";
constexpr std::string_view trust_advice =
    "loading a pickle runs its code, so it must be one that you trust";

constexpr ForeignFormat pytorch_pickle{
    .description = "a PyTorch pickle",
    .endings = ".pt .pth .ckpt",
    .script = pytorch_script,
    .target_ending = ".safetensors",
    .advice = "a whole module needs weights_only=False, which runs the file's code",
    .holds_many = true};

/// From before they were zip archives. Current PyTorch loads it only by running it.
constexpr ForeignFormat old_pytorch_pickle{.description = "a PyTorch pickle",
                                           .endings = "",
                                           .script = pytorch_script,
                                           .target_ending = ".safetensors",
                                           .advice = trust_advice,
                                           .holds_many = true};

constexpr ForeignFormat python_pickle{
    .description = "a Python pickle",
    .endings = ".pkl .pickle",
    .script =
        "import numpy as np; d = np.load(source, allow_pickle=True); np.savez(target, **(d "
        "if isinstance(d, dict) else dict(w=d)))",
    .target_ending = ".npz",
    .advice = trust_advice};

constexpr ForeignFormat tar_archive{.description = "a tar archive",
                                    .endings = ".tar",
                                    .advice = "unpack it first",
                                    .holds_many = true};

constexpr std::array other_formats{
    ForeignFormat{.description = "JSON text",
                  .endings = ".json",
                  .script = "import json, numpy as np; np.save(target, "
                            "np.array(json.load(open(source, 'rb')), float))"},
    ForeignFormat{.description = "a Matrix Market file",
                  .endings = ".mtx",
                  .magic = "%%MatrixMarket",
                  .script =
                      "import numpy as np, scipy.io, scipy.sparse; np.save(target, "
                      "scipy.sparse.coo_array(scipy.io.mmread(source), dtype=float).toarray())"},
    ForeignFormat{.description = "a Git LFS pointer",
                  .endings = "",
                  .magic = "version https://git-lfs",
                  .advice = "fetch the file itself with 'git lfs pull'"},
    ForeignFormat{.description = "a GGUF model",
                  .endings = ".gguf",
                  .magic = "GGUF",
                  .advice = export_advice,
                  .holds_many = true},
    ForeignFormat{.description = "an HDF5 file",
                  .endings = ".h5 .hdf5",
                  .magic = "\x89HDF\r\n",
                  .advice = export_advice,
                  .holds_many = true},
    ForeignFormat{.description = "a MATLAB file",
                  .endings = ".mat",
                  .magic = "MATLAB ",
                  .advice = export_advice,
                  .holds_many = true},
    ForeignFormat{.description = "an ONNX model", .endings = ".onnx", .advice = export_advice},
    ForeignFormat{.description = "a table",
                  .endings = ".xlsx .xls .ods .parquet .feather .arrow",
                  .advice = export_advice},
    ForeignFormat{.description = "a picture",
                  .endings = ".png .jpg .jpeg .pdf .tif .tiff",
                  .advice = export_advice},
    ForeignFormat{.description = "a compressed file",
                  .endings = ".gz .bz2 .xz .zst .zip .7z .tgz",
                  .magic = "\x1f\x8b\x08",
                  .advice = "unpack it first, or pipe it to the name -"}};

std::string quoted_for_shell(const std::filesystem::path& path) {
  return fmt::format("'{}'", fmt::join(split(path.native(), "'"), "'\\''"));
}

std::string command_line(std::string_view script, const std::filesystem::path& source,
                         const std::filesystem::path& target) {
  return fmt::format("python -c \"import sys; source, target = sys.argv[1:]; {}\" {} {}", script,
                     quoted_for_shell(source), quoted_for_shell(target));
}

/// A name beside `path` that no file has, so that following the advice loses nothing.
std::filesystem::path unused_name(std::filesystem::path path, std::string_view ending) {
  path.replace_extension();
  std::error_code ignored;
  while (std::filesystem::exists(path.native() + std::string(ending), ignored)) path += "-new";
  return path += ending;
}

/// As Python spells it. None stands for any white space.
std::string_view delimiter_of(const InputFile& file) {
  for (const std::string_view line : split(file.text().substr(0, 4096), "\n")) {
    if (line.starts_with('#')) continue;
    if (line.find(';') != std::string_view::npos) return "';'";
    if (line.find(',') != std::string_view::npos) return "','";
  }
  return "None";
}

bool is_pytorch_archive(const InputFile& file) {
  // Its first member, whose name follows a header of 30 bytes, is the pickle.
  constexpr std::size_t name_offset = 30;
  return is_zip(file) && file.bytes.size() > name_offset &&
         file.text().substr(name_offset, file.number_at(26, 2)).ends_with("/data.pkl");
}

}  // namespace

const ForeignFormat plain_text{
    .description = "text", .endings = ".txt", .script = table_script, .advice = table_advice};

bool is_text(const InputFile& file) {
  return std::ranges::none_of(file.text().substr(0, 4096), [](unsigned char letter) {
    return letter < ' ' && letter != '\t' && letter != '\n' && letter != '\r';
  });
}

const ForeignFormat* foreign_by_contents(const InputFile& file) {
  const std::string_view text = file.text();
  if (is_pytorch_archive(file)) return &pytorch_pickle;
  // A pickle starts with its protocol, and PyTorch's goes on with a number of its own.
  if (text.size() > 2 && text[0] == '\x80' && text[1] >= 2 && text[1] <= 5) {
    if (text.substr(0, 32).find("\x8a\x0a\x6c\xfc\x9c\x46") != std::string_view::npos)
      return &old_pytorch_pickle;
    if (text.ends_with('.')) return &python_pickle;
  }
  if (text.size() > 512 && text.substr(257).starts_with("ustar")) return &tar_archive;
  for (const ForeignFormat& format : other_formats) {
    if (!format.magic.empty() && file.text().starts_with(format.magic)) return &format;
  }
  return nullptr;
}

const ForeignFormat* foreign_by_name(const std::filesystem::path& path) {
  const auto is_named_as = [&](const ForeignFormat& format) {
    return std::ranges::any_of(split(format.endings, " "), [&](std::string_view ending) {
      return has_ending(path.native(), ending);
    });
  };
  for (const ForeignFormat* format :
       {&csv, &plain_text, &pytorch_pickle, &python_pickle, &tar_archive}) {
    if (is_named_as(*format)) return format;
  }
  const auto* const found = std::ranges::find_if(other_formats, is_named_as);
  return found == other_formats.end() ? nullptr : found;
}

void refuse_to_read(const ForeignFormat& format, const InputFile& file,
                    const std::filesystem::path& path) {
  const std::string start =
      fmt::format("it is {}, which tilemul does not read", format.description);
  if (format.script.empty()) refuse("{}; {}", start, format.advice);
  std::error_code ignored;
  const bool is_piped =
      path == "-" || !is_regular_file(path, ignored) || path.parent_path() == "/dev";
  const char* const weights_only = &format == &old_pytorch_pickle ? "False" : "True";
  refuse("{}; convert it with this line{}\n  {}", start,
         format.advice.empty() ? "" : fmt::format(" ({})", format.advice),
         command_line(fmt::format(fmt::runtime(format.script), delimiter_of(file), weights_only),
                      is_piped ? "FILE" : path,
                      unused_name(is_piped ? "converted" : path, format.target_ending)));
}

void refuse_to_write(const ForeignFormat& format, const std::filesystem::path& path) {
  const std::string start = fmt::format(
      "its name says that it is {}, which tilemul does not write; use .npy, .npz, .safetensors or "
      ".bin",
      format.description);
  if (format.script != table_script) refuse("{}", start);
  const std::string script =
      fmt::format("import numpy as np; np.savetxt(target, np.load(source), delimiter='{}')",
                  has_ending(path.native(), ".csv") ? "," : "\\t");
  refuse("{}. This line converts a .npy file\n  {}", start,
         command_line(script, unused_name(path, ".npy"), path));
}

}  // namespace tilemul::io
