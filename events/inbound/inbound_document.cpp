#include "events/inbound/inbound_document.hpp"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "events/message/message.hpp"
#include "events/support/limits.hpp"
#include "events/support/random.hpp"
#include "events/support/text.hpp"

namespace waybill {
namespace {

/// A partner's name has no slash, so different arguments give different texts. The id does not reveal the
/// key.
std::string derive_inbound_id(const InboundDocument& document, std::string_view content_hash) {
  const std::string key =
      document.idempotency_key.empty() ? generate_random_bytes(16) : document.idempotency_key;
  const std::string text = fmt::format("{}/{}/{}/{}", document.partner, document.transport,
                                       document.is_identified_by_content ? content_hash : "", key);
  return "in_" + to_hex(sha256(text)).substr(0, 32);
}

/// The type becomes a header of downloads and deliveries.
bool is_usable_content_type(std::string_view type) {
  return !type.empty() && type.size() <= limits::key_bytes_max &&
         std::ranges::all_of(type, absl::ascii_isprint);
}

}  // namespace

schema::ReceiveT make_receive_request(InboundDocument document, DocumentChunker& content) {
  schema::ReceiveT request;
  request.evidence = std::move(document.evidence);
  request.output = std::move(document.output);
  request.document = std::make_unique<schema::SubmissionT>();
  schema::TaskSpecT& spec = *(request.document->spec = std::make_unique<schema::TaskSpecT>());
  spec.is_inbound = true;
  spec.partner = document.partner;
  spec.document = std::make_unique<schema::DocumentT>();
  spec.document->content_type =
      is_usable_content_type(document.content_type) ? document.content_type : "application/octet-stream";

  document.attributes["partner"] = document.partner;
  document.attributes["transport"] = document.transport;
  if (!document.file_name.empty())
    document.attributes["file_name"] = to_valid_utf8(document.file_name, limits::key_bytes_max);
  for (const auto& [name, value] : document.attributes)
    spec.attributes.push_back(
        std::make_unique<schema::AttributeT>(schema::AttributeT{.name = name, .value = value}));

  content.finish(*request.document);
  spec.document->id = derive_inbound_id(document, spec.document->sha256);
  return request;
}

schema::SubmissionT make_received_message(FrameSource& frames, const Task& inbound) {
  const std::unique_ptr<schema::TaskSpecT> received(inbound.spec().UnPack());
  schema::SubmissionT message;
  schema::TaskSpecT& spec = *(message.spec = std::make_unique<schema::TaskSpecT>());
  spec.message_type = document_received_type;
  spec.idempotency_key = received->document->id;
  spec.document = std::move(received->document);
  spec.attributes = std::move(received->attributes);
  spec.traceparent = received->traceparent;
  spec.tracestate = received->tracestate;
  // The bytes are stored already. They only decide whether a job has them as its input.
  if (is_json_media_type(spec.document->content_type) && spec.document->size <= limits::value_bytes_max)
    message.content = read_payload(frames, get_task_shard(inbound.state.id), inbound.creation().content_at());
  return message;
}

}  // namespace waybill
