// The messages that waybill publishes about its own events.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "events/entity/entity.hpp"

namespace waybill {

using Alert = schema::AlertT;
using AlertDigest = schema::AlertDigestT;

namespace alert_type {
inline constexpr std::string_view task_failed = "waybill.task.failed";
inline constexpr std::string_view task_aborted = "waybill.task.aborted";
inline constexpr std::string_view partner_held = "waybill.partner.held";
inline constexpr std::string_view partner_released = "waybill.partner.released";
inline constexpr std::string_view schedule_suspended = "waybill.schedule.suspended";
inline constexpr std::string_view certificate_expiring = "waybill.certificate.expiring";
inline constexpr std::string_view acknowledgement_rejected = "waybill.acknowledgement.rejected";
inline constexpr std::string_view acknowledgement_overdue = "waybill.acknowledgement.overdue";
}  // namespace alert_type

bool is_alert_type(std::string_view type);

/// What a subscription can select an alert by: `partner`, `service` or `schedule`.
std::vector<std::unique_ptr<schema::AttributeT>> make_alert_attributes(const Alert& alert);

/// The size of a digest is bounded. Returns whether `alert` is about a subject that it did not have.
bool add_alert(AlertDigest& digest, const Alert& alert);

/// The document of the task that `digest` becomes.
std::string format_alert_document(std::string_view domain, const AlertDigest& digest);

}  // namespace waybill
