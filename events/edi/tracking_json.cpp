#include "events/edi/tracking_json.hpp"

namespace waybill::edi {
namespace {

void write_verdict_members(JsonWriter& out, const Verdict& verdict) {
  using enum schema::VerdictType;
  const schema::VerdictType type = verdict.type;
  out.key("type").string(type == x12_997 ? "997" : type == x12_999 ? "999" : type == ta1 ? "TA1" : "CONTRL");
  out.key("status").string(EnumNameAcknowledgementStatus(verdict.status));
  out.key("message").string_or_null(verdict.message).key("task");
  verdict.task ? out.id(verdict.task) : out.null();
}

void write_sent_envelope(JsonWriter& out, const SentEnvelope& envelope) {
  out.begin_object().key("type").string(envelope.is_edifact ? "interchange" : "group");
  out.key("interchange").string(envelope.interchange).key("control_number").string(envelope.control_number);
  out.key("functional_id").string_or_null(envelope.functional_id);
  out.key("status").string(EnumNameAcknowledgementStatus(get_envelope_status(envelope)));
  out.key("responses").begin_array();
  for (const auto& verdict : envelope.verdicts) {
    write_verdict_members(out.begin_object(), *verdict);
    out.key("at").time(verdict->at).end_object();
  }
  out.end_array().end_object();
}

}  // namespace

void write_tracking(JsonWriter& out, AcknowledgementStatus status, const Tracking* tracking) {
  out.begin_object().key("status").string(EnumNameAcknowledgementStatus(status));
  if (!tracking) return void(out.end_object());
  out.key("due_at").time_or_null(tracking->due_at).key("error").string_or_null(tracking->error);
  out.key("envelopes").begin_array();
  for (const auto& envelope : tracking->envelopes) write_sent_envelope(out, *envelope);
  out.end_array().key("received").begin_array();
  for (const auto& verdict : tracking->received) {
    write_verdict_members(out.begin_object(), *verdict);
    out.key("control_number").string(verdict->control_number);
    out.key("functional_id").string_or_null(verdict->functional_id).end_object();
  }
  out.end_array().key("generated").begin_array();
  for (const std::uint64_t task : tracking->generated) out.id(task);
  out.end_array().end_object();
}

}  // namespace waybill::edi
