#include "events/edi/tracking.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <ranges>
#include <utility>

#include <fmt/compile.h>
#include <fmt/format.h>

#include "events/support/buffers.hpp"
#include "events/support/hash.hpp"
#include "events/support/limits.hpp"

namespace waybill::edi {
namespace {

using schema::VerdictType;

/// Of one envelope. An older one is dropped.
constexpr std::size_t envelope_verdicts_max = 4;

bool is_rejection(AcknowledgementStatus status) {
  return status == AcknowledgementStatus::REJECTED || status == AcknowledgementStatus::PARTIALLY_ACCEPTED;
}

bool is_unanswered(const SentEnvelope& envelope) {
  return get_envelope_status(envelope) == AcknowledgementStatus::AWAITING;
}

/// What a verdict names: an X12 group, an X12 interchange or an EDIFACT interchange. Each sender id has its
/// own control numbers.
std::string format_subject(VerdictType type, std::string_view sender, std::string_view functional_id,
                           std::string_view number) {
  const std::string_view header = type == VerdictType::contrl ? "UNB"
                                  : type == VerdictType::ta1  ? "ISA"
                                                              : "GS";
  return fmt::format(FMT_COMPILE("{}/{}/{}/{}"), header, normalize_control_number(number), functional_id,
                     sender);
}

std::string format_subject(const Verdict& verdict) {
  return format_subject(verdict.type, verdict.sender, verdict.functional_id, verdict.control_number);
}

/// Omits the interchange's if `previous` has the same, which saves hashing it for each of its groups.
std::vector<std::string> list_subjects(const SentEnvelope& envelope, const SentEnvelope* previous) {
  if (envelope.is_edifact)
    return {format_subject(VerdictType::contrl, envelope.sender, "", envelope.control_number)};
  std::vector subjects{
      format_subject(VerdictType::x12_997, envelope.sender, envelope.functional_id, envelope.control_number)};
  if (!previous || previous->is_edifact || previous->interchange != envelope.interchange ||
      previous->interchange_sender != envelope.interchange_sender)
    subjects.push_back(
        format_subject(VerdictType::ta1, envelope.interchange_sender, "", envelope.interchange));
  return subjects;
}

/// Returns a view of the envelopes of `delivery` that `verdict` names.
auto filter_named_envelopes(const Tracking& delivery, const Verdict& verdict) {
  const auto is_named = [&verdict, is_ta1 = verdict.type == VerdictType::ta1,
                         number = normalize_control_number(verdict.control_number)](const auto& envelope) {
    const std::string& sent_number = is_ta1 ? envelope->interchange : envelope->control_number;
    // The suffix excludes most envelopes at a fraction of the cost of normalizing.
    return sent_number.ends_with(number) && normalize_control_number(sent_number) == number &&
           envelope->is_edifact == (verdict.type == VerdictType::contrl) &&
           (is_ta1 ? envelope->interchange_sender : envelope->sender) == verdict.sender &&
           (is_ta1 || envelope->functional_id == verdict.functional_id);
  };
  return delivery.envelopes | std::views::filter(is_named);
}

Relation get_envelope_relation(const Tracking& delivery, const SentEnvelope& envelope) {
  if (!is_unanswered(envelope)) return Relation::answered;
  return delivery.is_overdue ? Relation::overdue : Relation::awaiting;
}

/// A CONTRL lists only what it rejects, so the sent counts show whether that is everything.
AcknowledgementStatus get_verdict_status(const SentEnvelope& envelope, const Verdict& verdict) {
  const auto is_all = [](std::uint32_t rejected, std::uint32_t sent) { return rejected && rejected >= sent; };
  return is_all(verdict.rejected_message_count, envelope.message_count) ||
                 is_all(verdict.rejected_group_count, envelope.group_count)
             ? AcknowledgementStatus::REJECTED
             : verdict.status;
}

void add_sent_envelopes(Tracking& tracking, const Interchange& interchange) {
  SentEnvelope sent;
  sent.is_edifact = interchange.syntax.is_edifact;
  sent.interchange = sent.control_number = interchange.control_number;
  sent.interchange_sender = sent.sender =
      Segment{interchange.syntax, interchange.header}.get_party_id(sent.is_edifact ? 2 : 6);
  for (const Group& group : interchange.groups | std::views::filter(&Group::needs_acknowledgement)) {
    if (sent.is_edifact) {
      sent.message_count += group.message_count;
      ++sent.group_count;
      continue;
    }
    sent.control_number = group.control_number;
    sent.sender = Segment{interchange.syntax, group.header}.get_party_id(2);
    sent.functional_id = group.functional_id;
    tracking.envelopes.push_back(std::make_unique<SentEnvelope>(sent));
  }
  if (sent.is_edifact) tracking.envelopes.push_back(std::make_unique<SentEnvelope>(sent));
}

}  // namespace

std::optional<Tracking> make_delivery_tracking(const Envelopes& envelopes, Timestamp due_at) {
  Tracking tracking;
  tracking.due_at = due_at;
  tracking.error = envelopes.error;
  tracking.is_incomplete = envelopes.is_incomplete;
  bool has_acknowledgements = false;
  for (const Interchange& interchange : envelopes.interchanges) {
    interchange.needs_acknowledgement() ? add_sent_envelopes(tracking, interchange)
                                        : void(has_acknowledgements = true);
  }
  if (tracking.envelopes.size() > limits::tracked_envelopes_max) {
    tracking.envelopes.resize(limits::tracked_envelopes_max);
    tracking.error =
        fmt::format("the document has more than {} X12 groups and EDIFACT interchanges; split it",
                    limits::tracked_envelopes_max);
    tracking.is_incomplete = true;
  }
  if (!tracking.envelopes.empty()) return tracking;
  if (has_acknowledgements || tracking.error.empty()) return std::nullopt;
  tracking.is_incomplete = true;
  return tracking;
}

AcknowledgementStatus get_envelope_status(const SentEnvelope& envelope) {
  auto status = AcknowledgementStatus::AWAITING;
  for (const auto& verdict : envelope.verdicts) {
    if (verdict->status != AcknowledgementStatus::AWAITING &&
        (!verdict->is_duplicate_notice || status == AcknowledgementStatus::AWAITING))
      status = verdict->status;
  }
  return status;
}

AcknowledgementStatus get_delivery_status(const Tracking& tracking) {
  using enum AcknowledgementStatus;
  auto worst = tracking.is_incomplete ? AWAITING : ACCEPTED;
  bool has_accepted_part = false;
  for (const auto& envelope : tracking.envelopes) {
    const AcknowledgementStatus status = get_envelope_status(*envelope);
    worst = get_worse_status(worst, status);
    has_accepted_part |= status != REJECTED && status != AWAITING;
  }
  if (worst == REJECTED && has_accepted_part) return PARTIALLY_ACCEPTED;
  return worst == AWAITING && tracking.is_overdue ? OVERDUE : worst;
}

AcknowledgementStatus get_inbound_status(const Tracking& tracking) {
  using enum AcknowledgementStatus;
  if (std::ranges::any_of(tracking.received, [](const auto& verdict) { return !verdict->task; }))
    return UNMATCHED;
  if (!tracking.error.empty()) return MALFORMED;
  if (!tracking.generated.empty()) return ANSWERED;
  return tracking.received.empty() ? none : MATCHED;
}

AcknowledgementStatus get_worse_status(AcknowledgementStatus left, AcknowledgementStatus right) {
  using enum AcknowledgementStatus;
  constexpr std::array worst_first{REJECTED, PARTIALLY_ACCEPTED, OVERDUE,   AWAITING, ACCEPTED_WITH_ERRORS,
                                   ACCEPTED, UNMATCHED,          MALFORMED, READING,  ANSWERED,
                                   MATCHED};
  return std::ranges::find(worst_first, left) <= std::ranges::find(worst_first, right) ? left : right;
}

bool has_deadline(const Tracking& tracking) {
  return tracking.due_at && !tracking.is_overdue &&
         (tracking.is_incomplete ||
          std::ranges::any_of(tracking.envelopes, [](const auto& sent) { return is_unanswered(*sent); }));
}

Relation get_relation(const Tracking& delivery, const Verdict& verdict) {
  Relation relation = Relation::none;
  for (const auto& envelope : filter_named_envelopes(delivery, verdict)) {
    if (std::ranges::contains(envelope->verdicts, verdict.identity, &Verdict::identity))
      return Relation::duplicate;
    relation = std::min(relation, get_envelope_relation(delivery, *envelope));
  }
  return relation;
}

bool add_verdict(Tracking& delivery, const Verdict& verdict) {
  const Relation relation = get_relation(delivery, verdict);
  bool has_new_rejection = false;
  for (const auto& envelope : filter_named_envelopes(delivery, verdict)) {
    if (get_envelope_relation(delivery, *envelope) != relation) continue;
    const AcknowledgementStatus before = get_envelope_status(*envelope);
    auto& verdicts = envelope->verdicts;
    verdicts.push_back(std::make_unique<Verdict>(verdict));
    verdicts.back()->status = get_verdict_status(*envelope, verdict);
    const AcknowledgementStatus after = get_envelope_status(*envelope);
    if (verdicts.size() > envelope_verdicts_max) {
      // The oldest may be the one that decides, if the others are receipts and rejections of duplicates.
      std::unique_ptr<Verdict> oldest = std::move(verdicts.front());
      verdicts.erase(verdicts.begin());
      if (get_envelope_status(*envelope) != after) verdicts.front() = std::move(oldest);
    }
    has_new_rejection |= is_rejection(after) && after != before;
    // Only a TA1 answers several envelopes: all groups of its interchange.
    if (verdict.type != VerdictType::ta1) break;
  }
  return has_new_rejection;
}

IndexKeys::IndexKeys(std::string_view domain, std::string_view partner)
    : scope_(fmt::format("{}/{}", domain, partner)) {}

std::uint64_t IndexKeys::make_key(Relation relation, std::string_view subject) const {
  std::uint64_t hash = 0;
  // SHA-256, so that no partner can construct a key that collides with another's.
  std::memcpy(
      &hash,
      sha256(fmt::format(FMT_COMPILE("{}/{}/{}"), scope_, std::to_underlying(relation), subject)).data(),
      sizeof hash);
  // SQLite's integers are signed.
  return hash >> 2 | std::uint64_t{1} << 62;
}

std::uint64_t IndexKeys::make_delivery_key(const Verdict& verdict, Relation relation) const {
  return make_key(relation, relation == Relation::duplicate ? std::string(as_bytes(verdict.identity))
                                                            : format_subject(verdict));
}

std::vector<std::uint64_t> IndexKeys::list_verdict_keys(const Tracking& delivery) const {
  std::vector<std::uint64_t> keys;
  for (const SentEnvelope* previous = nullptr; const auto& envelope : delivery.envelopes) {
    for (const std::string& subject : list_subjects(*envelope, std::exchange(previous, envelope.get())))
      keys.push_back(make_key(Relation::none, subject));
  }
  return keys;
}

std::vector<std::uint64_t> IndexKeys::list_task_keys(const Tracking& tracking) const {
  std::vector<std::uint64_t> keys;
  if (has_deadline(tracking)) keys.push_back(tracking.due_at);
  const SentEnvelope* previous = nullptr;
  for (const auto& envelope : tracking.envelopes) {
    const Relation relation = get_envelope_relation(tracking, *envelope);
    if (previous && get_envelope_relation(tracking, *previous) != relation) previous = nullptr;
    for (const std::string& subject : list_subjects(*envelope, std::exchange(previous, envelope.get())))
      keys.push_back(make_key(relation, subject));
    for (const auto& verdict : envelope->verdicts)
      keys.push_back(make_delivery_key(*verdict, Relation::duplicate));
  }
  for (const auto& verdict : tracking.received) {
    if (is_available(*verdict)) keys.push_back(make_key(Relation::none, format_subject(*verdict)));
  }
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  return keys;
}

}  // namespace waybill::edi
