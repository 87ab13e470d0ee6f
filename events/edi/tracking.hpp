// The rules that match acknowledgements to sent envelopes, and derive a task's acknowledgement status.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "events/edi/envelopes.hpp"
#include "events/support/time.hpp"

namespace waybill::edi {

/// Of a delivery or an inbound document.
using Tracking = schema::TrackingT;
using SentEnvelope = schema::SentEnvelopeT;

/// What a delivery with these envelopes waits for. Nullopt if it has only acknowledgements.
std::optional<Tracking> make_delivery_tracking(const Envelopes& envelopes, Timestamp due_at);

/// AWAITING until a verdict accepts or rejects it. The latest verdict counts, except that the rejection of a
/// duplicate overrides no other.
AcknowledgementStatus get_envelope_status(const SentEnvelope& envelope);
AcknowledgementStatus get_delivery_status(const Tracking& tracking);
/// `none` if there is nothing to report.
AcknowledgementStatus get_inbound_status(const Tracking& tracking);
/// The one of two deliveries' statuses that needs attention first.
AcknowledgementStatus get_worse_status(AcknowledgementStatus left, AcknowledgementStatus right);
/// Whether `due_at` still applies.
bool has_deadline(const Tracking& tracking);

/// How a delivery relates to a verdict. If a partner has several deliveries with its control number, the
/// first of these decides.
enum class Relation : std::uint8_t {
  /// It has this very verdict.
  duplicate,
  awaiting,
  overdue,
  /// It has another verdict for the envelope.
  answered,
  none
};

Relation get_relation(const Tracking& delivery, const Verdict& verdict);
/// Adds `verdict` to the envelopes that it answers. Returns whether that rejects any of them anew.
bool add_verdict(Tracking& delivery, const Verdict& verdict);

/// The keys under which the tasks of one partner are indexed. A key is a due time, or else a hash that is
/// above every time.
class IndexKeys {
 public:
  IndexKeys(std::string_view domain, std::string_view partner);

  /// Finds the deliveries that have `relation` to `verdict`.
  std::uint64_t make_delivery_key(const Verdict& verdict, Relation relation) const;
  /// Finds the inbound documents that have an available verdict for one of the delivery's envelopes.
  std::vector<std::uint64_t> list_verdict_keys(const Tracking& delivery) const;
  /// All keys of a task, sorted.
  std::vector<std::uint64_t> list_task_keys(const Tracking& tracking) const;

 private:
  std::uint64_t make_key(Relation relation, std::string_view subject) const;

  std::string scope_;
};

/// Whether a delivery that is sent later may still take `verdict`.
inline bool is_available(const Verdict& verdict) { return !verdict.task || verdict.is_repeat; }

}  // namespace waybill::edi
