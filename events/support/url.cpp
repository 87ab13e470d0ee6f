#include "events/support/url.hpp"

#include <algorithm>
#include <clocale>

#include <absl/strings/ascii.h>
#include <curl/curl.h>
#include <fmt/format.h>

namespace waybill {
namespace {

using CurlText = std::unique_ptr<char, void (*)(void*)>;

}  // namespace

ParsedUrl::ParsedUrl(const std::string& text) : url_(curl_url(), curl_url_cleanup) {
  if (const CURLUcode code = curl_url_set(url_.get(), CURLUPART_URL, text.c_str(), 0))
    error_ = curl_url_strerror(code);
}

std::optional<std::string> ParsedUrl::get_part(CURLUPart get_part, unsigned flags) const {
  char* text = nullptr;
  if (curl_url_get(url_.get(), get_part, &text, flags) != CURLUE_OK) return std::nullopt;
  return CurlText(text, curl_free).get();
}

bool ParsedUrl::convert_host_to_ascii() {
  if (std::ranges::all_of(get_part(CURLUPART_HOST).value_or(""), absl::ascii_isascii)) return true;
  // libcurl decodes the host in the calling thread's locale.
  static const locale_t utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous_locale = uselocale(utf8_locale);
  const std::optional<std::string> host = get_part(CURLUPART_HOST, CURLU_PUNYCODE);
  uselocale(previous_locale);
  return host && curl_url_set(url_.get(), CURLUPART_HOST, host->c_str(), 0) == CURLUE_OK;
}

std::string percent_encode_non_ascii(std::string_view text) {
  std::string encoded;
  for (const unsigned char byte : text)
    encoded += absl::ascii_isascii(byte) ? std::string(1, byte) : fmt::format("%{:02x}", byte);
  return encoded;
}

// To libcurl a length of 0 means "up to the NUL", so neither of these gives it empty text.
std::string percent_encode(std::string_view text) {
  if (text.empty()) return {};
  return CurlText(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free).get();
}

std::string percent_decode(std::string_view encoded) {
  if (encoded.empty()) return {};
  int size = 0;
  const CurlText decoded(curl_easy_unescape(nullptr, encoded.data(), static_cast<int>(encoded.size()), &size),
                         curl_free);
  return std::string(decoded.get(), size);
}

}  // namespace waybill
