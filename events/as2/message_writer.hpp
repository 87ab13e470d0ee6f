// Compresses, signs and encrypts a document as an AS2 message, in bounded memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "events/as2/compression.hpp"
#include "events/as2/digests.hpp"
#include "events/as2/envelope.hpp"
#include "events/as2/mime_headers.hpp"

namespace waybill::as2 {

/// Many receivers need a Content-Length, so the document is read twice, in the same chunks: call `measure`
/// for each, then `seal`, then `write` for each, then `finish`.
class MessageWriter {
 public:
  /// `profile` must outlive the writer.
  MessageWriter(const Profile& profile, std::string_view content_type, std::string_view file_name);

  void measure(std::string_view chunk);
  /// `now` selects the certificates.
  void seal(Timestamp now);

  /// Valid after `seal`: the Content- headers and the size of the HTTP request, and the MICs that a right MDN
  /// may have. The first is that of the RFCs.
  const MimeHeaders& headers() const { return headers_; }
  std::uint64_t size() const { return size_; }
  const std::vector<std::string>& mics() const { return mics_; }

  /// Both append to `output`.
  void write(std::string_view chunk, std::string& output);
  void finish(std::string& output);

 private:
  /// These return the next bytes of the innermost body, which is the document unless that is compressed.
  std::string_view begin_body();
  std::string_view continue_body(std::string_view chunk);
  std::string_view end_body();
  void measure_body(std::string_view bytes);
  void write_plaintext(std::string_view bytes, std::string& output);
  void list_mics();

  const Profile& profile_;
  const schema::As2T& settings_ = profile_.settings;
  /// The headers of the document's own entity, with the blank line.
  std::string document_head_;
  /// Of the outermost layer so far.
  MimeHeaders headers_;
  std::uint64_t size_ = 0;
  /// What is around the innermost body, before encryption.
  std::string prefix_, suffix_;

  /// Of the entity that is signed, of the uncompressed entity, and of the document alone.
  std::optional<Digests> inner_digests_, uncompressed_digests_, content_digests_;
  std::vector<std::string> mics_;
  std::optional<Compressor> compressor_;
  std::string compressed_;
  std::optional<Encryptor> encryptor_;
};

}  // namespace waybill::as2
