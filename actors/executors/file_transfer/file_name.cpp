#include "actors/executors/file_transfer/file_name.hpp"

#include <charconv>
#include <stdexcept>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

namespace waybill::delivery {
namespace {

/// Whether `character` could leave the directory, end an FTP command, hide the file, be read as an option,
/// or be trimmed by the server.
bool needs_escape(char character, bool is_first, bool is_last) {
  return absl::ascii_iscntrl(character) || character == '/' || character == '\\' ||
         (is_first && std::string_view(".-~ ").contains(character)) || (is_last && character == ' ');
}

std::string escape_character(char character) {
  return fmt::format("%{:02X}", static_cast<unsigned char>(character));
}

/// Whether `text` begins with an escape sequence that `append_value` could write at this position.
bool starts_with_escape(std::string_view text, bool is_first, bool ends_name) {
  unsigned char byte = 0;
  if (text.size() < 3 || text.front() != '%') return false;
  std::from_chars(text.data() + 1, text.data() + 3, byte, 16);
  const auto character = static_cast<char>(byte);
  return text.starts_with(escape_character(character)) &&
         (character == '%' || needs_escape(character, is_first, ends_name && text.size() == 3));
}

/// A percent sign is escaped only where it would be ambiguous, which keeps different values distinct.
void append_value(std::string& name, std::string_view value, bool ends_name) {
  for (; !value.empty(); value.remove_prefix(1)) {
    const bool is_escaped = needs_escape(value.front(), name.empty(), ends_name && value.size() == 1) ||
                            starts_with_escape(value, name.empty(), ends_name);
    name += is_escaped ? escape_character(value.front()) : std::string(1, value.front());
  }
}

std::string extract_digits(std::string text) {
  std::erase_if(text, [](char character) { return !absl::ascii_isdigit(character); });
  return text;
}

std::string get_placeholder_value(std::string_view placeholder, const FileNameParts& parts) {
  if (placeholder == "{document}") return std::string(parts.document);
  if (placeholder == "{task}") return std::string(parts.task);
  if (placeholder == "{partner}") return std::string(parts.partner);
  if (placeholder == "{date}") return extract_digits(format_time(parts.first_attempt_at)).substr(0, 8);
  if (placeholder == "{time}") return extract_digits(format_time(parts.first_attempt_at)).substr(8, 6);
  throw std::invalid_argument(
      "may contain only the placeholders {document}, {task}, {partner}, {date} and {time}");
}

}  // namespace

std::string make_file_name(std::string_view pattern, const FileNameParts& parts) {
  if (pattern.empty()) pattern = "{document}";
  std::string name;
  while (!pattern.empty()) {
    const std::size_t length = pattern.front() == '{' ? pattern.find('}') + 1 : 1;
    if (length == 1) {
      if (needs_escape(pattern.front(), name.empty(), /*is_last=*/false)) {
        throw std::invalid_argument(
            R"(must be a plain name, without / or \, that does not begin with a dot, a hyphen, )"
            "a tilde or a space; put the directory in url");
      }
      name += pattern.front();
    } else {
      append_value(name, get_placeholder_value(pattern.substr(0, length), parts), length == pattern.size());
    }
    pattern.remove_prefix(length);
  }
  return name;
}

}  // namespace waybill::delivery
