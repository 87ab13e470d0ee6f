// POST /as2: takes partners' AS2 messages and asynchronous MDNs.
#include <fmt/format.h>

#include "events/support/json/names.hpp"
#include "tools/server/api/as2/as2_request.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/engine/engine_settings.hpp"

namespace waybill::api {
namespace {

/// Those that the receiver reads, or keeps as evidence.
constexpr std::string_view as2_request_headers[] = {"AS2-Version",
                                                    "AS2-From",
                                                    "AS2-To",
                                                    "Message-ID",
                                                    "Date",
                                                    "Subject",
                                                    "User-Agent",
                                                    "Content-Type",
                                                    "Content-Disposition",
                                                    "Content-Transfer-Encoding",
                                                    "Disposition-Notification-To",
                                                    "Disposition-Notification-Options",
                                                    "Receipt-Delivery-Option"};

std::string read_as2_id_header(const as2::MimeHeaders& headers, std::string_view name) {
  // In an MDN, pyas2lib quotes an id that is quoted already.
  std::string id = as2::unquote_string(as2::unquote_string(headers.get(name)));
  if (as2::is_valid_id(id)) return id;
  throw make_invalid_request(
      fmt::format("the header {} must have 1 to 128 printable ASCII characters", name));
}

void receive_as2_request(const std::shared_ptr<As2Context>& context, const CallPtr& call) {
  if (const auto domain = call->find_parameter("domain"))
    check_domain_name(*domain, "the query parameter domain");
  as2::MimeHeaders headers;
  for (const std::string_view name : as2_request_headers) {
    if (const std::string_view value = call->exchange().get_header(name); !value.empty())
      headers.emplace_back(name, value);
  }
  const std::string partner_id = read_as2_id_header(headers, "AS2-From");
  As2PartnerDirectory::find_partners(
      call, read_as2_id_header(headers, "AS2-To"), partner_id,
      [context, call, headers](std::vector<Entity> partners) {
        std::make_shared<As2Request>(context, call, headers, std::move(partners))->start();
      });
}

}  // namespace

void add_as2_route(Routes& routes, ShardCalls& calls, const EngineSettings& settings, ThreadPool& threads) {
  const std::shared_ptr<As2Context> context(
      new As2Context{settings, threads, {calls, settings.node.keyring}});
  routes.push_back({.method = "POST",
                    .path = "/as2",
                    .right = Right::none,
                    .scope = Scope::none,
                    .handle = std::bind_front(receive_as2_request, context),
                    .streams_body = true,
                    .needs_accounts = true});
}

}  // namespace waybill::api
