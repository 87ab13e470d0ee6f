#include "events/as2/mime_headers.hpp"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "events/support/url.hpp"

namespace waybill::as2 {
namespace {

/// Debian's Abseil has its own string_view.
absl::string_view to_absl_view(std::string_view text) { return {text.data(), text.size()}; }

/// Like `pop_until` with a semicolon, but skips quoted strings.
std::string_view pop_parameter(std::string_view& text) {
  std::size_t end = 0;
  for (bool is_quoted = false; end < text.size() && (is_quoted || text[end] != ';'); ++end) {
    if (text[end] == '"') is_quoted = !is_quoted;
    if (is_quoted && text[end] == '\\') ++end;
  }
  const std::string_view parameter = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return parameter;
}

/// RFC 2231: `CHARSET'LANGUAGE'TEXT`. The charset is assumed to be UTF-8.
std::string decode_extended_value(std::string_view value) {
  return percent_decode(value.substr(value.rfind('\'', value.find('\'') + 1) + 1));
}

}  // namespace

MimeHeaders MimeHeaders::parse(std::string_view block) {
  MimeHeaders headers;
  while (!block.empty()) {
    std::string_view line = pop_until(block, '\n');
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!headers.empty() && (line.starts_with(' ') || line.starts_with('\t'))) {
      headers.back().second += line;
    } else if (line.contains(':')) {
      const std::string_view name = trim_whitespace(pop_until(line, ':'));
      headers.emplace_back(name, line);
    }
  }
  return headers;
}

std::string_view MimeHeaders::get(std::string_view name) const {
  for (const auto& [field_name, value] : *this) {
    if (absl::EqualsIgnoreCase(field_name, to_absl_view(name))) return trim_whitespace(value);
  }
  return {};
}

std::string MimeHeaders::get_media_type() const {
  std::string_view value = get("Content-Type");
  return to_lower_case(trim_whitespace(pop_until(value, ';')));
}

std::string MimeHeaders::get_file_name() const {
  const std::string_view disposition = get("Content-Disposition");
  if (const std::string name = get_parameter(disposition, "filename*"); !name.empty())
    return decode_extended_value(name);
  const std::string name = get_parameter(disposition, "filename");
  return name.empty() ? get_parameter(get("Content-Type"), "name") : name;
}

std::string MimeHeaders::format() const {
  std::string lines;
  for (const auto& [name, value] : *this) {
    const std::size_t offset = lines.append(name).append(": ").size();
    lines += value;
    std::ranges::replace_if(lines.begin() + static_cast<std::ptrdiff_t>(offset), lines.end(),
                            absl::ascii_iscntrl, ' ');
    lines += "\r\n";
  }
  return lines;
}

std::string_view trim_whitespace(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace(to_absl_view(text));
  return {trimmed.data(), trimmed.size()};
}

std::string to_lower_case(std::string_view text) { return absl::AsciiStrToLower(to_absl_view(text)); }

std::string_view pop_until(std::string_view& text, char separator) {
  const std::string_view item = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(item.size() + 1, text.size()));
  return item;
}

std::string get_parameter(std::string_view value, std::string_view name) {
  while (!value.empty()) {
    std::string_view parameter = pop_parameter(value);
    const std::string_view parameter_name = trim_whitespace(pop_until(parameter, '='));
    if (absl::EqualsIgnoreCase(to_absl_view(parameter_name), to_absl_view(name)))
      return unquote_string(trim_whitespace(parameter));
  }
  return {};
}

std::string unquote_string(std::string_view text) {
  if (text.size() < 2 || !text.starts_with('"') || !text.ends_with('"')) return std::string(text);
  std::string content;
  for (std::size_t index = 1; index + 1 < text.size(); ++index) {
    if (text[index] == '\\') ++index;
    content += text[index];
  }
  return content;
}

std::string quote_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char character : text) {
    if (character == '"' || character == '\\') quoted += '\\';
    quoted += character;
  }
  return quoted + '"';
}

std::string format_attachment(std::string_view file_name) {
  if (std::ranges::all_of(file_name, absl::ascii_isprint))
    return "attachment; filename=" + quote_string(file_name);
  return "attachment; filename*=UTF-8''" + percent_encode(file_name);
}

}  // namespace waybill::as2
