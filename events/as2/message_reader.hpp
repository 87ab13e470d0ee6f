// Decrypts, verifies and decompresses an AS2 message, in bounded memory.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "events/as2/profile.hpp"
#include "events/as2/protocol.hpp"
#include "events/as2/sink.hpp"

namespace waybill::as2 {

struct ReceivedMessage {
  /// The document's.
  std::string content_type, file_name;
  bool is_signed = false, is_encrypted = false, is_compressed = false;
  /// The SHA-256 of the certificate that verified the signature, in hex.
  std::string signer_sha256;
  /// The value for Received-Content-MIC.
  std::string mic;
};

/// Every method throws an Error for a message that must be rejected.
class MessageReader {
 public:
  /// `headers` are those of the HTTP request. `on_content` receives the document's bytes, which are not
  /// authenticated until `finish` returns. `profile` must outlive the reader.
  MessageReader(const Profile& profile, const MimeHeaders& headers, BytesHandler on_content);
  MessageReader(const MessageReader&) = delete;

  /// Takes the request's body.
  void write(std::string_view bytes) { body_->write(bytes); }
  const ReceivedMessage& finish();

 private:
  SinkPtr open_body(const MimeHeaders& headers);
  /// For the plaintext of an envelope, or for decompressed bytes.
  SinkPtr open_inner_entity(bool is_decrypted);
  SinkPtr open_signed_part(std::size_t index);
  SinkPtr open_document(const MimeHeaders& headers);
  /// Makes the bytes for `next` those of the MIC, in case the message is unsigned.
  SinkPtr observe_unsigned_bytes(SinkPtr next);
  std::string format_mic(const Digests& digests, DigestAlgorithm algorithm) const;

  const Profile& profile_;
  const MdnRequest mdn_request_;
  const BytesHandler on_content_;
  ReceivedMessage message_;
  std::optional<Digests> signed_digests_;
  std::shared_ptr<Digests> unsigned_digests_;
  std::string signature_part_;
  SinkPtr body_;
};

}  // namespace waybill::as2
