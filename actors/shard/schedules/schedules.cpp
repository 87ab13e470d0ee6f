#include "actors/shard/schedules/schedules.hpp"

#include <algorithm>
#include <map>

#include <absl/container/btree_set.h>

#include <spdlog/spdlog.h>

#include "events/entity/errors.hpp"
#include "events/entity/precondition.hpp"
#include "events/schedule/decide.hpp"
#include "events/schedule/runs.hpp"
#include "events/task/trace_context.hpp"

namespace waybill {
namespace {

/// A child is kept for this long after a run is due on an absent node, so that a restart loses neither.
constexpr Millis absent_child_retention_ms = 86'400'000;

struct ScheduleEntry {
  Entity entity;
  /// Its key in the timer queue, if it has one.
  std::optional<Timestamp> wakeup_time;
};

/// By time and then by name, so that schedules with the same due time fire in a deterministic order.
struct WakeupOrder {
  using Item = std::pair<Timestamp, ScheduleEntry*>;
  bool operator()(const Item& a, const Item& b) const {
    return std::tie(a.first, a.second->entity.domain, a.second->entity.name) <
           std::tie(b.first, b.second->entity.domain, b.second->entity.name);
  }
};

}  // namespace

struct Schedules::Impl {
  using Key = std::pair<std::string, std::string>;

  ScheduleHost& host;
  /// By domain and name, so that a parent's children are next to each other.
  std::map<Key, ScheduleEntry> entries;
  absl::btree_set<WakeupOrder::Item, WakeupOrder> wakeups;
  std::vector<Member> members;

  const Entity* find(const std::string& domain, const std::string& name) const {
    const auto found = entries.find({domain, name});
    return found == entries.end() ? nullptr : &found->second.entity;
  }

  std::vector<const Entity*> list_children(const Entity& parent) const {
    std::vector<const Entity*> children;
    const auto end = entries.lower_bound({parent.domain, parent.name + char('@' + 1)});
    for (auto position = entries.lower_bound({parent.domain, parent.name + '@'}); position != end;
         ++position) {
      children.push_back(&position->second.entity);
    }
    return children;
  }

  /// The name of the target node, empty for any node, or nullopt while the target is not live.
  std::optional<std::string> find_target_node(const Entity& schedule) const {
    const std::string_view target = get_named_target(schedule);
    if (target.empty()) return "";
    for (const Member& member : members) {
      if (matches_node(target, member.name, member.address)) return member.name;
    }
    return std::nullopt;
  }

  /// Such a schedule does not fire. When its node returns, its lateness policy applies.
  bool awaits_node(const Entity& schedule) const {
    return !schedule.runtime_state->suspended && !find_target_node(schedule);
  }

  bool is_last_task_unfinished(const Entity& schedule) const {
    const auto id = parse_id(schedule.runtime_state->last_task);
    return id && host.is_unfinished(*id);
  }

  void schedule_wakeup(ScheduleEntry& entry) {
    if (entry.wakeup_time) wakeups.erase({*entry.wakeup_time, &entry});
    entry.wakeup_time = get_wakeup_time(entry.entity);
    if (entry.wakeup_time && awaits_node(entry.entity)) {
      entry.wakeup_time = is_child(entry.entity)
                              ? std::optional(add_saturating(*entry.wakeup_time, absent_child_retention_ms))
                              : std::nullopt;
    }
    if (entry.wakeup_time) wakeups.emplace(*entry.wakeup_time, &entry);
  }

  /// Within the current step.
  void record(const EntityChange& change) {
    host.record(change);
    const auto position = entries.try_emplace({change.entity->domain, change.entity->name}).first;
    ScheduleEntry& entry = position->second;
    if (change.verb != ChangeType::remove) {
      apply(entry.entity, change);
      return schedule_wakeup(entry);
    }
    if (entry.wakeup_time) wakeups.erase({*entry.wakeup_time, &entry});
    entries.erase(position);
  }

  void record_step(const std::optional<EntityChange>& change) {
    if (!change) return;
    host.begin_step();
    record(*change);
  }

