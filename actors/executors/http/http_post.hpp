// Builds the HTTP request of an attempt, and converts the reply to a report.
#pragma once

#include <optional>
#include <string>

#include "actors/executors/http/as2_post.hpp"
#include "actors/executors/http/credential_redactor.hpp"
#include "actors/executors/http/http_connection.hpp"
#include "actors/executors/http/webhook_signer.hpp"

namespace waybill::delivery {

/// The part of a request that is the same for every attempt to a partner.
struct HttpRequestTemplate {
  explicit HttpRequestTemplate(const Endpoint& endpoint);

  /// The value of Authorization for basic authentication, without the scheme.
  std::string basic_credentials;
  /// The request line after the method, and the constant headers.
  std::string constant_head;
  CredentialRedactor redactor;
  /// The constant headers and Authorization, as evidence.
  std::string masked_headers;
  /// Set for an AS2 partner.
  std::optional<as2::Profile> as2_profile;
};

/// For each attempt, call `begin`, `sign_chunk` until it returns true, `build_request`, `build_report` and
/// `end`.
class HttpPost {
 public:
  /// Both arguments must outlive this object.
  HttpPost(const Endpoint& endpoint, const HttpRequestTemplate& request_template);

  /// `attempt` must stay valid until `end`.
  void begin(const schema::AttemptT& attempt, LazyFrameSource& frames);
  /// Signs at most one chunk. Returns whether the document is signed.
  bool sign_chunk();
  /// Valid until `end`.
  HttpRequest build_request(const std::string& bearer_token, bool is_token_cached);
  schema::ReportT build_report(const HttpReply& reply, const std::string& failure, ExchangeError error) const;
  /// For a request that was sent. `reply.status` is 0 if there was no reply.
  std::string build_evidence(const HttpReply& reply) const;
  void end() {
    as2_post_.reset();
    content_.reset();
    delivery_redactor_.reset();
  }

  const std::string& bearer_token() const { return bearer_token_; }

 private:
  /// Appends the delivery's own headers and its trace context to `request_start_`.
  void append_task_headers();
  /// Completes a request that has all headers but those of AS2.
  HttpRequest build_as2_request();
  const CredentialRedactor& get_redactor() const {
    return delivery_redactor_ ? *delivery_redactor_ : template_.redactor;
  }

  const Endpoint& endpoint_;
  const HttpRequestTemplate& template_;
  WebhookSigner signer_;

  const schema::AttemptT* attempt_ = nullptr;
  std::optional<ContentReader> content_;
  /// Null unless the attempt sends a document to an AS2 partner.
  std::unique_ptr<As2Post> as2_post_;
  std::size_t signed_bytes_ = 0;
  std::string id_;
  std::string timestamp_;
  std::string bearer_token_;
  bool is_token_cached_ = false;
  /// Set if the delivery has its own headers.
  std::optional<CredentialRedactor> delivery_redactor_;
  /// What `append_task_headers` sent, as evidence.
  std::string masked_task_headers_;
  std::string request_start_;
  /// The part of `request_start_` with the headers that differ between attempts, and have no credential.
  std::string_view attempt_headers_;
};

}  // namespace waybill::delivery
