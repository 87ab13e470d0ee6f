#include "tests/simulation/acknowledgement_audit.hpp"

#include <algorithm>

#include "events/edi/envelope_reader.hpp"
#include "events/task/acknowledgement.hpp"

namespace waybill::simulation {
namespace {

/// Returns the id of the inbound document that an FA task acknowledges. Empty for any other task.
std::string_view get_acknowledged_document(const TaskRecord& task) {
  if (!task.spec().attributes() || task.spec().resubmitted_from()) return {};
  for (const schema::Attribute* attribute : *task.spec().attributes()) {
    if (to_view(attribute->name()) == "acknowledges") return to_view(attribute->value());
  }
  return {};
}

void check_generated_tasks(World& world, History& history) {
  // The key is the domain, the inbound document's id and the acknowledged control number.
  std::map<std::tuple<std::string_view, std::string_view, std::string>, std::ptrdiff_t> fa_task_counts;
  std::set<std::pair<const QueueRecord*, std::string>> control_numbers;
  for (const auto& [id, task] : history.tasks) {
    const std::string_view document = get_acknowledged_document(task);
    if (document.empty()) continue;
    const edi::Envelopes envelopes =
        edi::read_envelopes(read_payload(history, get_task_shard(id), task.creation().content_at()));
    if (!world.require(envelopes.error.empty() && envelopes.verdicts.size() == 1,
                       "FA task {} does not contain exactly one valid acknowledgement", task.name()))
      return;
    const std::string& control_number = envelopes.interchanges.at(0).control_number;
    world.require(control_numbers.emplace(task.queue, edi::normalize_control_number(control_number)).second,
                  "FA task {} reuses the control number {}", task.name(), control_number);

    // A repeated request creates another inbound task if the first was erased or removed.
    const auto inbound_count = std::ranges::count_if(task.queue->tasks, [&](const TaskRecord* other) {
      return other->spec().is_inbound() && to_view(other->spec().document()->id()) == document;
    });
    const std::string& acknowledged_number = envelopes.verdicts.front().control_number;
    world.require(++fa_task_counts[{task.domain(), document, acknowledged_number}] <= inbound_count,
                  "FA task {} acknowledges interchange {} of document {} again", task.name(),
                  acknowledged_number, document);
  }
}

void check_unmatched_verdicts(World& world, History& history, const TaskRecord& inbound) {
  const std::unique_ptr<edi::Tracking> received = read_tracking(history, inbound.state);
  if (!received) return;
  for (const TaskRecord* delivery : inbound.queue->tasks) {
    // A verdict may be too old for a delivery that was submitted after it.
    if (delivery->removal_commit || delivery->state.id > inbound.state.id) continue;
    const std::unique_ptr<edi::Tracking> sent = read_tracking(history, delivery->state);
    if (!sent) continue;
    for (const auto& verdict : received->received) {
      const edi::Relation relation = edi::get_relation(*sent, *verdict);
      world.require(
          verdict->task || (relation != edi::Relation::awaiting && relation != edi::Relation::overdue),
          "{} remains UNMATCHED although delivery {} awaits it", inbound.name(), delivery->name());
    }
  }
}

}  // namespace

void check_acknowledgement_deadlines(World& world, History& history) {
  for (const auto& [id, task] : history.tasks) {
    if (!is_acknowledgement_pending(task.state.acknowledgement)) continue;
    // Unread envelopes are due when the task becomes DONE.
    const std::unique_ptr<edi::Tracking> tracking = read_tracking(history, task.state);
    const Timestamp due_at = tracking ? tracking->due_at : task.state.updated_at;
    world.require(due_at > world.clock.now(), "{} remains {} after its due time {}", task.name(),
                  EnumNameAcknowledgementStatus(task.state.acknowledgement), due_at);
  }
}

void check_final_acknowledgements(World& world, History& history) {
  check_generated_tasks(world, history);
  for (const auto& [id, task] : history.tasks) {
    world.require(!is_acknowledgement_pending(task.state.acknowledgement), "{} stays {}", task.name(),
                  EnumNameAcknowledgementStatus(task.state.acknowledgement));
    if (!task.removal_commit && task.state.acknowledgement == AcknowledgementStatus::UNMATCHED)
      check_unmatched_verdicts(world, history, task);
  }
}

}  // namespace waybill::simulation
