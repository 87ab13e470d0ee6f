#include "events/task/acknowledgement.hpp"

#include <map>

#include "events/edi/envelope_reader.hpp"
#include "events/support/request_error.hpp"
#include "events/support/text.hpp"

namespace waybill {

AcknowledgementStatus get_initial_acknowledgement(FrameSource& frames, const Task& task,
                                                  const schema::AcknowledgementSettingsT& settings) {
  using enum AcknowledgementStatus;
  const bool is_inbound = task.spec().is_inbound();
  if (!is_inbound && !settings.timeout_ms) return none;
  const ShardId shard = get_task_shard(task.state.id);
  const Payload content = locate_payload(frames, shard, task.creation().content_at());
  if (content.chunks.empty()) return none;
  const std::string_view first_chunk = read_chunk(frames, shard, content.chunks.front());
  if (!edi::starts_with_interchange(first_chunk)) return none;
  const AcknowledgementStatus status = is_inbound ? READING : AWAITING;
  if (content.chunks.size() > 1) return status;

  // A document with nothing to track gets no further event.
  const edi::Envelopes envelopes = edi::read_envelopes(first_chunk);
  const bool is_tracked = is_inbound
                              ? settings.generate || !envelopes.verdicts.empty() || !envelopes.error.empty()
                              : edi::make_delivery_tracking(envelopes, 0).has_value();
  return is_tracked ? status : none;
}

void check_trackable(std::string_view content) {
  if (!edi::starts_with_interchange(content)) return;
  edi::EnvelopeReader reader;
  reader.append(content.substr(0, chunk_bytes));
  const edi::Envelopes envelopes =
      content.size() <= chunk_bytes ? std::move(reader).finish() : reader.get_envelopes();
  const std::optional<edi::Tracking> tracking = edi::make_delivery_tracking(envelopes, 0);
  if (!tracking || !tracking->envelopes.empty()) return;
  throw RequestError(ErrorKind::invalid_request, "malformed_envelope",
                     "document has a malformed envelope, so no acknowledgement could match it: " +
                         to_valid_utf8(tracking->error));
}

Position get_tracking_position(FrameSource& frames, const TaskState& task) {
  // Any other event on a DONE task restarts or erases it.
  return task.acknowledgement == AcknowledgementStatus::none
             ? 0
             : read_event(frames, task.id, task.last).tracking_at();
}

std::unique_ptr<edi::Tracking> read_tracking(FrameSource& frames, const TaskState& task,
                                             std::size_t bytes_max) {
  const ShardId shard = get_task_shard(task.id);
  const Position position = get_tracking_position(frames, task);
  if (!position || locate_payload(frames, shard, position).size > bytes_max) return nullptr;
  const std::string bytes = read_payload(frames, shard, position);
  // A bundle's payloads can be forged.
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  if (!verifier.VerifyBuffer<schema::Tracking>(nullptr)) return nullptr;
  return std::make_unique<edi::Tracking>(unpack<schema::Tracking>(bytes));
}

AcknowledgementStatus get_document_acknowledgement(FrameSource& frames, std::span<const TaskState> tasks) {
  std::map<std::string, AcknowledgementStatus> by_partner;
  for (const TaskState& task : tasks) {
    if (task.acknowledgement != AcknowledgementStatus::none)
      by_partner[std::string(to_view(read_event(frames, task.id, task.last).partner()))] =
          task.acknowledgement;
  }
  auto worst = AcknowledgementStatus::none;
  for (const auto& [partner, status] : by_partner) worst = edi::get_worse_status(worst, status);
  return worst;
}

}  // namespace waybill
