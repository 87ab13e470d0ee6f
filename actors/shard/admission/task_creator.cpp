#include "actors/shard/admission/task_creator.hpp"

#include "events/task/defaults.hpp"
#include "events/task/delivery_headers.hpp"
#include "events/task/trace_context.hpp"

namespace waybill {
namespace {

TaskDefaults get_task_defaults(const NodeSettings& settings, const DispatchQueue& queue) {
  if (queue.partner) return {.retry = queue.partner->settings->retry.get(), .threshold = settings.threshold};
  if (!queue.service) return {.threshold = settings.threshold};
  const ServicePolicy& service = queue.service->policy;
  return {.retry = service.retry.get(),
          .timeout_ms = service.timeout_ms.value_or(0),
          .kind = service.kind,
          .interruption = service.interruption,
          .on_abort = service.on_abort,
          .threshold = service.threshold.value_or(settings.threshold)};
}

}  // namespace

SubmissionValidator TaskCreator::make_validator(std::string_view domain) const {
  return {tasks, index, domain, [this, domain](std::string_view partner) {
            const DispatchQueue* queue = queues.find_partner(domain, partner);
            return queue ? queue->partner->settings.get() : nullptr;
          }};
}

TaskId TaskCreator::create_task(const SubmissionValidator& validator, std::string_view domain,
                                schema::SubmissionT& submission, std::string_view by,
                                const CreationHandler& on_created) const {
  StoredDocuments documents;
  return create_task(validator, domain, submission, by, documents, on_created);
}

TaskId TaskCreator::create_task(const SubmissionValidator& validator, std::string_view domain,
                                schema::SubmissionT& submission, std::string_view by,
                                StoredDocuments& documents, const CreationHandler& on_created) const {
  submission.spec->steps = submission.steps.size();
  command::Create create = prepare_task(validator, domain, submission, documents);
  const TaskId id = create.id;

  std::vector<command::Create> steps;
  for (const auto& step : submission.steps) {
    step->spec->is_step = true;
    step->spec->parent = format_id(id);
    step->spec->target_node = create.spec->target_node;
    inherit_trace_context(*step->spec, *create.spec);
    inherit_fairness_key(*step->spec, create.spec->fairness_key);
    if (!steps.empty()) step->spec->after = {format_id(steps.back().id)};
    steps.push_back(prepare_task(validator, domain, *step, documents));
  }

  // An agent and its steps are in one commit.
  const CommitLog::Step commit_step(log);
  create_under_parent(std::move(create), by);
  for (command::Create& step : steps) create_under_parent(std::move(step), by);
  if (on_created) on_created(id);
  return id;
}

/// Storing the payloads may take several commits. The Created comes last, so a crash leaves no partial task.
command::Create TaskCreator::prepare_task(const SubmissionValidator& validator, std::string_view domain,
                                          schema::SubmissionT& submission, StoredDocuments& documents) const {
  schema::TaskSpecT& spec = *submission.spec;
  command::Create create{.id = log.allocate_task_id(time.now), .domain = std::string(domain)};
  fill_defaults(spec, get_task_defaults(settings, queues.get_or_create(domain, spec.service, spec.partner)));
  if (spec.awaited) {
    const schema::TaskSpec& parent = tasks.activate_existing(parse_id(spec.parent).value()).spec();
    inherit_attributes(spec, parent);
    inherit_fairness_key(spec, to_view(parent.fairness_key()));
  }
  if (spec.traceparent.empty() && !spec.parent.empty() && !spec.is_step) {
    const schema::TaskSpec& parent = tasks.activate_existing(parse_id(spec.parent).value()).spec();
    set_trace_context(spec, to_view(parent.traceparent()), to_view(parent.tracestate()));
  }
  if (!submission.headers.empty()) create.headers_at = log.append_payload(encode_headers(submission.headers));
  if (!submission.input.empty()) create.input_at = log.append_payload(submission.input);
  if (spec.document) {
    const auto stored = documents.find(spec.document->id);
    create.content_at = stored != documents.end() ? stored->second : store_content(validator, submission);
    if (!spec.document->id.empty()) documents.emplace(spec.document->id, create.content_at);
    if (!spec.service.empty() && submission.input.empty()) create.input_at = create.content_at;
  }
  create.spec = std::move(submission.spec);
  return create;
}

Position TaskCreator::store_content(const SubmissionValidator& validator,
                                    schema::SubmissionT& submission) const {
  const schema::DocumentT& document = *submission.spec->document;
  if (const std::optional<Task> existing = validator.find_task_with_document(document))
    return existing->creation().content_at();
  if (submission.chunks.empty()) return log.append_payload(submission.content);
  uploads.keep_chunks(submission.chunks);
  return log
      .append(FrameKind::chunk_list,
              schema::ChunkListT{.size = document.size, .chunks = std::move(submission.chunks)})
      .position;
}

void TaskCreator::create_under_parent(command::Create create, std::string_view by) const {
  if (const std::optional<TaskId> parent = parse_id(create.spec->parent))
    lifecycle.execute(tasks.activate_existing(*parent), command::Spawn{create.id}, by);
  lifecycle.create_task(std::move(create), by);
}

}  // namespace waybill
