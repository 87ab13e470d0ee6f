#include "tests/simulation/random_workload.hpp"

#include <algorithm>

#include "tests/simulation/edi_documents.hpp"

namespace waybill::simulation {

using schema::Action;
using test::make_entity_change;
using test::to_unique_ptr;

RandomWorkload::RandomWorkload(World& world, History& history, Client& client, std::string domain)
    : world_(world), history_(history), client_(client), domain_(std::move(domain)) {
  const auto pick_probability = [&] { return world.random_choice({0.0, 0.15, 0.5}); };
  const auto pick_weight = [&] { return world.random_choice({0, 1, 3}); };
  weights_ = {pick_probability(),     pick_probability(), pick_probability(), pick_probability(),
              pick_probability() / 3, pick_probability(), pick_probability(), pick_probability(),
              pick_probability(),     3 * pick_weight(),  pick_weight(),      pick_weight(),
              pick_weight(),          pick_weight()};
  for (const std::string_view service : {local_service, claimed_service}) {
    if (world.random_bool(0.6) || history.partitioned_services.contains(service))
      services_.emplace_back(service);
  }
  if (world.random_bool(0.35)) services_.emplace_back(workflow_service);
  for (const char* partner : {"plain", "limited", "ordered"}) {
    if (world.random_bool(0.5)) partners_.emplace_back(partner);
  }
  if (services_.empty() && partners_.empty()) services_.emplace_back(claimed_service);
  has_edi_partner_ = world.random_bool(0.25);

  schema::ChangeEntityT queue =
      make_entity_change(ChangeType::put, EntityType::queue, std::string(queue_name));
  queue.entity->queue = to_unique_ptr(schema::QueueT{});
  client.send_with_retry(domain_, std::move(queue), [this](const Reply&) {
    for (const std::string& partner : partners_) put_partner(partner);
    if (has_edi_partner_) put_partner(std::string(edi_partner));
  });
}

void RandomWorkload::send_random_request() {
  if (has_workflows() && world_.random_bool(0.2)) return send_signal();
  if (has_edi_partner_ && world_.random_bool(0.15)) return receive_orders();
  const Weights& weights = weights_;
  int draw = world_.random_below(10 + weights.actions + weights.holds + weights.edits + weights.schedules +
                                 weights.cleanups);
  if ((draw -= weights.actions) < 0)
    return act_on_tasks(
        world_.random_choice({Action::interrupt, Action::resubmit, Action::restart, Action::retry}));
  if ((draw -= weights.holds) < 0) return hold_or_drain();
  if ((draw -= weights.edits) < 0) return put_partner(pick_partner());
  if ((draw -= weights.schedules) < 0) return change_schedule();
  if ((draw -= weights.cleanups) < 0)
    return act_on_tasks(world_.random_choice({Action::remove, Action::erase}));
  if (const TaskRecord* task = draw == 0 ? history_.find(pick_task()) : nullptr)
    return describe_via_shard(*task);
  submit();
}

/// Returns a random recent task of the domain, or 0.
TaskId RandomWorkload::pick_task() {
  TaskId found = 0;
  int skips = world_.random_below(world_.random_choice({3, 12}));
  for (auto task = history_.tasks.rbegin(); task != history_.tasks.rend() && skips >= 0; ++task) {
    if (task->second.domain() != domain_) continue;
    found = task->first;
    --skips;
  }
  return found;
}

std::string RandomWorkload::pick_partner() {
  if (has_edi_partner_ && world_.random_bool(0.5)) return std::string(edi_partner);
  return partners_.empty() ? "plain" : partners_[world_.random_below(partners_.size())];
}

schema::TaskSpecT RandomWorkload::make_random_spec() {
  schema::TaskSpecT spec;
  const std::size_t queue_index = world_.random_below(services_.size() + partners_.size());
  if (queue_index < services_.size()) {
    spec.service = services_[queue_index];
    spec.fairness_key = world_.random_choice({"", "", "a", "b"});
  } else {
    spec.partner = partners_[queue_index - services_.size()];
    if (world_.random_bool(0.2))
      spec.document = to_unique_ptr(schema::DocumentT{.id = world_.random_choice({"PO-1", "PO-2"})});
  }
  spec.retry = to_unique_ptr(Retry{.limit = world_.random_choice({0U, 1U, 3U}),
                                   .wait_ms = world_.random_choice({0, 20, 400}),
                                   .factor = 2,
                                   .jitter = world_.random_choice({0.0, 0.5})});
  spec.priority = world_.random_below(2);
  spec.on_abort = world_.random_choice({schema::OnAbort::unset, schema::OnAbort::retry});
  if (world_.random_bool(weights_.delays)) spec.delay_ms = world_.random_below(2'000);
  if (world_.random_bool(weights_.timeouts)) spec.timeout_ms = 1 + world_.random_below(1'000);
  spec.interruption = schema::Interruption::resubmittable;
  if (world_.random_bool(weights_.kinds)) {
    spec.kind = schema::EnumValuesKind()[world_.random_below(std::size(schema::EnumValuesKind()))];
    spec.interruption =
        world_.random_choice({schema::Interruption::none, schema::Interruption::interruptible});
  }
  return spec;
}

schema::SubmissionT RandomWorkload::make_random_submission() {
  // Any of these fields can create a dependency cycle, which must then be rejected.
  const TaskId parent = world_.random_bool(weights_.children) ? pick_task() : 0;
  schema::TaskSpecT spec = make_random_spec();
  const bool is_order = has_edi_partner_ && world_.random_bool(0.4);
  if (is_order) {
    spec.service.clear();
    spec.fairness_key.clear();
    spec.partner = edi_partner;
  }
  if (parent) spec.parent = format_id(parent);
  if (world_.random_bool(weights_.mediation)) spec.mediation_key = world_.random_choice({"x", "x", "y"});
  while (spec.after.size() < 2 && world_.random_bool(weights_.after) && pick_task()) {
    spec.after.push_back(format_id(pick_task()));
  }
  if (!spec.after.empty() && world_.random_bool(0.5)) {
    if (last_long_after_.empty() || world_.random_bool(0.3)) {
      last_long_after_ = spec.after;
      last_long_after_.resize(8, spec.after.front());
    }
    spec.after = last_long_after_;
  }
  if (world_.random_bool(weights_.keys)) spec.idempotency_key = std::to_string(submission_count_);

  const bool is_agent = spec.partner.empty() && world_.random_bool(weights_.agents);
  schema::SubmissionT submission =
      test::make_submission(std::move(spec), std::to_string(++submission_count_));
  if (is_order) {
    // Some orders reuse a control number.
    const int control_number = world_.random_bool(0.15) ? 1 : ++last_control_number_;
    submission.content = make_x12_order(control_number);
    schedule_997s(control_number);
  }
  // Large enough that the payload and its Created event are in different commits.
  if (world_.random_bool(0.002)) submission.input.resize(600'000, ' ');
  for (int steps = is_agent ? 1 + world_.random_below(3) : 0; steps > 0; --steps) {
    submission.steps.push_back(to_unique_ptr(test::make_submission(make_random_spec())));
  }
  return submission;
}

void RandomWorkload::submit() {
  if (last_keyed_submit_ && world_.random_bool(0.2))
    return client_.send_with_retry(domain_, *last_keyed_submit_);
  schema::SubmitT body = test::make_submit(make_random_submission());
  while (world_.random_bool(0.2)) body.tasks.push_back(to_unique_ptr(make_random_submission()));
  body.describe = body.tasks.size() == 1;
  if (std::ranges::any_of(body.tasks, [](const auto& task) { return task->spec->idempotency_key.empty(); })) {
    return client_.send_once(domain_, std::move(body));
  }
  last_keyed_submit_ = body;
  client_.send_with_retry(domain_, std::move(body));
}

void RandomWorkload::schedule_997s(int order_control_number) {
  std::string document;
  for (int count = world_.random_choice({0, 1, 1, 2}); count > 0; --count) {
    // The second 997 is a duplicate of the first, or a different one.
    if (document.empty() || world_.random_bool(0.5))
      document = make_x12_997(++last_control_number_, order_control_number, world_.random_bool(0.7));
    world_.schedule_timer(world_.random_below(world_.random_choice({1, 50, 1'000, 4'000})),
                          [this, document] { receive_document(document); });
  }
}

void RandomWorkload::receive_orders() {
  std::string document;
  for (int count = world_.random_choice({1, 1, 3}); count > 0; --count) {
    const int control_number = ++last_control_number_;
    document += world_.random_bool(0.8) ? make_x12_order(control_number) : make_edifact_order(control_number);
  }
  receive_document(document);
}

void RandomWorkload::receive_document(std::string_view bytes) {
  // Without an idempotency_key, the document's id would be random and the seed not reproducible.
  client_.send_with_retry(domain_, make_receive({.partner = std::string(edi_partner),
                                                 .transport = "http",
                                                 .idempotency_key = std::to_string(++inbound_count_)},
                                                bytes));
}

void RandomWorkload::send_signal() {
  schema::SignalT signal;
  signal.task = pick_task();
  signal.entry =
      to_unique_ptr(schema::WorkflowEntryT{.type = schema::EntryType::signal,
                                           .name = "approval",
                                           .idempotency_key = world_.random_choice({"a", "b", "c"})});
  client_.send_with_retry(domain_, std::move(signal));
}

void RandomWorkload::act_on_tasks(Action action) {
  schema::ActT body = test::make_act(action, pick_task());
  body.force = world_.random_bool(0.5);
  body.ended_by = timestamp_max;
  while (world_.random_bool(0.4)) {
    const TaskId id = pick_task();
    if (!std::ranges::count(body.tasks, id) && get_task_shard(id) == get_task_shard(body.tasks.front()))
      body.tasks.push_back(id);
  }
  body.describe = body.tasks.size() == 1 && action != Action::remove && action != Action::erase;
  client_.send_once(domain_, std::move(body));
}

void RandomWorkload::describe_via_shard(const TaskRecord& task) {
  schema::ActT body = test::make_act(task.is_unfinished() ? Action::interrupt : Action::restart,
                                     task.state.id, /*force=*/true);
  body.describe = body.dry_run = true;
  client_.send_once(domain_, std::move(body));
}

void RandomWorkload::put_partner(const std::string& name) {
  if (name == "plain" && world_.random_bool(0.1)) {
    client_.send_once(domain_, make_entity_change(ChangeType::remove, EntityType::partner, name));
  }
  schema::PartnerT partner;
  partner.url = "https://partner.example";
  partner.concurrency = world_.random_choice({1U, 2U, 8U});
  partner.ordered = name == "ordered" && world_.random_bool(0.85);
  if (world_.random_bool(0.25)) partner.queue = queue_name;
  if (name == "limited") partner.rate = to_unique_ptr(schema::RateT{.limit = 2, .per_ms = 1'000});
  if (name == edi_partner) {
    partner.acknowledgement = to_unique_ptr(schema::AcknowledgementSettingsT{
        .timeout_ms = world_.random_choice({50, 500, 2'000}), .generate = world_.random_bool(0.85)});
  }
  if (world_.random_bool(weights_.breakers))
    partner.breaker = to_unique_ptr(schema::BreakerT{.failures = 2, .probe_ms = 500});
  client_.send_with_retry(domain_, test::make_put(name, std::move(partner)));
}

void RandomWorkload::hold_or_drain() {
  const ChangeType verb = world_.random_choice(
      {ChangeType::hold, ChangeType::hold, ChangeType::release, ChangeType::release, ChangeType::drain});
  schema::ChangeEntityT body = verb == ChangeType::drain
                                   ? make_entity_change(verb, EntityType::queue, std::string(queue_name))
                                   : make_entity_change(verb, EntityType::partner, pick_partner());
  // Only the default domain is stored, which a service needs.
  if (verb != ChangeType::drain && domain_ == "default" && !services_.empty() && world_.random_bool(0.4))
    body = make_entity_change(verb, EntityType::service, services_[world_.random_below(services_.size())]);
  if (verb == ChangeType::hold && world_.random_bool(0.3))
    body.until = world_.clock.now() + world_.random_below(2'000);
  client_.send_once(domain_, std::move(body));
}

void RandomWorkload::change_schedule() {
  const bool targets_all_nodes = world_.random_bool(0.3);
  const std::string name = targets_all_nodes ? "everywhere" : "anywhere";
  const ChangeType verb = world_.random_choice(
      {ChangeType::put, ChangeType::put, ChangeType::suspend, ChangeType::resume, ChangeType::run});
  if (verb != ChangeType::put)
    return client_.send_once(domain_, make_entity_change(verb, EntityType::schedule, name));
  schema::TaskSpecT spec = test::Spec{.service = std::string(local_service)};
  if (!targets_all_nodes) spec = make_random_spec();
  schema::ScheduleT schedule =
      test::make_repeat_schedule(world_.random_choice({1'000, 2'500}), std::move(spec));
  schedule.target = targets_all_nodes ? "$all" : "$any";
  schedule.lateness_ms = 2'000;
  schedule.lateness_action =
      world_.random_choice({schema::LatenessAction::run, schema::LatenessAction::skip});
  schedule.overlap = world_.random_bool(0.3);
  client_.send_once(domain_, test::make_put(name, std::move(schedule)));
}

void RandomWorkload::unblock_remaining_tasks() {
  for (const auto& [key, record] : history_.entities) {
    const Entity* entity = record.latest();
    if (!entity || entity->domain != domain_) continue;
    // The breaker must release its own holds.
    if (entity->runtime_state->held && !entity->runtime_state->held_by_breaker) {
      client_.send_once(domain_, make_entity_change(ChangeType::release, entity->subject, entity->name));
    } else if (entity->schedule && entity->schedule->parent.empty()) {
      client_.send_once(domain_, make_entity_change(ChangeType::remove, EntityType::schedule, entity->name));
    }
  }
  const bool has_queued_tasks = std::ranges::any_of(history_.tasks, [&](const auto& entry) {
    const TaskRecord& task = entry.second;
    const Entity* partner = task.queue->partner->latest();
    return task.is_unfinished() && task.domain() == domain_ && partner && !partner->partner->queue.empty();
  });
  if (has_queued_tasks)
    client_.send_once(domain_,
                      make_entity_change(ChangeType::drain, EntityType::queue, std::string(queue_name)));
}

}  // namespace waybill::simulation
