#include "actors/executors/http/as2_post.hpp"

#include "events/as2/error.hpp"
#include "events/as2/mdn_reader.hpp"
#include "events/as2/protocol.hpp"
#include "events/support/id_text.hpp"

namespace waybill::delivery {
namespace {

std::string_view get_content_type(const schema::DocumentT& document) {
  return document.content_type.empty() ? std::string_view("application/octet-stream") : document.content_type;
}

}  // namespace

As2Post::As2Post(const as2::Profile& profile, const schema::AttemptT& attempt, ContentReader& content)
    : profile_(profile),
      message_id_(as2::make_message_id(attempt.task, profile.settings.local_id)),
      file_name_(attempt.document->id.empty() ? format_id(attempt.task) : attempt.document->id),
      content_(content),
      writer_(profile, get_content_type(*attempt.document), file_name_) {}

bool As2Post::prepare_chunk() {
  writer_.measure(content_.read_chunk());
  if (!content_.is_at_end()) return false;
  writer_.seal(system_clock().now());
  content_.rewind();
  return true;
}

std::string As2Post::format_headers(bool needs_subject) const {
  const schema::As2T& settings = profile_.settings;
  as2::MimeHeaders headers =
      as2::make_routing_headers(settings.local_id, settings.partner_id, message_id_, system_clock().now());
  // Not the file's name, which only the partner should read.
  if (needs_subject) headers.emplace_back("Subject", "AS2 message");
  headers.append_range(as2::make_mdn_request_headers(settings));
  headers.append_range(writer_.headers());
  headers.emplace_back("Content-Length", std::to_string(writer_.size()));
  return headers.format();
}

std::string_view As2Post::read_body_chunk() {
  output_.clear();
  while (output_.empty() && !is_finished_) {
    writer_.write(content_.read_chunk(), output_);
    is_finished_ = content_.is_at_end();
    if (is_finished_) writer_.finish(output_);
  }
  written_size_ += output_.size();
  if (is_finished_ && written_size_ != writer_.size())
    throw std::runtime_error("the AS2 message's size differs from its Content-Length");
  return output_;
}

void As2Post::evaluate_reply(const HttpReply& reply, schema::ReportT& report) const {
  const schema::As2T& settings = profile_.settings;
  std::string problem = "the reply is not an MDN";
  try {
    // A partner may answer at once although it was asked for an asynchronous MDN, or for none.
    if (evaluate_mdn(reply, report)) return;
  } catch (const as2::Error& error) {
    problem = std::string("its MDN is malformed: ") + error.what();
    report.cause = schema::FailureCause::uncertain;
  }
  if (settings.mdn == schema::MdnMode::sync) {
    report.status = schema::ReportStatus::fail;
    report.message += ", but " + problem;
    return;
  }
  report.cause = schema::FailureCause::document;
  if (settings.mdn == schema::MdnMode::none) return;
  report.status = schema::ReportStatus::suspend;
  report.message += "; awaiting the MDN";
  report.expected_mdn = std::make_unique<schema::ExpectedMdnT>(make_expected_mdn());
  report.mdn_timeout_ms = settings.mdn_timeout_ms;
}

void As2Post::describe_failure(const HttpReply& reply, schema::ReportT& report) const try {
  schema::ReportT mdn_report;
  if (!evaluate_mdn(reply, mdn_report)) return;
  report.message += "; " + mdn_report.message;
  report.output = std::move(mdn_report.output);
  report.mdn = std::move(mdn_report.mdn);
} catch (const as2::Error&) {
  // The HTTP status has decided the outcome.
  return;
}

schema::ExpectedMdnT As2Post::make_expected_mdn() const {
  const schema::As2T& settings = profile_.settings;
  const bool requires_signature = settings.signed_mdn && settings.mdn != schema::MdnMode::none;
  // Many products return no MIC for an unsigned message, or in an unsigned MDN.
  return {.message_id = message_id_,
          .mics = writer_.mics(),
          .requires_mic = settings.sign && requires_signature,
          .requires_signature = requires_signature};
}

bool As2Post::evaluate_mdn(const HttpReply& reply, schema::ReportT& report) const {
  as2::MimeEntity entity{.body = reply.body.text()};
  entity.headers.emplace_back("Content-Type", as2::MimeHeaders::parse(reply.head).get("Content-Type"));
  // Also a malformed one is evidence.
  if (entity.headers.get_media_type().starts_with("multipart/")) report.mdn = entity.format();
  const std::optional<as2::Mdn> mdn = as2::Mdn::parse(entity);
  if (!mdn) return false;
  const schema::ExpectedMdnT expected = make_expected_mdn();
  as2::MdnVerdict verdict = as2::evaluate_mdn(
      *mdn, expected,
      expected.requires_signature ? mdn->find_signature_error(profile_.partner_certificates) : "");
  report.status = verdict.failure ? schema::ReportStatus::fail : schema::ReportStatus::success;
  report.cause = verdict.failure.value_or(schema::FailureCause::document);
  report.message = std::move(verdict.message);
  report.output = std::move(verdict.output);
  return true;
}

}  // namespace waybill::delivery
