// An AS2 profile whose two sides share one generated key, so that it reads its own messages.
#pragma once

#include <string>

#include "events/as2/message_writer.hpp"
#include "events/as2/mime_reader.hpp"
#include "events/as2/openssl.hpp"

namespace waybill::as2 {

/// A self-signed certificate and its key.
inline std::string generate_test_pem() {
  const std::unique_ptr<EVP_PKEY, Deleter<EVP_PKEY_free>> key(
      EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", 1024UZ));
  const std::unique_ptr<X509, Deleter<X509_free>> certificate(X509_new());
  X509_set_pubkey(certificate.get(), key.get());
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_sign(certificate.get(), key.get(), EVP_sha256());
  return print_to_string([&](BIO* output) {
    PEM_write_bio_X509(output, certificate.get());
    PEM_write_bio_PrivateKey(output, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

struct TestLayers {
  bool sign = false, encrypt = false, compress = false;
};

/// It requires no layer of a message.
inline Profile make_test_profile(TestLayers layers) {
  static const std::string pem = generate_test_pem();
  schema::As2T settings;
  settings.sign = layers.sign;
  settings.encrypt = layers.encrypt;
  settings.compress = layers.compress;
  settings.require_signature = settings.require_encryption = false;
  for (auto* certificates : {&settings.certificates, &settings.partner_certificates})
    certificates->push_back(std::make_unique<schema::CertificateT>(schema::CertificateT{.pem = pem}));
  return {std::move(settings), {{"key", pem}}};
}

inline MimeEntity write_test_message(const Profile& profile, std::string_view document) {
  MessageWriter writer(profile, "application/edi-x12", "order.edi");
  writer.measure(document);
  writer.seal(system_clock().now());
  MimeEntity message{writer.headers()};
  writer.write(document, message.body);
  writer.finish(message.body);
  if (message.body.size() != writer.size())
    throw std::logic_error("the message's size differs from the measured one");
  return message;
}

}  // namespace waybill::as2
