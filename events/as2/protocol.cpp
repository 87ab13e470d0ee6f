#include "events/as2/protocol.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include <absl/strings/ascii.h>
#include <fmt/chrono.h>

#include "events/support/id_text.hpp"

namespace waybill::as2 {
namespace {

constexpr std::string_view message_id_prefix = "waybill-";

std::string quote_id(std::string_view id) {
  return id.find_first_of(" \"\\") == std::string_view::npos ? std::string(id) : quote_string(id);
}

}  // namespace

bool is_valid_id(std::string_view id) {
  return !id.empty() && id.size() <= id_bytes_max && std::ranges::all_of(id, absl::ascii_isprint);
}

bool is_protocol_header(std::string_view name) {
  constexpr auto prefixes = std::to_array<std::string_view>(
      {"as2-", "content-disposition", "content-transfer-encoding", "disposition-notification-", "message-id",
       "mime-version", "receipt-delivery-option"});
  const std::string lower_name = to_lower_case(name);
  return lower_name == "date" || std::ranges::any_of(prefixes, [&](std::string_view prefix) {
           return lower_name.starts_with(prefix);
         });
}

std::string make_message_id(TaskId task, std::string_view local_id) {
  std::string host(local_id);
  std::ranges::replace_if(host, [](char character) { return !absl::ascii_isalnum(character); }, '-');
  return fmt::format("<{}{}@{}>", message_id_prefix, format_id(task), host);
}

std::optional<TaskId> parse_message_id(std::string_view message_id) {
  std::string_view text = get_bare_message_id(message_id);
  if (!text.starts_with(message_id_prefix)) return std::nullopt;
  return parse_id(pop_until(text, '@').substr(message_id_prefix.size()));
}

std::string_view get_bare_message_id(std::string_view message_id) {
  std::string_view text = trim_whitespace(message_id);
  if (text.starts_with('<')) text.remove_prefix(1);
  if (text.ends_with('>')) text.remove_suffix(1);
  return text;
}

MimeHeaders make_routing_headers(std::string_view from_id, std::string_view to_id, std::string message_id,
                                 Timestamp now) {
  const std::tm time = fmt::gmtime(static_cast<std::time_t>(now / 1000));
  // Version 1.1 adds compression.
  return {{{"AS2-Version", "1.1"},
           {"AS2-From", quote_id(from_id)},
           {"AS2-To", quote_id(to_id)},
           {"Message-ID", std::move(message_id)},
           {"Date", fmt::format("{:%a, %d %b %Y %T} GMT", time)},
           {"MIME-Version", "1.0"}}};
}

MimeHeaders make_mdn_request_headers(const schema::As2T& settings) {
  MimeHeaders headers;
  if (settings.mdn == schema::MdnMode::none) return headers;
  // The receiver ignores this header's value.
  headers.emplace_back("Disposition-Notification-To", quote_id(settings.local_id));
  if (settings.signed_mdn) {
    headers.emplace_back(
        "Disposition-Notification-Options",
        fmt::format("signed-receipt-protocol=optional, pkcs7-signature; signed-receipt-micalg=optional, {}",
                    get_digest_name(settings.digest)));
  }
  if (settings.mdn == schema::MdnMode::async)
    headers.emplace_back("Receipt-Delivery-Option", settings.mdn_url);
  return headers;
}

MdnRequest MdnRequest::parse(const MimeHeaders& headers) {
  MdnRequest request;
  const std::string_view options = headers.get("Disposition-Notification-Options");
  request.is_requested = !headers.get("Disposition-Notification-To").empty();
  request.is_signed =
      to_lower_case(get_parameter(options, "signed-receipt-protocol")).contains("pkcs7-signature");
  if (request.is_requested) request.url = headers.get("Receipt-Delivery-Option");
  const std::string algorithms = get_parameter(options, "signed-receipt-micalg");
  for (std::string_view unread = algorithms; !unread.empty() && !request.digest;) {
    const std::string_view name = trim_whitespace(pop_until(unread, ','));
    request.digest = parse_digest_name(name);
    if (request.digest) request.digest_name = name;
  }
  return request;
}

}  // namespace waybill::as2
