#include "actors/shard/acknowledgements/acknowledgement_generator.hpp"

#include <fmt/format.h>

#include "events/edi/acknowledgement_writer.hpp"
#include "events/task/trace_context.hpp"

namespace waybill {
namespace {

/// It has no document yet.
schema::SubmissionT make_fa_submission(const Task& inbound, std::size_t interchange_index) {
  schema::SubmissionT submission;
  schema::TaskSpecT& spec = *(submission.spec = std::make_unique<schema::TaskSpecT>());
  spec.partner = to_view(inbound.spec().partner());
  spec.retry = std::make_unique<Retry>(find_retry_preset("fa").value());
  spec.idempotency_key = fmt::format("acknowledgement/{}/{}", format_id(inbound.state.id), interchange_index);
  spec.attributes.push_back(std::make_unique<schema::AttributeT>(schema::AttributeT{
      .name = "acknowledges", .value = std::string(to_view(inbound.spec().document()->id()))}));
  set_trace_context(spec, to_view(inbound.spec().traceparent()), to_view(inbound.spec().tracestate()));
  return submission;
}

}  // namespace

void AcknowledgementGenerator::load(const Entity& counter) {
  last_control_numbers_[{counter.domain, counter.name}] = counter.runtime_state->last_control_number;
}

std::vector<TaskId> AcknowledgementGenerator::create_tasks(const Task& inbound,
                                                           const edi::Envelopes& envelopes,
                                                           const schema::AcknowledgementSettingsT& settings) {
  const SubmissionValidator validator = creator_.make_validator(inbound.domain());
  std::vector<TaskId> ids;
  for (const edi::Interchange& interchange : envelopes.interchanges) {
    if (!interchange.needs_acknowledgement()) continue;
    schema::SubmissionT submission = make_fa_submission(inbound, ids.size());
    if (const std::optional<Task> existing = validator.find_task_with_key(*submission.spec)) {
      ids.push_back(existing->state.id);
      continue;
    }
    const std::uint32_t control_number = allocate_control_numbers(
        inbound, edi::count_control_numbers(interchange), settings.first_control_number);
    submission.content = edi::write_acknowledgement(interchange, control_number, time_.now);
    submission.has_content = true;
    submission.spec->document = std::make_unique<schema::DocumentT>(schema::DocumentT{
        .content_type = interchange.syntax.is_edifact ? "application/edifact" : "application/edi-x12",
        .size = submission.content.size()});
    ids.push_back(creator_.create_task(validator, inbound.domain(), submission, by_server));
  }
  return ids;
}

std::uint32_t AcknowledgementGenerator::allocate_control_numbers(const Task& inbound, std::uint32_t count,
                                                                 std::uint32_t minimum) {
  Entity counter;
  counter.subject = EntityType::control_number;
  counter.domain = inbound.domain();
  counter.name = to_view(inbound.spec().partner());
  std::uint32_t& last = last_control_numbers_[{counter.domain, counter.name}];
  const std::uint32_t first = edi::get_next_control_number(last, count, minimum);
  counter.runtime_state = std::make_unique<EntityState>();
  counter.runtime_state->last_control_number = last = first + count - 1;
  log_.append(FrameKind::change, make_change(ChangeType::put, counter, {time_.now}));
  return first;
}

}  // namespace waybill
