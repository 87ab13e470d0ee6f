// URLs, as libcurl reads and writes them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <curl/urlapi.h>

namespace waybill {

class ParsedUrl {
 public:
  explicit ParsedUrl(const std::string& text);

  /// Null if the text is a URL. Otherwise why not, and it has no parts.
  const char* error() const { return error_; }
  std::optional<std::string> get_part(CURLUPart get_part, unsigned flags = 0) const;
  /// Replaces a UTF-8 host by its IDNA form (`xn--…`). Returns false if the host has none.
  [[nodiscard]] bool convert_host_to_ascii();

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> url_;
  const char* error_ = nullptr;
};

/// For a path segment, or a name or value of a query or form.
std::string percent_encode(std::string_view text);
/// For text that is already URL syntax: encodes only the bytes above 0x7f, so `%2F` and `&` are unchanged.
std::string percent_encode_non_ascii(std::string_view text);
/// The bytes need not be text.
std::string percent_decode(std::string_view encoded);

}  // namespace waybill
