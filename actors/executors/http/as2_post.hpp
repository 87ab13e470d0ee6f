// The body and the AS2 headers of an attempt's request, and the verdict on its reply.
#pragma once

#include <string>

#include "actors/executors/delivery/content_reader.hpp"
#include "actors/executors/http/http_reply.hpp"
#include "events/as2/message_writer.hpp"

namespace waybill::delivery {

class As2Post final : public BodySource {
 public:
  /// The arguments must outlive this object.
  As2Post(const as2::Profile& profile, const schema::AttemptT& attempt, ContentReader& content);

  /// Hashes one chunk, and signs after the last. Returns whether the message is ready.
  bool prepare_chunk();
  /// Its lines, each with a line end.
  std::string format_headers(bool needs_subject) const;
  std::string_view read_body_chunk() override;

  /// For a complete reply with a success status.
  void evaluate_reply(const HttpReply& reply, schema::ReportT& report) const;
  /// For any other reply. An error MDN explains the failure.
  void describe_failure(const HttpReply& reply, schema::ReportT& report) const;

 private:
  schema::ExpectedMdnT make_expected_mdn() const;
  /// Returns false if the reply is not an MDN. Throws as2::Error if it is a malformed one.
  bool evaluate_mdn(const HttpReply& reply, schema::ReportT& report) const;

  const as2::Profile& profile_;
  const std::string message_id_, file_name_;
  ContentReader& content_;
  as2::MessageWriter writer_;
  std::string output_;
  std::uint64_t written_size_ = 0;
  bool is_finished_ = false;
};

}  // namespace waybill::delivery