  /// Each child has its own step, to bound the step's size. After a crash, `set_members` completes the rest.
  void reconcile_children(const Entity& parent, bool is_parent_just_put, const std::string& by,
                          Timestamp now) {
    for (const Entity* child : list_children(parent)) {
      const std::string node = child->schedule->target;
      record_step(decide_child(parent, child, node, is_parent_just_put, by, now));
    }
    for (const Member& member : members) {
      const bool excluded = std::ranges::contains(parent.runtime_state->excluded_nodes, member.name);
      if (excluded || find(parent.domain, parent.name + '@' + member.name)) continue;
      record_step(decide_child(parent, nullptr, member.name, is_parent_just_put, by, now));
    }
  }

  void remove_children(const Entity& parent, const std::string& by, Timestamp now) {
    for (const Entity* child : list_children(parent))
      record(make_change(ChangeType::remove, *child, now, by));
  }

  void put(const Entity* current, Entity requested, const std::string& by, Timestamp now) {
    std::optional<Entity> parent;
    if (current && is_parent(*current) && !is_parent(requested)) {
      // The schedule replaces its children, and must not repeat their runs.
      Timestamp& last_due = parent.emplace(*current).runtime_state->last_due;
      for (const Entity* child : list_children(*current))
        last_due = std::max(last_due, child->runtime_state->last_due);
    }
    const auto change = decide_put(parent ? &*parent : current, std::move(requested), by, now);
    if (!change) return;
    const Entity& after = *change->entity;
    host.check(after.domain, *after.schedule->task);
    record_step(change);
    if (is_parent(after)) return reconcile_children(after, true, by, now);
    remove_children(after, by, now);
  }

  void remove(const Entity& schedule, const std::string& by, Timestamp now) {
    host.begin_step();
    if (is_child(schedule)) {
      auto change = make_change(ChangeType::exclude, *find(schedule.domain, schedule.schedule->parent), now,
                                by, schedule.name);
      change.entity->runtime_state->excluded_nodes.push_back(schedule.schedule->target);
      record(change);
    }
    remove_children(schedule, by, now);
    record(make_change(ChangeType::remove, schedule, now, by));
  }

  /// A parent propagates the change to its children that have not expired.
  void suspend_or_resume(const Entity& schedule, ChangeType verb, const std::string& by, Timestamp now) {
    const auto decide = verb == ChangeType::suspend ? decide_suspend : decide_resume;
    std::vector<std::optional<EntityChange>> changes;
    changes.push_back(decide(schedule, by, now));
    for (const Entity* child : list_children(schedule)) {
      if (!child->runtime_state->expired) changes.push_back(decide(*child, by, now));
    }
    std::erase_if(changes, [](const auto& change) { return !change; });
    if (!changes.empty()) host.begin_step();
    for (const auto& change : changes) record(*change);
  }

  void create_task(const Entity& schedule, EntityChange& change, const std::string& node,
                   const schema::ChangeEntityT& request = {}) {
    const std::string& run_as = schedule.schedule->run_as;
    schema::SubmissionT task = make_run_task(schedule, change, node);
    inherit_trace_context(*task.spec, request);
    const TaskId id = host.create(schedule.domain, run_as.empty() ? change.by : run_as, std::move(task));
    set_run_task(change, format_id(id));
  }

  void run_one(const Entity& schedule, const schema::ChangeEntityT& request, const std::string& by,
               Timestamp now) {
    if (has_idempotency_key(schedule, request.idempotency_key)) return;
    const auto node = find_target_node(schedule);
    if (!node) {
      throw RequestError(ErrorKind::conflict, "node_absent",
                         "target " + schedule.schedule->target + " is not a live node; start it first");
    }
    EntityChange change = decide_run(schedule, is_last_task_unfinished(schedule), by, now);
    add_idempotency_key(*change.entity->runtime_state, request.idempotency_key);
    host.begin_step();
    create_task(schedule, change, *node, request);
    record(change);
  }

