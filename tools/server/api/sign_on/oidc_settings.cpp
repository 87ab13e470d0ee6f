#include "tools/server/api/sign_on/oidc_settings.hpp"

#include "actors/executors/delivery/address_policy.hpp"
#include "events/support/url.hpp"

namespace waybill::api {

bool is_secure_url(const std::string& url) {
  const ParsedUrl parsed(url);
  const std::optional<std::string> scheme = parsed.get_part(CURLUPART_SCHEME);
  if (scheme != "http") return scheme == "https";
  const std::string host = parsed.get_part(CURLUPART_HOST).value_or("");
  const auto address = delivery::parse_address(host);
  if (!address) return host == "localhost";
  return delivery::Network::parse("127.0.0.0/8").contains(*address) ||
         delivery::Network::parse("::1").contains(*address);
}

}  // namespace waybill::api
