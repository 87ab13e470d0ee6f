// POST /v1/partners/{name}/inbound: stores the request body as a document from that partner.
#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "events/inbound/inbound_document.hpp"
#include "events/support/credential_masking.hpp"
#include "events/task/evidence.hpp"
#include "tools/server/api/documents/body_upload.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/trace_headers.hpp"
#include "tools/server/api/task_json/task_json.hpp"

namespace waybill::api {
namespace {

constexpr auto reserved_inbound_attributes =
    std::to_array<std::string_view>({"partner", "transport", "file_name"});

std::string check_inbound_text(std::string_view name, std::string_view text) {
  if (!text.empty() && text.size() <= limits::key_bytes_max) return std::string(text);
  throw make_invalid_request(
      fmt::format("{} must have 1 to {} bytes, not {}", name, limits::key_bytes_max, text.size()));
}

std::string read_inbound_key(const Call& call) {
  const std::string_view header = call.exchange().get_header("Idempotency-Key");
  const auto parameter = call.find_parameter("idempotency_key");
  if (parameter && !header.empty() && *parameter != header)
    throw make_invalid_request("idempotency_key and the header Idempotency-Key differ; send one of them");
  if (parameter) return check_inbound_text("idempotency_key", *parameter);
  return header.empty() ? "" : check_inbound_text("the header Idempotency-Key", header);
}

void read_inbound_attributes(const Call& call, InboundDocument& document) {
  const auto text = call.find_parameter("attributes");
  if (!text) return;
  // Attributes select the subscribers.
  if (call.caller().partner_grant)
    throw RequestError(ErrorKind::forbidden, "forbidden",
                       "a token with the role partner cannot set attributes");
  const json::Document object(*text, "attributes");
  for (const auto& attribute :
       read_attributes(object.root(), limits::attributes_max - reserved_inbound_attributes.size())) {
    if (std::ranges::contains(reserved_inbound_attributes, attribute->name))
      throw make_invalid_field("attributes",
                               fmt::format("cannot have {}, which waybill sets", attribute->name));
    document.attributes.emplace(attribute->name, attribute->value);
  }
}

/// Lists the headers that it keeps, because any other may hold a credential.
std::string make_inbound_evidence(const Call& call) {
  std::string head = "\r\n";
  for (const std::string_view name : {"Content-Type", "Content-Length", "Date", "User-Agent"}) {
    if (const std::string_view value = call.exchange().get_header(name); !value.empty())
      head += fmt::format("{}: {}\r\n", name, value);
  }
  const std::string_view target = call.exchange().target();
  return encode_evidence(
      {.url = target.substr(0, target.find('?')), .request_headers = mask_headers(head, {})});
}

InboundDocument read_inbound_document(const Call& call) {
  InboundDocument document{.partner = call.name(),
                           .transport = "http",
                           .idempotency_key = read_inbound_key(call),
                           .content_type = std::string(call.exchange().get_header("Content-Type")),
                           .evidence = make_inbound_evidence(call)};
  if (const auto file_name = call.find_parameter("file_name"))
    document.file_name = check_inbound_text("file_name", *file_name);
  read_inbound_attributes(call, document);
  return document;
}

void respond_with_receipt(const Call& call, const Reply& reply) {
  call.respond_json(reply.created ? 201 : 200, [&](JsonWriter& out) {
    out.begin_object().key("id").id(reply.ids.at(0)).key("document").string(reply.document);
    out.key("sha256").string(reply.task->spec->document->sha256).key("ids").begin_array();
    // The subscribers are not the partner's concern.
    for (std::size_t index = 1; index < reply.ids.size() && !call.caller().partner_grant; ++index)
      out.id(reply.ids[index]);
    out.end_array();
    if (const auto& tracking = reply.task->tracking) {
      out.key("acknowledgement").begin_object();
      out.key("status").string(EnumNameAcknowledgementStatus(reply.task->acknowledgement));
      out.key("error").string_or_null(tracking->error).end_object();
    }
    out.end_object();
  });
}

void receive_document(const CallPtr& call) {
  if (const auto& grant = call->caller().partner_grant; grant && grant->partner != call->name()) {
    throw RequestError(ErrorKind::forbidden, "forbidden",
                       fmt::format("this token can send documents only as partner {}", grant->partner));
  }
  store_partner_document(call, [call, document = read_inbound_document(*call)](DocumentChunker& content) {
    schema::ReceiveT request = make_receive_request(document, content);
    TraceHeaders(*call).copy_to(*request.document->spec);
    call->send_request(std::move(request), [call](Reply& reply) { respond_with_receipt(*call, reply); });
  });
}

}  // namespace

void add_inbound_route(Routes& routes) {
  routes.push_back({.method = "POST",
                    .path = "/v1/partners/{name}/inbound",
                    .right = Right::receive,
                    .scope = Scope::domain,
                    .handle = receive_document,
                    .parameters = {"file_name", "idempotency_key", "attributes"},
                    .streams_body = true});
}

}  // namespace waybill::api
