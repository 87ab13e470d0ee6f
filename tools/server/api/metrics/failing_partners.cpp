#include "tools/server/api/metrics/failing_partners.hpp"

namespace waybill::api {

void FailingPartners::add_event(const schema::Event& event) {
  constexpr Millis expiry_check_interval_ms = 1'000;
  const bool is_failure =
      event.type() == schema::EventType::Failed || event.type() == schema::EventType::Aborted;
  if (!is_failure || !event.attempt_seq() || !event.partner() || event.is_inbound()) return;
  const std::lock_guard lock(mutex_);
  if (event.at() >= expiry_checked_at_ + expiry_check_interval_ms) remove_expired(event.at());
  if (PartnerFailures* failures = failures_.find_or_add(event.domain()->str(), event.partner()->str()))
    *failures = {failures->attempt_count + 1, event.at()};
}

PartnerValues<PartnerFailures> FailingPartners::copy_failures(Timestamp now) {
  const std::lock_guard lock(mutex_);
  remove_expired(now);
  return failures_;
}

void FailingPartners::remove_expired(Timestamp now) {
  expiry_checked_at_ = now;
  failures_.erase_if([&](const std::string&, const PartnerFailures& failures) {
    return failures.last_failure_at + retention_ms <= now;
  });
}

}  // namespace waybill::api
