#include "events/support/credential_masking.hpp"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

namespace waybill {
namespace {

/// A query value of this length may be a token, whatever its name.
constexpr std::size_t token_bytes_min = 16;

constexpr auto credential_name_parts =
    std::to_array<std::string_view>({"cookie", "token", "secret", "passw", "authorization", "authentication",
                                     "credential", "session", "apikey", "api-key", "api_key", "jwt"});
/// Only in a query. In a header's name these are mostly harmless, as in Idempotency-Key or WWW-Authenticate.
constexpr auto credential_parameter_parts =
    std::to_array<std::string_view>({"key", "sig", "auth", "pass", "pwd", "code", "hmac"});

bool contains_any(std::string_view text, std::span<const std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.contains(part); });
}

void append_masked_parameter(std::string& url, std::string_view parameter,
                             std::vector<std::string>* credentials) {
  // 0 if there is no name.
  const std::size_t value_offset = parameter.find('=') + 1;
  const std::string_view value = parameter.substr(value_offset);
  const std::string name = absl::AsciiStrToLower({parameter.data(), value_offset});
  const bool has_credential_name =
      contains_any(name, credential_name_parts) || contains_any(name, credential_parameter_parts);
  // A token in Base64 may end in `=`, and then parses as a name.
  const bool is_bare_token =
      parameter.size() >= token_bytes_min && value.find_first_not_of('=') == value.npos;
  if (!has_credential_name && !is_bare_token && value.size() < token_bytes_min) {
    url += parameter;
    return;
  }
  url.append(parameter.substr(0, is_bare_token ? 0 : value_offset)).append(hidden_marker);
  // A value that is merely long may be an id that the partner's reply also has for another reason.
  if (credentials) credentials->emplace_back(has_credential_name && !is_bare_token ? value : parameter);
}

}  // namespace

std::string mask_url(std::string_view url, std::vector<std::string>* credentials) {
  std::size_t end = std::min(url.find_first_of("?#"), url.size());
  std::string masked(url.substr(0, end));
  if (const std::size_t slashes = masked.find("//"); slashes != masked.npos) {
    const std::size_t authority = slashes + 2;
    const std::size_t at_sign = masked.rfind('@', masked.find('/', authority));
    if (at_sign != masked.npos && at_sign > authority)
      masked.replace(authority, at_sign - authority, hidden_marker);
  }
  while (end < url.size()) {
    masked += url[end];
    const std::size_t start = end + 1;
    end = std::min(url.find_first_of("&#", start), url.size());
    append_masked_parameter(masked, url.substr(start, end - start), credentials);
  }
  return masked;
}

std::string mask_url_path(std::string_view url) {
  const std::size_t path_end = std::min(url.find_first_of("?#"), url.size());
  // The slashes after the scheme are adjacent.
  std::size_t end = std::min(url.find('/', url.find("//") + 2), path_end);
  std::string masked(url.substr(0, end));
  while (end < path_end) {
    const std::size_t start = end + 1;
    end = std::min(url.find('/', start), path_end);
    masked.append("/").append(end - start >= token_bytes_min ? hidden_marker
                                                             : url.substr(start, end - start));
  }
  return masked.append(url.substr(path_end));
}

std::string mask_headers(std::string_view head, std::span<const std::string> hidden_names) {
  std::string lines;
  lines.reserve(std::min(head.size(), masked_headers_bytes_max));
  head.remove_prefix(std::min(head.find('\n'), head.size()));
  std::string lower_name;
  for (const absl::string_view line : absl::StrSplit(absl::string_view(head.data(), head.size()), '\n')) {
    const std::size_t colon = line.find(':');
    // A folded line may continue a hidden value.
    if (colon == line.npos || absl::ascii_isspace(line[0])) continue;
    const absl::string_view name = absl::StripTrailingAsciiWhitespace(line.substr(0, colon));
    absl::string_view value = absl::StripAsciiWhitespace(line.substr(colon + 1));
    lower_name.assign(name.data(), name.size());
    absl::AsciiStrToLower(&lower_name);
    std::string masked_location;
    if (contains_any(lower_name, credential_name_parts) ||
        std::ranges::any_of(
            hidden_names, [&](const std::string& hidden) { return absl::EqualsIgnoreCase(name, hidden); })) {
      value = hidden_marker;
    } else if (lower_name.ends_with("location")) {
      value = masked_location = mask_url({value.data(), value.size()});
    }
    if (lines.size() + name.size() + value.size() + 2 > masked_headers_bytes_max) {
      absl::StrAppend(&lines, "[omitted]:", head.data() + head.size() - line.data(), " bytes\n");
      break;
    }
    absl::StrAppend(&lines, name, ":", value, "\n");
  }
  return lines;
}

}  // namespace waybill
