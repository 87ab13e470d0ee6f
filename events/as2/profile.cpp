#include "events/as2/profile.hpp"

#include <algorithm>
#include <ctime>

#include "events/as2/openssl.hpp"
#include "events/support/hash.hpp"

namespace waybill::as2 {
namespace {

constexpr int rsa_bits_min = 1024, rsa_bits_max = 8192;
/// In one PEM text.
constexpr std::size_t pem_objects_max = 8;

/// Skips the blocks of other types, and stops at the first that is malformed.
template <class Object>
std::vector<std::shared_ptr<Object>> read_pem_objects(std::string_view pem,
                                                      Object* (*read_object)(BIO*, Object**, pem_password_cb*,
                                                                             void*),
                                                      void (*free_object)(Object*)) {
  const BioPtr input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  // Without a password argument, OpenSSL would prompt on the terminal.
  char no_password[] = "";
  std::vector<std::shared_ptr<Object>> objects;
  while (Object* object = input ? read_object(input.get(), nullptr, nullptr, no_password) : nullptr) {
    objects.emplace_back(object, free_object);
    if (objects.size() > pem_objects_max) throw std::invalid_argument("must have at most 8 PEM blocks");
  }
  return objects;
}

Timestamp to_timestamp(const ASN1_TIME* time) {
  std::tm fields{};
  if (!ASN1_TIME_to_tm(time, &fields)) throw std::invalid_argument("has a malformed validity period");
  return std::max<Timestamp>(timegm(&fields), 1) * 1000;
}

schema::CertificateT describe_certificate(const X509& certificate) {
  Sha256 fingerprint{};
  check_openssl(X509_digest(&certificate, EVP_sha256(), fingerprint.data(), nullptr), "hash a certificate");
  return {.pem = print_to_string([&](BIO* output) { PEM_write_bio_X509(output, &certificate); }),
          .subject = format_x509_name(X509_get_subject_name(&certificate)),
          .sha256 = to_hex(fingerprint),
          .valid_from = to_timestamp(X509_get0_notBefore(&certificate)),
          .expires_at = to_timestamp(X509_get0_notAfter(&certificate))};
}

Certificates parse_stored_certificates(const std::vector<std::unique_ptr<schema::CertificateT>>& stored) {
  Certificates certificates;
  for (const auto& certificate : stored) certificates.append_range(parse_certificates(certificate->pem));
  return certificates;
}

}  // namespace

Certificates parse_certificates(std::string_view pem) {
  const ErrorQueueGuard guard;
  const auto parsed = read_pem_objects(pem, PEM_read_bio_X509, X509_free);
  const bool is_at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  Certificates certificates;
  for (const std::shared_ptr<X509>& certificate : parsed) {
    EVP_PKEY* const key = X509_get0_pubkey(certificate.get());
    const auto is_issued = [&](const std::shared_ptr<X509>& other) {
      return EVP_PKEY_eq(X509_get0_pubkey(other.get()), key) != 1 && X509_verify(other.get(), key) == 1;
    };
    if (key && std::ranges::any_of(parsed, is_issued)) continue;
    if (!key || !EVP_PKEY_is_a(key, "RSA") || EVP_PKEY_get_bits(key) < rsa_bits_min ||
        EVP_PKEY_get_bits(key) > rsa_bits_max)
      throw std::invalid_argument("must have an RSA key of 1024 to 8192 bits");
    // Fills OpenSSL's cache of the extensions, before threads share the certificate.
    X509_check_purpose(certificate.get(), -1, 0);
    certificates.push_back({describe_certificate(*certificate), certificate});
  }
  if (parsed.empty() && pem.contains("-----BEGIN PKCS7-----"))
    throw std::invalid_argument("is in PKCS #7; convert it with `openssl pkcs7 -print_certs -in FILE`");
  if (certificates.empty() || !is_at_end) throw std::invalid_argument("must be a certificate in PEM");
  return certificates;
}

void assign_private_keys(Certificates& certificates, std::string_view pem) {
  const ErrorQueueGuard guard;
  const auto keys = read_pem_objects(pem, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (keys.empty() && pem.contains("ENCRYPTED"))
    throw std::invalid_argument("is encrypted; remove its passphrase with `openssl pkey -in FILE`");
  if (keys.empty()) throw std::invalid_argument("must be a private key in PEM, with no passphrase");
  for (const std::shared_ptr<EVP_PKEY>& key : keys) {
    for (Certificate& certificate : certificates) {
      if (X509_check_private_key(certificate.x509.get(), key.get())) certificate.private_key = key;
    }
    if (!std::ranges::contains(certificates, key, &Certificate::private_key))
      throw std::invalid_argument("is not the key of as2.certificate");
  }
}

std::string format_private_key(const Certificate& certificate) {
  return print_to_string([&](BIO* output) {
    PEM_write_bio_PrivateKey(output, certificate.private_key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

const Certificate& select_certificate(const Certificates& certificates, Timestamp now) {
  const auto valid = std::ranges::find_if(certificates, [&](const Certificate& certificate) {
    return certificate.details.valid_from <= now && now < certificate.details.expires_at;
  });
  return valid != certificates.end() ? *valid : certificates.at(0);
}

Profile::Profile(schema::As2T as2_settings, const PrivateKeys& private_keys)
    : settings(std::move(as2_settings)),
      local_certificates(parse_stored_certificates(settings.certificates)),
      partner_certificates(parse_stored_certificates(settings.partner_certificates)) {
  for (const auto& [name, pem] : private_keys) assign_private_keys(local_certificates, pem);
  if (std::ranges::contains(local_certificates, nullptr,
                            [](const Certificate& certificate) { return certificate.private_key.get(); }))
    throw std::runtime_error("the partner's as2.key is missing; PUT it again");
}

}  // namespace waybill::as2
