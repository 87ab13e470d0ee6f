#include "actors/executors/http/http_post.hpp"

#include <algorithm>
#include <span>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <fmt/format.h>

#include "actors/executors/http/retry_after.hpp"
#include "actors/executors/output_json.hpp"
#include "events/as2/mdn_reader.hpp"
#include "events/as2/protocol.hpp"
#include "events/support/credential_masking.hpp"
#include "events/task/delivery_headers.hpp"
#include "events/task/evidence.hpp"

namespace waybill::delivery {
namespace {

/// The maximum number of body bytes sent in the same write as the head.
constexpr std::size_t initial_body_bytes_max = 16 << 10;

/// A connection test sends HEAD. Servers use these statuses for a path that accepts only POST.
bool is_head_unsupported(long status) { return status == 404 || status == 405 || status == 501; }

std::string encode_basic_credentials(const Credential& auth) {
  return auth.get("type") == "basic" ? absl::Base64Escape(auth.get("username") + ":" + auth.get("password"))
                                     : "";
}

std::string build_constant_head(const Endpoint& endpoint, const std::string& basic) {
  std::string head =
      absl::StrCat(" ", endpoint.url.target, " HTTP/1.1\r\nHost: ", endpoint.url.authority, "\r\n");
  const Credential& partner_headers = endpoint.credentials.headers;
  const auto add = [&](const auto& name, const auto& value) {
    absl::StrAppend(&head, name, ": ", value, "\r\n");
  };
  for (const auto& default_header : {std::pair{"User-Agent", user_agent}, {"Accept", "*/*"}}) {
    const auto replaces = [&](const auto& header) {
      return absl::EqualsIgnoreCase(header.first, default_header.first);
    };
    if (std::ranges::none_of(partner_headers, replaces)) add(default_header.first, default_header.second);
  }
  if (!basic.empty()) add("Authorization", "Basic " + basic);
  for (const auto& [name, value] : partner_headers) {
    if (endpoint.credentials.auth.empty() || !absl::EqualsIgnoreCase(name, "Authorization")) add(name, value);
  }
  return head;
}

}  // namespace

HttpRequestTemplate::HttpRequestTemplate(const Endpoint& endpoint)
    : basic_credentials(encode_basic_credentials(endpoint.credentials.auth)),
      constant_head(build_constant_head(endpoint, basic_credentials)),
      redactor(endpoint, basic_credentials) {
  const bool has_bearer_token = endpoint.credentials.auth.get("type") == "oauth2";
  masked_headers =
      redactor.mask_request_headers(constant_head + (has_bearer_token ? "Authorization:\r\n" : ""));
  if (const auto& as2_settings = endpoint.settings->as2)
    as2_profile.emplace(*as2_settings, endpoint.credentials.as2);
}

HttpPost::HttpPost(const Endpoint& endpoint, const HttpRequestTemplate& request_template)
    : endpoint_(endpoint), template_(request_template), signer_(endpoint.credentials.secret) {}

void HttpPost::begin(const schema::AttemptT& attempt, LazyFrameSource& frames) {
  attempt_ = &attempt;
  content_.emplace(attempt, frames);
  if (template_.as2_profile && attempt.document)
    as2_post_ = std::make_unique<As2Post>(*template_.as2_profile, attempt, *content_);
  signed_bytes_ = 0;
  id_ = format_id(attempt.task);
  timestamp_ = std::to_string(system_clock().now() / 1000);
  signer_.begin(id_, timestamp_);
}

bool HttpPost::sign_chunk() {
  if (as2_post_) return as2_post_->prepare_chunk();
  if (!signer_.has_keys()) return true;
  const std::string_view chunk = content_->read_chunk();
  signer_.add(chunk);
  signed_bytes_ += chunk.size();
  return chunk.empty() || signed_bytes_ == content_->size();
}

void HttpPost::append_task_headers() {
  masked_task_headers_.clear();
  const auto append_header = [&](const std::string& name, const std::string& value, bool is_secret) {
    // The partner's settings may have changed since the delivery was validated.
    if (is_partner_header(*endpoint_.settings, name) || (as2_post_ && as2::is_protocol_header(name))) return;
    absl::StrAppend(&request_start_, name, ": ", value, "\r\n");
    absl::StrAppend(&masked_task_headers_, name, ":", is_secret ? hidden_marker : value.c_str(), "\n");
  };
  if (!attempt_->headers.empty()) delivery_redactor_ = template_.redactor;
  for (const auto& header : attempt_->headers) {
    append_header(header->name, header->value, /*is_secret=*/true);
    delivery_redactor_->add_header(header->name, header->value);
  }
  if (!attempt_->traceparent.empty())
    append_header("traceparent", attempt_->traceparent, /*is_secret=*/false);
  if (!attempt_->tracestate.empty()) append_header("tracestate", attempt_->tracestate, /*is_secret=*/false);
}

HttpRequest HttpPost::build_request(const std::string& bearer_token, bool is_token_cached) {
  is_token_cached_ = is_token_cached;
  bearer_token_ = bearer_token;
  const schema::DocumentT* document = attempt_->document.get();
  std::string& text = request_start_ = document ? "POST" : "HEAD";
  text += template_.constant_head;
  if (!bearer_token.empty()) absl::StrAppend(&text, "Authorization: Bearer ", bearer_token, "\r\n");
  append_task_headers();
  if (as2_post_) return build_as2_request();
  const std::size_t attempt_headers_offset = text.size();
  if (document) {
    const std::size_t type = text.append("Content-Type: ").size();
    text += document->content_type.empty() ? std::string_view("application/octet-stream")
                                           : document->content_type;
    std::ranges::replace_if(std::span(text).subspan(type), absl::ascii_iscntrl, ' ');
    absl::StrAppend(&text, "\r\nContent-Length: ", content_->size(), "\r\n");
  }
  if (!attempt_->message_type.empty())
    absl::StrAppend(&text, "webhook-message-type: ", attempt_->message_type, "\r\n");
  absl::StrAppend(&text, "webhook-id: ", id_, "\r\nwebhook-timestamp: ", timestamp_);
  if (signer_.has_keys()) signer_.finish(text.append("\r\nwebhook-signature:"));
  const std::size_t attempt_headers_size = text.size() - attempt_headers_offset;
  content_->rewind();
  text.append("\r\n\r\n").append(content_->read_chunk(initial_body_bytes_max));
  attempt_headers_ = std::string_view(text).substr(attempt_headers_offset, attempt_headers_size);
  return {.initial_bytes = text,
          .remaining_body = &*content_,
          .is_head = !document,
          .needs_new_connection = attempt_->needs_new_session};
}

HttpRequest HttpPost::build_as2_request() {
  std::string& text = request_start_;
  const std::string headers = as2_post_->format_headers(as2::MimeHeaders::parse(text).get("Subject").empty());
  const std::size_t headers_offset = text.size();
  text.append(headers).append("\r\n").append(as2_post_->read_body_chunk());
  attempt_headers_ = std::string_view(text).substr(headers_offset, headers.size());
  return {.initial_bytes = text,
          .remaining_body = as2_post_.get(),
          .needs_new_connection = attempt_->needs_new_session,
          .reply_bytes_max = as2::mdn_bytes_max};
}

schema::ReportT HttpPost::build_report(const HttpReply& reply, const std::string& failure,
                                       ExchangeError error) const {
  const long status = reply.status;
  const bool has_complete_reply = failure.empty();
  const bool succeeded = has_complete_reply &&
                         (is_success_status(status) || (!attempt_->document && is_head_unsupported(status)));
  schema::ReportT report =
      make_report(*attempt_, succeeded ? schema::ReportStatus::success : schema::ReportStatus::fail);
  if (status) report.message = fmt::format("HTTP {}{}", status, has_complete_reply ? "" : ", but ");
  report.message += failure;
  if (!reply.body.text().empty())
    report.output = to_json_value(get_redactor().redact_echoes(reply.body.text(), bearer_token_));
  if (succeeded && status == 404) report.message += "; either the path takes only POST, or it is wrong";
  if (as2_post_)
    succeeded ? as2_post_->evaluate_reply(reply, report) : as2_post_->describe_failure(reply, report);
  if (succeeded) return report;

  if (status / 100 == 3) report.message += "; redirects are not followed, so give the final url";
  if (!reply.retry_after.empty())
    report.retry_after_ms = parse_retry_after_ms(reply.retry_after, system_clock().now());
  report.cause = classify_failure({status, error, report.retry_after_ms, is_token_cached_});
  return report;
}

std::string HttpPost::build_evidence(const HttpReply& reply) const {
  return encode_evidence(
      {.status_code = reply.status ? std::optional(reply.status) : std::nullopt,
       .request_headers = (template_.masked_headers + masked_task_headers_).append(attempt_headers_),
       .response_headers = get_redactor().mask_response_headers(reply.head, bearer_token_)});
}

}  // namespace waybill::delivery
