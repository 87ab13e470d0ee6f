#include "events/support/json/writer.hpp"
#include "tools/server/http/exchange.hpp"
#include "tools/server/http/response_head.hpp"
#include "tools/server/http/status.hpp"

namespace waybill::http {

Response make_problem_response(const RequestError& error) {
  const int status = get_status(error.kind);
  Response response{.status = status, .content_type = "application/problem+json"};
  JsonWriter out(response.body);
  out.begin_object().key("type").string("about:blank").key("title").string(get_reason_phrase(status));
  out.key("status").number(status).key("code").string(error.code).member_if_set("field", error.field);
  out.key("detail").string(error.what()).end_object();
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status == 429 || status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

}  // namespace waybill::http
