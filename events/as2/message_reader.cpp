#include "events/as2/message_reader.hpp"

#include "events/as2/compression.hpp"
#include "events/as2/envelope.hpp"
#include "events/as2/signature.hpp"
#include "events/as2/transfer_encoding.hpp"

namespace waybill::as2 {
namespace {

constexpr std::size_t signature_part_bytes_max = 128 << 10;

/// Until the decrypted entity has shown a Content-Type, any error in it may come from a wrong key.
class PlaintextGuard final : public Sink {
 public:
  explicit PlaintextGuard(std::function<SinkPtr(const MimeHeaders&)> open_body)
      : entity_(make_entity_reader([this, open_body = std::move(open_body)](const MimeHeaders& headers) {
          has_content_type_ = !headers.get_media_type().empty();
          if (!has_content_type_) throw make_decryption_error();
          return open_body(headers);
        })) {}

  void write(std::string_view bytes) override try { entity_->write(bytes); } catch (const Error&) {
    if (has_content_type_) throw;
    throw make_decryption_error();
  }

  void finish() override { entity_->finish(); }

 private:
  const SinkPtr entity_;
  bool has_content_type_ = false;
};

}  // namespace

MessageReader::MessageReader(const Profile& profile, const MimeHeaders& headers, BytesHandler on_content)
    : profile_(profile), mdn_request_(MdnRequest::parse(headers)), on_content_(std::move(on_content)) {
  body_ = open_body(headers);
  if (!message_.is_encrypted && !message_.is_compressed) body_ = observe_unsigned_bytes(std::move(body_));
}

const ReceivedMessage& MessageReader::finish() {
  body_->finish();
  if (!signed_digests_) {
    message_.mic = format_mic(*unsigned_digests_, unsigned_digests_->algorithms().front());
    return message_;
  }
  if (signature_part_.empty())
    throw Error("multipart/signed has no signature", modifier::authentication_failed);
  const VerifiedSignature signature =
      verify_signature(*signed_digests_, signature_part_, profile_.partner_certificates);
  message_.signer_sha256 = signature.signer->details.sha256;
  message_.mic = format_mic(*signed_digests_, signature.algorithm);
  return message_;
}

/// Each layer occurs at most once, which bounds the depth and the expansion. A further one is the document.
SinkPtr MessageReader::open_body(const MimeHeaders& headers) {
  const std::string media_type = headers.get_media_type();
  if (media_type == "multipart/signed" && !message_.is_signed) {
    message_.is_signed = true;
    signed_digests_ = start_signed_digests(headers);
    return make_multipart_reader(headers, std::bind_front(&MessageReader::open_signed_part, this));
  }
  if (media_type == "application/pkcs7-mime" || media_type == "application/x-pkcs7-mime") {
    const std::string smime_type = to_lower_case(get_parameter(headers.get("Content-Type"), "smime-type"));
    if (smime_type == "compressed-data" && !message_.is_compressed) {
      message_.is_compressed = true;
      return make_cms_transfer_decoder(make_decompressor(open_inner_entity(/*is_decrypted=*/false)));
    }
    const bool is_outermost = !message_.is_signed && !message_.is_encrypted && !message_.is_compressed;
    if (is_outermost && (smime_type.empty() || smime_type.ends_with("enveloped-data"))) {
      message_.is_encrypted = true;
      return make_cms_transfer_decoder(
          make_decryptor(profile_.local_certificates, open_inner_entity(/*is_decrypted=*/true)));
    }
  }
  return open_document(headers);
}

SinkPtr MessageReader::open_inner_entity(bool is_decrypted) {
  const auto open = std::bind_front(&MessageReader::open_body, this);
  return observe_unsigned_bytes(is_decrypted ? std::make_unique<PlaintextGuard>(open)
                                             : make_entity_reader(open));
}

SinkPtr MessageReader::open_signed_part(std::size_t index) {
  if (index > 1) throw Error("multipart/signed has more than two parts");
  if (index == 0) {
    return std::make_unique<ObserverSink>(
        [this](std::string_view bytes) { signed_digests_->add(bytes); },
        make_entity_reader(std::bind_front(&MessageReader::open_body, this)));
  }
  return std::make_unique<ObserverSink>([this](std::string_view bytes) {
    if (signature_part_.append(bytes).size() > signature_part_bytes_max)
      throw Error("the signature is longer than 128 KiB");
  });
}

SinkPtr MessageReader::open_document(const MimeHeaders& headers) {
  if (profile_.settings.require_signature && !message_.is_signed)
    throw Error("the message must be signed (as2.require_signature)", modifier::insufficient_security);
  if (profile_.settings.require_encryption && !message_.is_encrypted)
    throw Error("the message must be encrypted (as2.require_encryption)", modifier::insufficient_security);
  if (headers.get_media_type() == "multipart/report")
    throw Error("an MDN must be at most 128 KiB, and neither encrypted nor compressed");
  message_.content_type = headers.get("Content-Type");
  message_.file_name = headers.get_file_name();
  return make_transfer_decoder(headers, std::make_unique<ObserverSink>(on_content_));
}

SinkPtr MessageReader::observe_unsigned_bytes(SinkPtr next) {
  if (message_.is_signed || profile_.settings.require_signature) return next;
  unsigned_digests_ =
      std::make_shared<Digests>(std::vector{mdn_request_.digest.value_or(DigestAlgorithm::sha1)});
  return std::make_unique<ObserverSink>(
      [digests = unsigned_digests_](std::string_view bytes) { digests->add(bytes); }, std::move(next));
}

std::string MessageReader::format_mic(const Digests& digests, DigestAlgorithm algorithm) const {
  // Some senders compare the algorithm's name as text.
  const std::string_view name =
      mdn_request_.digest == algorithm ? mdn_request_.digest_name : get_digest_name(algorithm);
  return digests.get_base64(algorithm).append(", ").append(name);
}

}  // namespace waybill::as2
