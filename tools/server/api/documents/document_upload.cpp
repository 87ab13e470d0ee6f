// POST /v1/partners/{name}/documents: stores the request body as a document, chunk by chunk.
#include "tools/server/api/documents/body_upload.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/trace_headers.hpp"
#include "tools/server/api/task_json/task_json.hpp"
#include "tools/server/api/tasks/stored_tasks.hpp"

namespace waybill::api {
namespace {

/// Converts the query parameters to a submission with no content, so that `read_submission` validates them.
schema::SubmissionT read_upload_task(const Call& call) {
  std::string text;
  JsonWriter out(text);
  out.begin_object()
      .key("partner")
      .string(call.name())
      .key("document")
      .begin_object()
      .key("content")
      .string("");
  out.member_if_set("content_type", call.exchange().get_header("Content-Type"));
  if (const auto id = call.find_parameter("id")) out.key("id").string(*id);
  out.end_object();
  if (const auto key = call.find_parameter("idempotency_key")) out.key("idempotency_key").string(*key);
  if (const auto task = call.find_parameter("task")) {
    const json::Document fields(*task, "task");
    if (!fields.root().has_type(json::Type::object))
      throw make_invalid_field("task", "must be a JSON object");
    for (const json::Value field : fields.root().get_members(limits::attributes_max)) {
      if (field.key() == "headers")
        field.throw_invalid_value("cannot be in a URL, which proxies log; use the header Waybill-Headers");
      out.key(field.key()).raw(field.get_raw_json());
    }
  }
  out.end_object();
  schema::SubmissionT task = read_submission(json::Document(text).root());
  if (const std::string_view headers = call.exchange().get_header("Waybill-Headers"); !headers.empty())
    task.headers = read_delivery_headers(json::Document(headers, "Waybill-Headers").root());
  TraceHeaders(call).copy_to(*task.spec);
  return task;
}

/// The task is submitted last, so an incomplete upload creates none.
void upload_document(const CommandDomains& command_domains, const CallPtr& call) {
  schema::SubmissionT task = read_upload_task(*call);
  check_may_submit(call->caller(), call->domain(), task, command_domains);
  store_partner_document(call, [call, task = std::move(task)](DocumentChunker& content) {
    schema::SubmitT request;
    request.describe = true;
    content.finish(*request.tasks.emplace_back(std::make_unique<schema::SubmissionT>(task)));
    call->send_request(std::move(request), [call](Reply& reply) { respond_with_task(*call, reply); });
  });
}

}  // namespace

void add_document_upload_route(Routes& routes, const CommandDomains& command_domains) {
  routes.push_back({.method = "POST",
                    .path = "/v1/partners/{name}/documents",
                    .right = Right::submit,
                    .scope = Scope::domain,
                    .handle = std::bind_front(upload_document, std::cref(command_domains)),
                    .parameters = {"id", "idempotency_key", "task"},
                    .streams_body = true});
}

}  // namespace waybill::api
