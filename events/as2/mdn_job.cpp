#include "events/as2/mdn_job.hpp"

#include <algorithm>
#include <array>

#include "events/support/buffers.hpp"
#include "events/support/json/document.hpp"
#include "events/support/json/writer.hpp"
#include "events/support/url.hpp"

namespace waybill::as2 {
namespace {

/// About an hour in all.
constexpr schema::RetryT mdn_job_retry{.limit = 12, .wait_ms = 2'000, .factor = 2, .max_wait_ms = 600'000};

bool is_same_origin(const std::string& left_text, const std::string& right_text) {
  const ParsedUrl left(left_text), right(right_text);
  return !left.error() && !right.error() &&
         std::ranges::all_of(
             std::array{CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT}, [&](CURLUPart part) {
               return left.get_part(part, CURLU_DEFAULT_PORT) == right.get_part(part, CURLU_DEFAULT_PORT);
             });
}

std::unique_ptr<schema::AttributeT> make_attribute(std::string_view name, std::string_view value) {
  return std::make_unique<schema::AttributeT>(
      schema::AttributeT{.name = std::string(name), .value = std::string(value)});
}

}  // namespace

schema::SubmissionT make_mdn_job(std::string_view partner, std::string_view url, const MimeEntity& mdn) {
  schema::SubmissionT job;
  job.spec = std::make_unique<schema::TaskSpecT>();
  job.spec->service = mdn_service;
  job.spec->posts_mdn = true;
  job.spec->retry = std::make_unique<schema::RetryT>(mdn_job_retry);
  job.spec->on_abort = schema::OnAbort::retry;
  job.spec->attributes.push_back(make_attribute("partner", partner));
  JsonWriter json(job.input);
  json.begin_object().key("partner").string(partner).key("url").string(url);
  json.key("mdn").string(mdn.format()).end_object();
  return job;
}

std::string convert_to_delivery(schema::AttemptT& attempt) {
  const json::Document document(attempt.input);
  const json::Value input = document.root();
  MimeEntity mdn = MimeEntity::parse(input["mdn"].get_string(limits::value_bytes_max));
  attempt.partner = input["partner"].get_string();
  attempt.document = std::make_unique<schema::DocumentT>();
  attempt.document->size = mdn.body.size();
  attempt.content = std::move(mdn.body);
  for (const auto& [name, value] : mdn.headers) {
    if (name == "Content-Type") {
      attempt.document->content_type = trim_whitespace(value);
    } else {
      attempt.headers.push_back(make_attribute(name, trim_whitespace(value)));
    }
  }
  return std::string(input["url"].get_string(limits::value_bytes_max));
}

std::shared_ptr<const schema::PartnerT> make_mdn_destination(std::string url,
                                                             const schema::PartnerT* partner) {
  auto destination = std::make_shared<schema::PartnerT>();
  destination->url = std::move(url);
  if (!partner) return destination;
  destination->timeout_ms = partner->timeout_ms;
  if (!is_same_origin(partner->url, destination->url)) return destination;
  for (const auto& sealed : partner->credentials) {
    if (sealed->field != "secret") destination->credentials.push_back(clone(sealed));
  }
  return destination;
}

}  // namespace waybill::as2
