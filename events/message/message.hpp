// How a message becomes the task of one subscriber.
#pragma once

#include <compare>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "events/entity/entity.hpp"

namespace waybill {

/// A partner or a service.
struct Subscriber {
  EntityType type = EntityType::partner;
  std::string name;

  auto operator<=>(const Subscriber&) const = default;
};

std::unique_ptr<schema::FanOutCursorT> make_fan_out_cursor(const Subscriber& last_served);
/// Removes those of `subscribers` that are at or before `cursor`, which may be null.
void remove_served_subscribers(std::vector<Subscriber>& subscribers, const schema::FanOutCursorT* cursor);

/// `application/json` or a type that ends with `+json`, with any parameters.
bool is_json_media_type(std::string_view content_type);

/// Parses the message's content if its type is JSON. True if it is one value within the limits of a job's
/// input.
bool is_valid_input(const schema::SubmissionT& message);

/// The input of the jobs that `message` makes: a description of its document, or nothing if the document
/// itself is a valid input.
std::string make_message_input(const schema::SubmissionT& message);

/// A document id that the same `idempotency_key` always yields, and that does not reveal it.
std::string derive_document_id(std::string_view idempotency_key);

}  // namespace waybill
