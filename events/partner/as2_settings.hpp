// The rules for a partner's stored AS2 certificates.
#pragma once

#include <string>

#include "events/entity/entity.hpp"

namespace waybill {

/// For a put, before it inherits any other credential. Each key is a credential of its own, whose hint is the
/// `sha256` of its certificate. Keeps those of the certificates that are still listed, and throws a
/// RequestError if one has no key.
void inherit_as2_keys(schema::PartnerT& requested, const schema::PartnerT* current);

/// The previous alert about a partner's certificates.
struct CertificateAlert {
  Timestamp raised_at = 0;
  Timestamp expires_at = 0;
};

struct CertificateAlertPlan {
  /// 0 if the partner has no certificate.
  Timestamp due_at = 0;
  /// The certificate that expires first.
  const schema::CertificateT* certificate = nullptr;
  bool is_local = false;

  std::string format_reason(Timestamp now) const;
};

/// An alert is due daily, from 30 days before a certificate expires until it is removed.
CertificateAlertPlan plan_certificate_alert(const schema::As2T& settings, const CertificateAlert& previous);

}  // namespace waybill
