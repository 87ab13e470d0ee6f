// Ownership and error handling for OpenSSL's objects.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

// cms.h declares its PEM functions only after pem.h.
#include <openssl/pem.h>

#include <openssl/cms.h>
#include <openssl/err.h>

namespace waybill::as2 {

template <auto free_object>
struct Deleter {
  void operator()(auto* object) const { free_object(object); }
};

using BioPtr = std::unique_ptr<BIO, Deleter<BIO_free_all>>;
using CmsPtr = std::unique_ptr<CMS_ContentInfo, Deleter<CMS_ContentInfo_free>>;

/// An error that stays in the thread's queue would fail its next TLS call.
struct ErrorQueueGuard {
  ~ErrorQueueGuard() { ERR_clear_error(); }
};

/// For a call that no input should be able to fail.
inline void check_openssl(bool has_succeeded, std::string_view operation) {
  if (has_succeeded) return;
  const ErrorQueueGuard guard;
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  throw std::runtime_error("OpenSSL cannot " + std::string(operation) + ": " +
                           (reason ? reason : "unknown error"));
}

inline const unsigned char* to_unsigned(const char* bytes) {
  return reinterpret_cast<const unsigned char*>(bytes);
}
inline unsigned char* to_unsigned(char* bytes) { return reinterpret_cast<unsigned char*>(bytes); }

/// Null if `bytes` is malformed.
inline CmsPtr parse_cms(std::string_view bytes) {
  const unsigned char* next = to_unsigned(bytes.data());
  return CmsPtr(d2i_CMS_ContentInfo(nullptr, &next, static_cast<long>(bytes.size())));
}

inline std::string encode_cms(const CMS_ContentInfo& cms) {
  const int size = i2d_CMS_ContentInfo(&cms, nullptr);
  check_openssl(size > 0, "encode a CMS structure");
  std::string bytes(size, '\0');
  unsigned char* next = to_unsigned(bytes.data());
  i2d_CMS_ContentInfo(&cms, &next);
  return bytes;
}

/// Returns what `print` writes to the BIO* that it is called with.
inline std::string print_to_string(const auto& print) {
  const BioPtr output(BIO_new(BIO_s_mem()));
  check_openssl(output != nullptr, "allocate a buffer");
  print(output.get());
  char* text = nullptr;
  const long size = BIO_get_mem_data(output.get(), &text);
  return size > 0 ? std::string(text, size) : std::string();
}

inline std::string format_x509_name(const X509_NAME* name) {
  return print_to_string(
      [&](BIO* output) { X509_NAME_print_ex(output, name, 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB); });
}

}  // namespace waybill::as2
