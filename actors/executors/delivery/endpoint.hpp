// The context shared by the transports, and a partner's decoded settings.
#pragma once

#include <memory>
#include <string>

#include "actors/executors/attempt_report.hpp"
#include "actors/executors/delivery/address_policy.hpp"
#include "actors/executors/delivery/credentials.hpp"
#include "actors/executors/delivery/partner_url.hpp"
#include "actors/executors/executor.hpp"
#include "events/commit/frame_source.hpp"

namespace waybill::delivery {

/// Outlives the transports. Read-only, so thread-safe.
struct TransportContext {
  CredentialVault vault;
  AddressPolicy addresses;
  FrameSourceFactory frames;
  Millis connection_max_age_ms;
};

/// One version of a partner's settings, decoded.
struct Endpoint {
  /// Throws if the credentials cannot be decrypted.
  Endpoint(const Assignment& assignment, const CredentialVault& vault)
      : settings(assignment.partner),
        url(PartnerUrl::parse(settings->url)),
        credentials(vault.open(assignment.attempt.domain, assignment.attempt.partner, *settings)) {}

  /// For the directory that `partner` is polled at.
  Endpoint(const schema::EntityT& partner, const CredentialVault& vault)
      : settings(std::make_shared<const schema::PartnerT>(*partner.partner)),
        url(PartnerUrl::parse(get_poll_url(*settings))),
        credentials(vault.open(partner.domain, partner.name, *settings)) {}

  std::shared_ptr<const schema::PartnerT> settings;
  PartnerUrl url;
  Credentials credentials;
};

/// The smaller of the partner's timeout and the task's.
inline Millis get_timeout_ms(const Assignment& assignment) {
  const Millis task_timeout_ms = assignment.attempt.timeout_ms;
  return task_timeout_ms > 0 ? std::min(task_timeout_ms, assignment.partner->timeout_ms)
                             : assignment.partner->timeout_ms;
}

inline schema::ReportT make_report(const schema::AttemptT& attempt, schema::ReportStatus status,
                                   std::string message = {}) {
  return make_attempt_report(get_attempt_key(attempt), status, std::move(message));
}

inline schema::ReportT make_stopped_report(const schema::AttemptT& attempt, StopReason reason) {
  return make_report(
      attempt,
      reason == StopReason::interrupt ? schema::ReportStatus::interrupted : schema::ReportStatus::aborted,
      "the transfer was cancelled");
}

}  // namespace waybill::delivery
