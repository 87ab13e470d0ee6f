// Reads and writes MIME header fields.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace waybill::as2 {

struct MimeHeaders : std::vector<std::pair<std::string, std::string>> {
  /// Lines end in CRLF or LF, and may be folded. Skips a line that is not a field.
  static MimeHeaders parse(std::string_view block);

  /// The first value for `name`, in any case. Empty if there is none.
  std::string_view get(std::string_view name) const;
  /// In lower case, without parameters.
  std::string get_media_type() const;
  /// From Content-Disposition, or else from Content-Type. Empty if there is none.
  std::string get_file_name() const;
  /// A line for each field. A control character in a value becomes a space.
  std::string format() const;
};

std::string_view trim_whitespace(std::string_view text);
std::string to_lower_case(std::string_view text);
/// Removes the text up to and including the first `separator`, or else all of it. Returns it without the
/// separator.
std::string_view pop_until(std::string_view& text, char separator);

/// The parameter `name` of a value such as `multipart/signed; boundary="a"`. Empty if there is none.
std::string get_parameter(std::string_view value, std::string_view name);
/// Returns `text` as it is unless it is a quoted string.
std::string unquote_string(std::string_view text);
std::string quote_string(std::string_view text);

/// The value of Content-Disposition for a document.
std::string format_attachment(std::string_view file_name);

}  // namespace waybill::as2
