#include "events/partner/as2_settings.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "events/support/request_error.hpp"

namespace waybill {
namespace {

constexpr Millis certificate_alert_interval_ms = 86'400'000;
constexpr Millis certificate_warning_ms = 30 * certificate_alert_interval_ms;

const schema::SealedT* find_as2_key(const schema::PartnerT& partner,
                                    const schema::CertificateT& certificate) {
  for (const auto& sealed : partner.credentials) {
    if (sealed->field == "as2" && std::ranges::contains(sealed->hint, certificate.sha256))
      return sealed.get();
  }
  return nullptr;
}

}  // namespace

void inherit_as2_keys(schema::PartnerT& requested, const schema::PartnerT* current) {
  // The empty box keeps the other stored keys from being inherited.
  requested.credentials.push_back(std::make_unique<schema::SealedT>(schema::SealedT{.field = "as2"}));
  if (!requested.as2) return;
  for (const auto& certificate : requested.as2->certificates) {
    if (find_as2_key(requested, *certificate)) continue;
    const schema::SealedT* stored = current ? find_as2_key(*current, *certificate) : nullptr;
    if (!stored) {
      throw make_invalid_field(
          "as2.key",
          fmt::format("is required for the certificate {}, which has no stored key", certificate->subject));
    }
    requested.credentials.push_back(std::make_unique<schema::SealedT>(*stored));
  }
}

std::string CertificateAlertPlan::format_reason(Timestamp now) const {
  return fmt::format("as2.{} {} at {}: {}", is_local ? "certificate" : "partner_certificate",
                     certificate->expires_at > now ? "expires" : "expired",
                     format_time(certificate->expires_at), certificate->subject);
}

CertificateAlertPlan plan_certificate_alert(const schema::As2T& settings, const CertificateAlert& previous) {
  CertificateAlertPlan plan;
  for (const bool is_local : {true, false}) {
    for (const auto& certificate : is_local ? settings.certificates : settings.partner_certificates) {
      if (plan.certificate && plan.certificate->expires_at <= certificate->expires_at) continue;
      plan = {std::max<Timestamp>(certificate->expires_at - certificate_warning_ms, 1), certificate.get(),
              is_local};
    }
  }
  if (plan.certificate && plan.certificate->expires_at == previous.expires_at)
    plan.due_at = previous.raised_at + certificate_alert_interval_ms;
  return plan;
}

}  // namespace waybill
