// The API's settings.
#pragma once

#include <optional>

#include "tools/server/api/sign_on/oidc_settings.hpp"
#include "tools/server/http/settings.hpp"

namespace waybill::api {

/// The logger whose messages are JSON objects, one for each request.
inline constexpr const char* request_logger_name = "request";

struct Settings {
  http::Settings http;
  /// Less than `http.connections_max`, so that idle workers cannot use the connections that submitters need.
  std::size_t waiting_claims_max = 5'000;
  std::optional<OidcSettings> oidc;
};

}  // namespace waybill::api
