#include "tests/events/schedule/scenario.hpp"
#include "tools/server/http/status.hpp"

#include <algorithm>

namespace waybill::test {
namespace {

schema::ScheduleT make_schedule(schema::ScheduleType type) {
  schema::ScheduleT schedule;
  schedule.type = type;
  schedule.target = any_node;
  schedule.task = std::make_unique<schema::SubmissionT>();
  schedule.task->spec = std::make_unique<schema::TaskSpecT>();
  schedule.task->spec->service = "report";
  return schedule;
}

schema::ChangeEntityT make_schedule_request(ChangeType verb, const std::string& name) {
  schema::ChangeEntityT request;
  request.verb = verb;
  request.entity = std::make_unique<Entity>();
  request.entity->subject = EntityType::schedule;
  request.entity->name = name;
  return request;
}

}  // namespace

schema::ScheduleT make_interval_schedule(Millis interval) {
  auto schedule = make_schedule(schema::ScheduleType::repeat);
  schedule.interval_ms = interval;
  return schedule;
}

schema::ScheduleT make_cron_schedule(std::string cron) {
  auto schedule = make_schedule(schema::ScheduleType::complex);
  schedule.cron = std::move(cron);
  return schedule;
}

schema::ScheduleT make_once_schedule(Timestamp time) {
  auto schedule = make_schedule(schema::ScheduleType::once);
  schedule.at = time;
  return schedule;
}

void ScheduleScenario::recover() {
  schedules = std::make_unique<Schedules>(*this);
  for (auto& [name, entity] : load_entities()) schedules->load(std::move(entity));
  schedules->set_members(members, clock.now());
}

void ScheduleScenario::set_members(const std::vector<std::string>& names) {
  members.clear();
  for (const std::string& name : names) members.push_back({name, name + ".example:7420"});
  schedules->set_members(members, clock.now());
}

void ScheduleScenario::advance(Millis duration) {
  const Timestamp deadline = clock.now() + duration;
  do {
    clock.advance(std::clamp(schedules->get_next_due().value_or(deadline), clock.now(), deadline) -
                  clock.now());
    fire();
  } while (clock.now() < deadline);
}

void ScheduleScenario::simulate_outage(Millis duration) {
  clock.advance(duration);
  recover();
  fire();
}

Reply ScheduleScenario::put(const schema::ScheduleT& settings, const std::string& name) {
  auto request = make_schedule_request(ChangeType::put, name);
  request.entity->schedule = std::make_unique<schema::ScheduleT>(settings);
  return schedules->change("default", "operator", request, clock.now());
}

Reply ScheduleScenario::apply_action(ChangeType verb, const std::string& name) {
  return schedules->change("default", "operator", make_schedule_request(verb, name), clock.now());
}

std::string ScheduleScenario::get_error(const std::function<void()>& request) {
  try {
    request();
    return "accepted";
  } catch (const RequestError& error) {
    return std::to_string(http::get_status(error.kind)) + " " + error.what();
  }
}

std::map<std::string, Entity> ScheduleScenario::load_entities() const {
  std::map<std::string, Entity> entities;
  for (const Step& step : journal) {
    for (const EntityChange& change : step.changes) {
      if (change.verb == ChangeType::remove) {
        entities.erase(change.entity->name);
      } else {
        apply(entities[change.entity->name], change);
      }
    }
  }
  return entities;
}

std::vector<schema::TaskSpecT> ScheduleScenario::list_tasks() const {
  std::vector<schema::TaskSpecT> specs;
  for (const Step& step : journal) {
    for (const auto& [by, spec] : step.tasks) specs.push_back(spec);
  }
  return specs;
}

std::string ScheduleScenario::format_runs(Millis unit) const {
  std::vector<std::pair<Millis, std::string>> sorted;
  for (const schema::TaskSpecT& spec : list_tasks()) {
    sorted.emplace_back(spec.run_at.value_or(timestamp_max),
                        spec.target_node.empty() ? "" : "@" + spec.target_node);
  }
  std::ranges::sort(sorted);
  std::string text;
  for (const auto& [due, node] : sorted) {
    text += (text.empty() ? "" : " ") +
            (due == timestamp_max ? "asked" : std::to_string((due - start) / unit)) + node;
  }
  return text;
}

void ScheduleScenario::check(const std::string&, const schema::SubmissionT&) {
  if (are_tasks_rejected) throw make_invalid_request("partner is not known");
}

TaskId ScheduleScenario::create(const std::string& domain, const std::string& by, schema::SubmissionT task) {
  check(domain, task);
  journal.back().tasks.emplace_back(by, *task.spec);
  return journal.size();
}

}  // namespace waybill::test
