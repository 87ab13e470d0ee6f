// Encrypts a stream as CMS EnvelopedData (RFC 5652, 6), and decrypts one.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "events/as2/error.hpp"
#include "events/as2/profile.hpp"
#include "events/as2/sink.hpp"

namespace waybill::as2 {

/// Writes DER, which every product reads, so it needs the plaintext's size first.
class Encryptor {
 public:
  Encryptor(const Certificate& recipient, schema::As2Cipher cipher, std::uint64_t plaintext_size);

  /// Of the entire output.
  std::uint64_t size() const { return size_; }
  /// Both append to `output`.
  void write(std::string_view plaintext, std::string& output);
  void finish(std::string& output);

 private:
  /// What precedes the ciphertext, until it is written.
  std::string head_;
  std::uint64_t size_ = 0;
  std::unique_ptr<BIO, void (*)(BIO*)> cipher_;
};

/// Passes the plaintext to `next`. `recipients` must outlive the result.
SinkPtr make_decryptor(const Certificates& recipients, SinkPtr next);

/// One error for a wrong key, wrong padding and a plaintext that is not MIME, so that the sender cannot tell
/// them apart (RFC 3218).
Error make_decryption_error();

}  // namespace waybill::as2
