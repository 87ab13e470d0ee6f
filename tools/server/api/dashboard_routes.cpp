// Serves the dashboard's static files. They contain no data, so they need no token.
#include "events/support/hash.hpp"
#include "tools/dashboard/files.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/call.hpp"

namespace waybill::api {
namespace {

/// Forbids inline scripts and styles, other origins, framing, and converting strings to markup.
constexpr const char* content_security_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

void send_dashboard_file(http::Exchange& exchange, const DashboardFile& file, const std::string& etag) {
  const bool is_cached = exchange.get_header("If-None-Match") == etag;
  exchange.respond({.status = is_cached ? 304 : 200,
                    .body = std::string(is_cached ? "" : file.bytes),
                    .content_type = std::string(file.content_type),
                    .headers = {{"Content-Security-Policy", content_security_policy},
                                {"Referrer-Policy", "no-referrer"},
                                {"Cache-Control", "no-cache"},
                                {"ETag", etag}}});
}

}  // namespace

void add_dashboard_routes(Routes& routes) {
  for (const DashboardFile& file : dashboard_files()) {
    const auto send = [&file, etag = '"' + format_id(fast_hash(file.bytes)) + '"'](const CallPtr& call) {
      send_dashboard_file(call->exchange(), file, etag);
    };
    routes.push_back({"GET", std::string(file.path), Right::none, Scope::none, send});
  }
}

}  // namespace waybill::api
