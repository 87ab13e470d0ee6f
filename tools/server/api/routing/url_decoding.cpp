#include "tools/server/api/routing/url_decoding.hpp"

#include <algorithm>

#include <absl/strings/str_split.h>

#include "events/support/json/names.hpp"
#include "events/support/request_error.hpp"
#include "events/support/text.hpp"
#include "events/support/url.hpp"

namespace waybill::api {

std::string decode_segment(std::string_view encoded) {
  std::string text = percent_decode(encoded);
  if (to_valid_utf8(text) != text)
    throw make_invalid_request("the URL must be UTF-8, and \"" + make_excerpt(encoded) + "\" is not");
  return text;
}

Parameters decode_query(std::string_view query) {
  Parameters parameters;
  std::string with_spaces(query);
  std::ranges::replace(with_spaces, '+', ' ');
  for (const absl::string_view field : absl::StrSplit(with_spaces, '&', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> pair = absl::StrSplit(field, absl::MaxSplits('=', 1));
    parameters.emplace_back(decode_segment(pair.first), decode_segment(pair.second));
  }
  return parameters;
}

}  // namespace waybill::api
