#include "projections/task_status/task_filter.hpp"

#include <algorithm>
#include <limits>

#include "events/message/message.hpp"
#include "events/support/buffers.hpp"
#include "events/support/case_folding.hpp"
#include "projections/state_store/labels.hpp"

namespace waybill {
namespace {

template <class Expected, class Value>
bool is_unset_or_equal(const std::optional<Expected>& expected, const Value& value) {
  return !expected || *expected == value;
}

}  // namespace

bool TaskFilter::matches(const TaskGroup& group) const {
  return (statuses.empty() || std::ranges::contains(statuses, group.status)) &&
         (!has_end_time() || is_final(group.status)) &&
         LongRunningFilter{run_states, long_running, was_aborted}.matches(
             {group.run_state, group.long_running, group.was_aborted}) &&
         is_unset_or_equal(service, group.service) && is_unset_or_equal(partner, group.partner) &&
         is_unset_or_equal(queue, group.queue) && is_unset_or_equal(node, group.node) &&
         is_unset_or_equal(is_inbound, group.is_inbound) &&
         (acknowledgements.empty() || std::ranges::contains(acknowledgements, group.acknowledgement)) &&
         (!domains || std::ranges::contains(*domains, group.domain));
}

bool TaskFilter::matches(TaskId id, const schema::TaskSpec& spec) const {
  if (!is_unset_or_equal(idempotency_key, to_view(spec.idempotency_key())) &&
      !(spec.message_type() && to_view(spec.document()->id()) == derive_document_id(*idempotency_key)))
    return false;
  if (document) {
    if (!spec.document()) return false;
    const std::string_view document_id = to_view(spec.document()->id());
    if (document_id.empty() ? format_id(id) != *document : document_id != *document) return false;
  }
  const LabelHashes task_labels = make_labels("", spec);
  // The text is compared too, so that no collision of labels can select a task for an erasure.
  const auto has_attribute = [&](const auto& expected) {
    return spec.attributes() && std::any_of(spec.attributes()->begin(), spec.attributes()->end(),
                                            [&](const schema::Attribute* attribute) {
                                              return to_view(attribute->name()) == expected.first &&
                                                     to_view(attribute->value()) == expected.second;
                                            });
  };
  return std::ranges::all_of(make_required_labels(),
                             [&](LabelHash label) { return std::ranges::contains(task_labels, label); }) &&
         std::ranges::all_of(attributes, has_attribute);
}

bool TaskFilter::matches_failure(std::optional<std::string_view> failure_message) const {
  if (!has_failure_fields()) return true;
  if (!failure_message) return false;
  const std::string folded = fold_case(*failure_message);
  return (!message || folded.contains(*message)) &&
         (!failure_group || compute_failure_group(folded) == *failure_group);
}

LabelHashes TaskFilter::make_required_labels() const {
  LabelHashes labels;
  if (parent) labels.push_back(make_parent_label(*parent));
  if (schedule) labels.push_back(make_schedule_label(*schedule));
  for (const auto& [name, value] : attributes) {
    if (const LabelHash label = make_attribute_label(name, value); !std::ranges::contains(labels, label))
      labels.push_back(label);
  }
  return labels;
}

TaskId TaskFilter::get_first_id() const {
  return std::max(task.value_or(0), created_after ? get_first_id_at(*created_after) : 0);
}

TaskId TaskFilter::get_end_id() const {
  return std::min(task ? *task + 1 : task_id_end,
                  created_before ? get_first_id_at(*created_before) : task_id_end);
}

}  // namespace waybill
