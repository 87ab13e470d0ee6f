#include "tools/server/engine/filter_encoding.hpp"

namespace waybill {

std::unique_ptr<schema::FilterT> encode_filter(const TaskFilter& filter) {
  // A new field fails to compile here. Otherwise another node would erase more than the filter selects.
  const auto& [domains, statuses, run_states, service, partner, queue, schedule, document, node, task, parent,
               long_running, was_aborted, created_after, created_before, attributes, idempotency_key,
               is_inbound, message, failure_group, ended_after, ended_before, acknowledgements] = filter;
  auto table = std::make_unique<schema::FilterT>();
  table->has_domains = domains.has_value();
  if (domains) table->domains = *domains;
  table->statuses = statuses;
  table->run_states = run_states;
  table->service = service.value_or("");
  table->partner = partner.value_or("");
  table->queue = queue.value_or("");
  table->schedule = schedule.value_or("");
  table->document = document.value_or("");
  table->node = node.value_or("");
  table->idempotency_key = idempotency_key.value_or("");
  table->is_inbound = is_inbound;
  table->acknowledgements = acknowledgements;
  table->task = task;
  table->parent = parent;
  table->long_running = long_running;
  table->was_aborted = was_aborted;
  table->created_after = created_after;
  table->created_before = created_before;
  table->message = message.value_or("");
  table->failure_group = failure_group;
  table->ended_after = ended_after;
  table->ended_before = ended_before;
  for (const auto& [name, value] : attributes)
    table->attributes.push_back(
        std::make_unique<schema::NamedValueT>(schema::NamedValueT{.name = name, .value = value}));
  return table;
}

TaskFilter decode_filter(const schema::FilterT& table) {
  const auto decode_name = [](const std::string& name) {
    return name.empty() ? std::nullopt : std::optional(name);
  };
  TaskFilter filter{.domains = table.has_domains ? std::optional(table.domains) : std::nullopt,
                    .statuses = table.statuses,
                    .run_states = table.run_states,
                    .service = decode_name(table.service),
                    .partner = decode_name(table.partner),
                    .queue = decode_name(table.queue),
                    .schedule = decode_name(table.schedule),
                    .document = decode_name(table.document),
                    .node = decode_name(table.node),
                    .task = table.task,
                    .parent = table.parent,
                    .long_running = table.long_running,
                    .was_aborted = table.was_aborted,
                    .created_after = table.created_after,
                    .created_before = table.created_before,
                    .idempotency_key = decode_name(table.idempotency_key),
                    .is_inbound = table.is_inbound,
                    .message = decode_name(table.message),
                    .failure_group = table.failure_group,
                    .ended_after = table.ended_after,
                    .ended_before = table.ended_before,
                    .acknowledgements = table.acknowledgements};
  for (const auto& attribute : table.attributes)
    filter.attributes.emplace_back(attribute->name, attribute->value);
  return filter;
}

}  // namespace waybill
