// Fuzzes the command line's grammar for a tensor, over the files of the current folder.
#include "io/operand.hpp"

#include "fuzz.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tilemul;
  const std::string_view argument = fuzz::file_of(data, size).text();
  // It must not leave the folder, and no command line can hold a zero.
  if (argument.find_first_of(std::string_view("/\0", 2)) != std::string_view::npos) return -1;
  // Nor may it read the parent folder.
  if (argument.find("..") != std::string_view::npos) return -1;
  fuzz::accepting_refusal([&] { fuzz::use(io::read_operand(argument).view); });
  fuzz::accepting_refusal([&] { io::Parameters().read(argument); });
  fuzz::accepting_refusal([&] { io::split_list(argument); });
  fuzz::accepting_refusal([&] { io::format_of_output(io::split_output(argument)); });
  for (const bool names_tensor : {false, true}) {
    fuzz::accepting_refusal(
        [&] { io::parse_qualifiers(io::split_output(argument).rest, names_tensor); });
  }
  return 0;
}
