#include "actors/shard/state/partner_changes.hpp"

#include "events/partner/decide.hpp"

namespace waybill {

void PartnerChanges::execute(DispatchQueue& queue, const PartnerCommand& command, std::string_view by) const {
  PartnerState& partner = *queue.partner;
  const std::optional<EntityChange> change = decide_partner(partner.entity, command, {time.now, by});
  if (!change) return;
  const bool was_held = queue.is_held();
  const CommitLog::Step step(log);
  log.append(FrameKind::change, *change);
  apply(partner.entity, *change);
  if (change->verb == ChangeType::release) partner.breaker.outage_count = 0;
  if (queue.is_held() != was_held) {
    start_reconciliation(queue);
    alerts.raise_alert(queue.key.domain, was_held ? alert_type::partner_released : alert_type::partner_held,
                       {.subject = EntityType::partner, .name = queue.key.partner, .reason = change->reason});
  }
  queues.mark_dirty(queue);
}

void PartnerChanges::start_reconciliation(DispatchQueue& queue) const {
  queue.partner->reconcile_cursor = Rank{};
  queues.mark_dirty(queue);
}

void PartnerChanges::check_certificates(DispatchQueue& queue) const {
  PartnerState& partner = *queue.partner;
  if (!partner.settings->as2) return;
  const CertificateAlertPlan plan = plan_certificate_alert(*partner.settings->as2, partner.certificate_alert);
  if (!plan.due_at) return;
  if (plan.due_at > time.now) return queues.schedule_wakeup(queue, plan.due_at);
  partner.certificate_alert = {time.now, plan.certificate->expires_at};
  alerts.raise_alert(
      queue.key.domain, alert_type::certificate_expiring,
      {.subject = EntityType::partner, .name = queue.key.partner, .reason = plan.format_reason(time.now)});
  queues.mark_dirty(queue);
}

}  // namespace waybill
