#include "events/task/validation.hpp"

#include <utility>

#include <fmt/format.h>

#include "events/partner/decide.hpp"
#include "events/support/limits.hpp"
#include "events/support/request_error.hpp"
#include "events/task/acknowledgement.hpp"
#include "events/task/delivery_headers.hpp"
#include "events/task/document_check.hpp"
#include "events/task/keys.hpp"

namespace waybill {
namespace {

std::string make_spec_key(std::string_view domain, const schema::TaskSpecT& spec) {
  return make_scoped_key(domain, spec.partner, spec.mediation_key, spec.idempotency_key);
}

void measure_document(schema::SubmissionT& submission) {
  schema::DocumentT* document = submission.spec->document.get();
  if (!document || !submission.has_content || !submission.chunks.empty()) return;
  document->size = submission.content.size();
  if (document->sha256.empty()) document->sha256 = to_hex(sha256(submission.content));
}

}  // namespace

std::uint64_t compute_fingerprint(schema::SubmissionT& submission) {
  measure_document(submission);
  // A repeat of a request comes from another span.
  schema::TaskSpecT& spec = *submission.spec;
  std::string traceparent = std::exchange(spec.traceparent, {});
  std::string tracestate = std::exchange(spec.tracestate, {});
  thread_local flatbuffers::FlatBufferBuilder builder;
  std::uint64_t hash = fast_hash(submission.input, fast_hash(pack(builder, spec)));
  spec.traceparent = std::move(traceparent);
  spec.tracestate = std::move(tracestate);
  // The fingerprint is published, so it must not confirm a guess of a header's value.
  for (const auto& header : submission.headers) hash = fast_hash(header->name, hash);
  for (const auto& step : submission.steps) hash = fast_hash(as_bytes(compute_fingerprint(*step)), hash);
  return hash;
}

std::optional<Task> SubmissionValidator::find_task_with_key(const schema::TaskSpecT& spec) const {
  return spec.idempotency_key.empty() ? std::nullopt
                                      : find_task_with_scoped_key(make_spec_key(domain_, spec));
}

std::optional<Task> SubmissionValidator::find_task_with_scoped_key(const std::string& scoped_key) const {
  const TaskId id = index_.find_by_key(scoped_key);
  std::optional<Task> task = id ? tasks_.find_task(id) : std::nullopt;
  return task && !task->state.is_erased ? task : std::nullopt;
}

std::optional<Task> SubmissionValidator::find_task_with_document(const schema::DocumentT& document) const {
  if (document.id.empty()) return std::nullopt;
  for (TaskId id = task_id_end; (id = index_.find_by_document(domain_, document.id, id));) {
    std::optional<Task> task = tasks_.find_task(id);
    if (!task || task->state.is_erased) continue;
    // A task whose stored bytes are wrong must not supply them to another.
    return check_stored_document(tasks_.frames(), *task).empty() ? task : std::nullopt;
  }
  return std::nullopt;
}

bool SubmissionValidator::validate(schema::SubmissionT& submission) {
  // A repeat is answered even if its parent has ended, or its partner was deleted, since.
  if (!submission.spec->idempotency_key.empty() && !check_idempotency_key(submission)) return false;
  check_references(submission);
  return true;
}

bool SubmissionValidator::check_idempotency_key(schema::SubmissionT& submission) {
  schema::TaskSpecT& spec = *submission.spec;
  const std::uint64_t fingerprint = spec.fingerprint = compute_fingerprint(submission);
  std::string scoped_key = make_spec_key(domain_, spec);
  const std::optional<Task> existing = find_task_with_scoped_key(scoped_key);
  const auto [expected, is_first] = fingerprints_.try_emplace(
      std::move(scoped_key), existing ? existing->spec().fingerprint() : fingerprint);
  // Like a checkpoint, a workflow's first call wins, even if a replay computes another input.
  const bool is_repeated_call = existing && spec.awaited && existing->spec().awaited() &&
                                to_view(existing->spec().parent()) == spec.parent;
  if (expected->second != fingerprint && !is_repeated_call) {
    throw RequestError(
        ErrorKind::conflict, "idempotency_conflict",
        fmt::format("idempotency_key \"{}\" was used for a different request{}; use a new key",
                    spec.idempotency_key, existing ? ", task " + format_id(existing->state.id) : ""),
        "idempotency_key");
  }
  return is_first && !existing;
}

void SubmissionValidator::check_references(schema::SubmissionT& submission) {
  const schema::TaskSpecT& spec = *submission.spec;
  const schema::PartnerT* partner = spec.partner.empty() ? nullptr : find_partner_(spec.partner);
  if (!spec.partner.empty() && !partner) {
    throw RequestError(ErrorKind::invalid_request, "unknown_partner",
                       fmt::format("partner {0} does not exist; PUT /v1/partners/{0} first", spec.partner),
                       "partner");
  }
  if (partner && !spec.is_inbound) check_has_url(spec.partner, *partner);
  if (partner) check_delivery_headers(submission.headers, *partner);
  if (spec.document) check_document(submission);
  if (partner && partner->acknowledgement && partner->acknowledgement->timeout_ms && !spec.is_inbound)
    check_trackable(submission.content);
  for (const std::string& dependency : spec.after) {
    if (dependencies_.contains(dependency)) continue;
    get_referenced_task("after", dependency);
    dependencies_.insert(dependency);
  }
  if (!spec.parent.empty()) check_parent(spec.parent);

  std::size_t spec_bytes = submission.steps.empty() ? 0 : pack(spec).size();
  for (const auto& step : submission.steps) {
    const schema::TaskSpecT& step_spec = *step->spec;
    if (!step_spec.parent.empty() || !step_spec.after.empty() || !step_spec.mediation_key.empty() ||
        !step_spec.idempotency_key.empty() || !step->steps.empty()) {
      throw make_invalid_field(
          "steps", "cannot have a parent, after, keys or steps of their own; put those on the agent");
    }
    check_references(*step);
    spec_bytes += pack(step_spec).size();
  }
  if (spec_bytes > limits::spec_bytes_max)
    throw make_too_large(
        fmt::format("steps must be at most {} bytes, excluding their payloads", limits::spec_bytes_max),
        "steps");
}

void SubmissionValidator::check_document(schema::SubmissionT& submission) {
  schema::DocumentT& document = *submission.spec->document;
  const bool has_bytes = submission.has_content || !submission.chunks.empty();
  if (document.id.empty()) {
    if (!has_bytes) throw make_invalid_field("document", "needs content, or the id of a known document");
    if (submission.chunks.empty()) document.size = submission.content.size();
    return;
  }

  measure_document(submission);
  auto known = documents_.find(document.id);
  if (known == documents_.end()) {
    const std::optional<Task> existing = find_task_with_document(document);
    if (!existing && !has_bytes) {
      throw RequestError(ErrorKind::invalid_request, "unknown_document",
                         fmt::format("document.id \"{}\" is not known; send its content", document.id),
                         "document.id");
    }
    known = documents_.emplace(document.id, document).first;
    if (existing) existing->spec().document()->UnPackTo(&known->second);
  }
  if (!has_bytes) {
    document = known->second;
  } else if (document.sha256 != known->second.sha256) {
    throw RequestError(
        ErrorKind::conflict, "document_conflict",
        fmt::format("document.id \"{}\" is known with other bytes; use a new id", document.id));
  }
}

Task SubmissionValidator::get_referenced_task(std::string_view field, const std::string& id) const {
  const std::optional<TaskId> parsed = parse_id(id);
  std::optional<Task> task = parsed ? tasks_.find_task(*parsed) : std::nullopt;
  if (task && task->domain() == domain_) return std::move(*task);
  throw RequestError(ErrorKind::invalid_request, "unknown_task",
                     fmt::format("{} names {}, which is not a task in domain {}", field, id, domain_),
                     std::string(field));
}

void SubmissionValidator::check_parent(const std::string& parent_id) const {
  std::optional<Task> ancestor = get_referenced_task("parent", parent_id);
  if (is_final(ancestor->state.status)) {
    throw RequestError(ErrorKind::conflict, "parent_final",
                       fmt::format("parent {} is {}, and a task that has ended accepts no more children",
                                   parent_id, get_status_name(ancestor->state.status)));
  }
  for (std::size_t depth = 1; ancestor; ++depth, ancestor = tasks_.find_parent(*ancestor)) {
    if (depth > limits::ancestors_max)
      throw make_invalid_field("parent",
                               fmt::format("has too many ancestors; the limit is {}", limits::ancestors_max));
  }
}

}  // namespace waybill
