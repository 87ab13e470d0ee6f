#include "events/as2/message_writer.hpp"

#include <array>
#include <utility>

#include "events/as2/signature.hpp"

namespace waybill::as2 {
namespace {

MimeHeaders make_binary_headers(std::string content_type, std::string_view file_name) {
  return {{{"Content-Type", std::move(content_type)},
           {"Content-Transfer-Encoding", "binary"},
           {"Content-Disposition", format_attachment(file_name)}}};
}

MimeHeaders make_cms_headers(const std::string& smime_type, const std::string& file_name) {
  return make_binary_headers("application/pkcs7-mime; smime-type=" + smime_type + "; name=" + file_name,
                             file_name);
}

}  // namespace

MessageWriter::MessageWriter(const Profile& profile, std::string_view content_type,
                             std::string_view file_name)
    : profile_(profile),
      headers_(make_binary_headers(std::string(trim_whitespace(content_type)), file_name)) {
  document_head_ = headers_.format() + "\r\n";
  std::vector algorithms{settings_.digest};
  // A receiver that is told no algorithm chooses one.
  if (!settings_.sign || !settings_.signed_mdn)
    algorithms.append_range(std::array{DigestAlgorithm::sha1, DigestAlgorithm::sha256});
  if (settings_.compress) {
    headers_ = make_cms_headers("compressed-data", "smime.p7z");
    uncompressed_digests_.emplace(algorithms).add(document_head_);
  }
  if (!settings_.sign) content_digests_.emplace(algorithms);
  inner_digests_.emplace(algorithms).add(headers_.format() + "\r\n");
  measure_body(begin_body());
}

void MessageWriter::measure(std::string_view chunk) {
  if (uncompressed_digests_) uncompressed_digests_->add(chunk);
  if (content_digests_) content_digests_->add(chunk);
  measure_body(continue_body(chunk));
}

void MessageWriter::seal(Timestamp now) {
  measure_body(end_body());
  list_mics();
  if (settings_.sign) {
    SignedFrame frame =
        sign_entity(*inner_digests_, settings_.digest, select_certificate(profile_.local_certificates, now));
    prefix_ = frame.prefix + std::exchange(headers_, std::move(frame.headers)).format() + "\r\n";
    suffix_ = std::move(frame.suffix);
  }
  if (settings_.encrypt)
    prefix_.insert(
        0, std::exchange(headers_, make_cms_headers("enveloped-data", "smime.p7m")).format() + "\r\n");
  size_ += prefix_.size() + suffix_.size();
  if (settings_.encrypt)
    size_ =
        encryptor_.emplace(select_certificate(profile_.partner_certificates, now), settings_.cipher, size_)
            .size();
  prefix_ += begin_body();
}

void MessageWriter::write(std::string_view chunk, std::string& output) {
  write_plaintext(continue_body(chunk), output);
}

void MessageWriter::finish(std::string& output) {
  write_plaintext(end_body(), output);
  write_plaintext(suffix_, output);
  if (encryptor_) encryptor_->finish(output);
}

std::string_view MessageWriter::begin_body() {
  if (!settings_.compress) return {};
  compressor_.emplace();
  return continue_body(document_head_);
}

std::string_view MessageWriter::continue_body(std::string_view chunk) {
  if (!compressor_) return chunk;
  compressed_.clear();
  compressor_->write(chunk, compressed_);
  return compressed_;
}

std::string_view MessageWriter::end_body() {
  compressed_.clear();
  if (compressor_) compressor_->finish(compressed_);
  return compressed_;
}

void MessageWriter::measure_body(std::string_view bytes) {
  inner_digests_->add(bytes);
  size_ += bytes.size();
}

void MessageWriter::write_plaintext(std::string_view bytes, std::string& output) {
  if (!prefix_.empty()) write_plaintext(std::exchange(prefix_, {}), output);
  encryptor_ ? encryptor_->write(bytes, output) : void(output += bytes);
}

void MessageWriter::list_mics() {
  // RFC 4130, 7.3.1, and RFC 5402, 4.
  const bool is_plain = !settings_.encrypt && !settings_.compress;
  const Digests& standard = settings_.sign       ? *inner_digests_
                            : is_plain           ? *content_digests_
                            : settings_.compress ? *uncompressed_digests_
                                                 : *inner_digests_;
  mics_ = {standard.get_base64(settings_.digest)};
  for (const std::optional<Digests>* digests : {&inner_digests_, &uncompressed_digests_, &content_digests_}) {
    if (!*digests) continue;
    for (const DigestAlgorithm algorithm : (*digests)->algorithms()) {
      if (&**digests != &standard || algorithm != settings_.digest)
        mics_.push_back((*digests)->get_base64(algorithm));
    }
  }
}

}  // namespace waybill::as2
