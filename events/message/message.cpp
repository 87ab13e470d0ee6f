#include "events/message/message.hpp"

#include <absl/strings/ascii.h>

#include "events/support/hash.hpp"
#include "events/support/json/document.hpp"
#include "events/support/json/writer.hpp"
#include "events/support/limits.hpp"
#include "events/support/request_error.hpp"

namespace waybill {

std::unique_ptr<schema::FanOutCursorT> make_fan_out_cursor(const Subscriber& last_served) {
  return std::make_unique<schema::FanOutCursorT>(
      schema::FanOutCursorT{.subscriber_type = last_served.type, .subscriber = last_served.name});
}

void remove_served_subscribers(std::vector<Subscriber>& subscribers, const schema::FanOutCursorT* cursor) {
  if (!cursor) return;
  const Subscriber last_served{cursor->subscriber_type, cursor->subscriber};
  std::erase_if(subscribers, [&](const Subscriber& subscriber) { return subscriber <= last_served; });
}

bool is_json_media_type(std::string_view content_type) {
  std::string type(content_type.substr(0, content_type.find(';')));
  absl::StripAsciiWhitespace(&type);
  absl::AsciiStrToLower(&type);
  return type == "application/json" || type.ends_with("+json");
}

bool is_valid_input(const schema::SubmissionT& message) try {
  if (!is_json_media_type(message.spec->document->content_type)) return false;
  // As a member, the content is validated without being indexed.
  const std::string object = std::string(R"({"input":)").append(message.content).append("}");
  const json::Document document(object, "the content");
  document.root().require_object({"input"})["input"].get_raw_json();
  return true;
} catch (const RequestError&) {
  return false;
}

std::string make_message_input(const schema::SubmissionT& message) {
  if (message.is_valid_input || is_valid_input(message)) return {};
  const schema::DocumentT& document = *message.spec->document;
  std::string input;
  JsonWriter json(input);
  json.begin_object().key("document").begin_object().key("id").string(document.id);
  json.key("content_type").string(document.content_type).key("size").number(document.size);
  json.end_object().end_object();
  return input;
}

std::string derive_document_id(std::string_view idempotency_key) {
  return "msg_" + to_hex(sha256(idempotency_key)).substr(0, 32);
}

}  // namespace waybill
