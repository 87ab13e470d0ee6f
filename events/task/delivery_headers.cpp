#include "events/task/delivery_headers.hpp"

#include <algorithm>

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "events/support/request_error.hpp"

namespace waybill {

std::string encode_headers(const HeaderList& headers) {
  std::string payload;
  for (const auto& header : headers) absl::StrAppend(&payload, header->name, ":", header->value, "\n");
  return payload;
}

HeaderList decode_headers(std::string_view payload) {
  HeaderList headers;
  for (const absl::string_view line :
       absl::StrSplit(absl::string_view(payload.data(), payload.size()), '\n', absl::SkipEmpty())) {
    std::pair<std::string, std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 1));
    headers.push_back(std::make_unique<schema::AttributeT>(
        schema::AttributeT{.name = std::move(parts.first), .value = std::move(parts.second)}));
  }
  return headers;
}

bool is_partner_header(const schema::PartnerT& partner, std::string_view name) {
  const auto is_same_name = [&](const std::string& other) {
    return absl::EqualsIgnoreCase(other, {name.data(), name.size()});
  };
  return std::ranges::any_of(partner.credentials, [&](const auto& credential) {
    return credential->field == "auth" ? is_same_name("Authorization")
                                       : std::ranges::any_of(credential->hint, is_same_name);
  });
}

void check_delivery_headers(const HeaderList& headers, const schema::PartnerT& partner) {
  for (const auto& header : headers) {
    if (!absl::StartsWithIgnoreCase(partner.url, "http"))
      throw make_invalid_field("headers", "is only for a partner with an http or https url");
    if (is_partner_header(partner, header->name)) {
      throw make_invalid_field("headers." + header->name, "is set by the partner's headers or auth; omit it");
    }
  }
}

}  // namespace waybill
