#include "events/task/attempt_records.hpp"

#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include "events/support/text.hpp"
#include "events/task/evidence.hpp"
#include "events/task/task.hpp"

namespace waybill {
namespace {

/// The values of a repeated name are joined with commas (RFC 9110, 5.3).
void write_evidence_headers(JsonWriter& json, std::string_view lines) {
  if (lines.empty()) {
    json.null();
    return;
  }
  std::vector<std::pair<std::string, std::string>> headers;
  absl::flat_hash_map<std::string, std::size_t> indexes;
  // First, since two different invalid names may become the same.
  const std::string text = to_valid_utf8(lines);
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    std::pair<std::string, std::string> header = absl::StrSplit(line, absl::MaxSplits(':', 1));
    absl::StripLeadingAsciiWhitespace(&header.second);
    absl::StripTrailingAsciiWhitespace(&header.second);
    const auto [entry, is_new] = indexes.try_emplace(absl::AsciiStrToLower(header.first), headers.size());
    if (is_new) {
      headers.push_back(std::move(header));
    } else {
      headers[entry->second].second.append(", ").append(header.second);
    }
  }
  json.begin_object();
  for (const auto& [name, value] : headers) json.key(name).string(value);
  json.end_object();
}

void write_evidence(JsonWriter& json, const AttemptRecord& attempt) {
  const Evidence evidence = decode_evidence(attempt.outcome_evidence);
  json.key("url").string_or_null(evidence.url.empty() ? decode_evidence(attempt.start_evidence).url
                                                      : evidence.url);
  json.key("status_code");
  evidence.status_code ? json.number(*evidence.status_code) : json.null();
  write_evidence_headers(json.key("request_headers"), evidence.request_headers);
  write_evidence_headers(json.key("response_headers"), evidence.response_headers);
  json.member_if_set("mdn", attempt.mdn);
  if (to_valid_utf8(attempt.mdn) != attempt.mdn)
    json.key("mdn_base64").string(absl::Base64Escape(attempt.mdn));
}

}  // namespace

AttemptRecord read_attempt(FrameSource& frames, const TaskState& task, const HistoryIndex& history,
                           std::size_t attempt_index) {
  const ShardId shard = get_task_shard(task.id);
  const AttemptPositions positions = history.attempts.at(attempt_index);
  AttemptRecord attempt;
  attempt.number = attempt_index + 1;
  const schema::Event& attempted = read_event(frames, task.id, positions.attempted);
  attempt.seq = attempted.seq();
  attempt.is_delivery = !to_view(attempted.partner()).empty();
  attempt.started_at = attempted.at();
  attempt.node = to_view(attempted.node());
  attempt.worker = to_view(attempted.worker());
  attempt.start_evidence = read_payload(frames, shard, attempted.evidence_at());
  if (!positions.outcome) return attempt;

  const schema::Event& outcome = read_event(frames, task.id, positions.outcome);
  attempt.outcome = outcome.type();
  attempt.ended_at = outcome.at();
  attempt.transport_time_ms = outcome.transport_time_ms();
  attempt.cause = outcome.cause();
  attempt.message = to_view(outcome.message());
  // The next read invalidates `outcome`.
  const Position output_at = outcome.output_at(), evidence_at = outcome.evidence_at(),
                 mdn_at = outcome.mdn_at();
  attempt.output = read_payload(frames, shard, output_at);
  attempt.outcome_evidence = read_payload(frames, shard, evidence_at);
  attempt.mdn = read_payload(frames, shard, mdn_at);
  return attempt;
}

std::vector<AttemptRecord> read_attempts(FrameSource& frames, const TaskState& task) {
  HistoryIndex history;
  history.update(frames, task);
  std::vector<AttemptRecord> attempts;
  for (std::size_t index = 0; index < history.attempts.size(); ++index)
    attempts.push_back(read_attempt(frames, task, history, index));
  return attempts;
}

void write_attempt(JsonWriter& json, const AttemptRecord& attempt) {
  json.begin_object().key("number").number(attempt.number).key("seq").number(attempt.seq);
  json.key("started_at").time(attempt.started_at).key("ended_at").time_or_null(attempt.ended_at);
  json.key("transport_time_ms");
  attempt.outcome ? json.number(attempt.transport_time_ms) : json.null();
  json.key("node").string_or_null(attempt.node).key("worker").string_or_null(attempt.worker);
  json.key("outcome").string_or_null(attempt.outcome ? EnumNameEventType(*attempt.outcome) : "");
  const bool has_cause = attempt.is_delivery && attempt.outcome == EventType::Failed;
  json.key("cause").string_or_null(has_cause ? EnumNameFailureCause(attempt.cause) : "");
  json.key("message").string_or_null(attempt.message);
  json.key("output").raw(attempt.output.empty() ? std::string_view("null") : attempt.output);
  if (attempt.is_delivery) write_evidence(json, attempt);
  json.end_object();
}

}  // namespace waybill
