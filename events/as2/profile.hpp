// A partner's AS2 settings, with its certificates and keys parsed.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/types.h>

#include "events/support/time.hpp"
#include "schemas/entity_generated.h"

namespace waybill::as2 {

struct Certificate {
  schema::CertificateT details;
  std::shared_ptr<X509> x509;
  /// Null in a partner's certificate.
  std::shared_ptr<EVP_PKEY> private_key;
};

using Certificates = std::vector<Certificate>;

/// Returns the certificates in `pem`, without those that issued another. Throws std::invalid_argument with
/// the rule that `pem` violates.
Certificates parse_certificates(std::string_view pem);
/// Gives each key in `pem` to its certificates. Throws std::invalid_argument with the rule that `pem`
/// violates.
void assign_private_keys(Certificates& certificates, std::string_view pem);
/// As PEM.
std::string format_private_key(const Certificate& certificate);

/// The certificate to sign with or encrypt for: the first that is valid at `now`, or else the first.
const Certificate& select_certificate(const Certificates& certificates, Timestamp now);

/// Parsing takes longer than a signature, so keep it for as long as the settings are unchanged. Thread-safe.
struct Profile {
  /// The values are PEM.
  using PrivateKeys = std::map<std::string, std::string, std::less<>>;

  Profile(schema::As2T as2_settings, const PrivateKeys& private_keys);

  schema::As2T settings;
  Certificates local_certificates, partner_certificates;
};

}  // namespace waybill::as2