  /// A parent runs every child that can run, and fails only if none can.
  void run(const Entity& schedule, const schema::ChangeEntityT& request, const std::string& by,
           Timestamp now) {
    if (!is_parent(schedule)) return run_one(schedule, request, by, now);
    RequestError last_error(ErrorKind::conflict, "no_children",
                            "every child of " + schedule.name + " was deleted; delete it and put it again");
    bool has_run = false;
    for (const Entity* child : list_children(schedule)) {
      try {
        run_one(*child, request, by, now);
        has_run = true;
      } catch (const RequestError& error) {
        last_error = error;
      }
    }
    if (!has_run) throw last_error;
  }

  void fire(const Entity& schedule, Timestamp now) {
    host.begin_step();
    if (awaits_node(schedule)) {
      return record(
          make_change(ChangeType::remove, schedule, now, std::string(by_server), "its node has left"));
    }
    EntityChange change = decide_due(schedule, is_last_task_unfinished(schedule), now);
    try {
      if (change.verb == ChangeType::fire) create_task(schedule, change, *find_target_node(schedule));
    } catch (const RequestError& error) {
      set_run_rejected(change, error.what());
    }
    record(change);
  }
};

Schedules::Schedules(ScheduleHost& host) : impl_(new Impl{host}) {}
Schedules::~Schedules() = default;

void Schedules::load(Entity schedule) {
  ScheduleEntry& entry = impl_->entries[{schedule.domain, schedule.name}];
  entry.entity = std::move(schedule);
  impl_->schedule_wakeup(entry);
}

void Schedules::set_members(const std::vector<Member>& members, Timestamp now) {
  impl_->members = members;
  for (auto& [key, entry] : impl_->entries) {
    try {
      if (is_parent(entry.entity))
        impl_->reconcile_children(entry.entity, false, std::string(by_server), now);
    } catch (const RequestError& unusable) {
      spdlog::error("schedule {} of domain {} gets no new child: {}", key.second, key.first, unusable.what());
    }
    if (!get_named_target(entry.entity).empty()) impl_->schedule_wakeup(entry);
  }
}

const Entity* Schedules::find(const std::string& domain, const std::string& name) const {
  return impl_->find(domain, name);
}

Reply Schedules::change(const std::string& domain, const std::string& by,
                        const schema::ChangeEntityT& request, Timestamp now) {
  const std::string& name = request.entity->name;
  const Entity* current = impl_->find(domain, name);
  if (!current && request.verb != ChangeType::put) throw make_not_found("there is no schedule " + name);

  Reply reply;
  reply.created = !current;
  switch (request.verb) {
    case ChangeType::put: {
      if (!request.entity->schedule) throw make_invalid_request("the schedule's settings are missing");
      Entity requested = *request.entity;
      requested.domain = domain;
      impl_->put(current, std::move(requested), by, now);
      break;
    }
    case ChangeType::suspend:
    case ChangeType::resume:
      impl_->suspend_or_resume(*current, request.verb, by, now);
      break;
    case ChangeType::run:
      impl_->run(*current, request, by, now);
      break;
    case ChangeType::remove:
      impl_->remove(*current, by, now);
      return reply;
    default:
      throw make_unsupported_change(request.verb, *request.entity);
  }
  reply.entity = std::make_unique<Entity>(*impl_->find(domain, name));
  for (const Entity* child : impl_->list_children(*reply.entity)) {
    reply.children.push_back(std::make_unique<Entity>(*child));
  }
  return reply;
}

std::optional<Timestamp> Schedules::get_next_due() const {
  return impl_->wakeups.empty() ? std::nullopt : std::optional(impl_->wakeups.begin()->first);
}

void Schedules::fire_due(Timestamp now, std::size_t count_max) {
  for (; count_max > 0 && get_next_due().value_or(now + 1) <= now; --count_max) {
    impl_->fire(impl_->wakeups.begin()->second->entity, now);
  }
}

std::string Schedules::find_schedule_for_partner(const std::string& domain,
                                                 const std::string& partner) const {
  for (auto position = impl_->entries.lower_bound({domain, ""});
       position != impl_->entries.end() && position->first.first == domain; ++position) {
    const schema::SubmissionT& task = *position->second.entity.schedule->task;
    const auto targets_partner = [&](const auto& step) { return step->spec->partner == partner; };
    if (targets_partner(&task) || std::ranges::any_of(task.steps, targets_partner))
      return position->first.second;
  }
  return {};
}

}  // namespace waybill
