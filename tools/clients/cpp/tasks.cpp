#include "waybill/tasks.hpp"

#include <algorithm>
#include <thread>

#include "actors/executors/output_json.hpp"
#include "events/task/workflow_json.hpp"
#include "tools/clients/cpp/core/api_client.hpp"

namespace waybill {
namespace {

std::string get_output_json(const json::SharedValue& object) {
  return std::string(object["output"].is_null() ? "" : object["output"].get_raw_json());
}

/// `read_part` is called with the part of each page's URL that follows the task's id.
std::vector<json::SharedValue> read_all_pages(const std::string& member, const auto& read_part) {
  std::vector<json::SharedValue> items;
  for (std::string query;;) {
    const json::SharedValue page = client::parse_response_body(read_part("/" + member + query));
    std::ranges::move(page[member].get_items(), std::back_inserter(items));
    if (page["next"].is_null()) return items;
    query = "?cursor=" + client::escape_path_segment(page["next"].get_text());
  }
}

TaskInfo parse_task_info(const std::string& json) {
  const json::SharedValue task = client::parse_response_body(json);
  return {.id = task["id"].get_text(),
          .status = task["status"].get_text(),
          .run_state = task["run_state"].get_text(),
          .retries = task["retries"].get_integer(),
          .output = get_output_json(task),
          .message = task["transport_message"].get_text(),
          .resubmitted_as = task["resubmitted_as"].get_text(),
          .json = json,
          .erased_at = task["erased_at"].get_text(),
          .wait_reason = task["wait_reason"]["message"].get_text(),
          .acknowledgement_status = task["acknowledgement"]["status"].get_text()};
}

}  // namespace

TaskInfo Tasks::get(const std::string& id) { return parse_task_info(read_task_resource(id, "")); }
TaskInfo Tasks::interrupt(const std::string& id, bool force) {
  return parse_task_info(perform_task_action(id, "interrupt", force, {}));
}
TaskInfo Tasks::resubmit(const std::string& id) {
  return parse_task_info(perform_task_action(id, "resubmit", false, {}));
}
TaskInfo Tasks::restart(const std::string& id, bool force, std::string_view from_step) {
  return parse_task_info(perform_task_action(id, "restart", force, from_step));
}
TaskInfo Tasks::retry(const std::string& id) {
  return parse_task_info(perform_task_action(id, "retry", false, {}));
}

void Tasks::send_signal(const std::string& id, std::string_view name, std::string_view payload,
                        std::string_view idempotency_key) {
  if (!payload.empty() && !is_json_value(payload))
    throw Error(400, "bad_json", "payload must be JSON; text needs quotes of its own");
  std::string body;
  JsonWriter json(body);
  json.begin_object().key("name").string(name).key("idempotency_key");
  json.string(idempotency_key.empty() ? client::generate_random_key() : std::string(idempotency_key));
  if (!payload.empty()) json.key("payload").raw(payload);
  json.end_object();
  perform_signal(id, body);
}

std::vector<CheckpointInfo> Tasks::checkpoints(const std::string& id) {
  std::vector<CheckpointInfo> checkpoints;
  for (std::string after = "0"; !after.empty();) {
    const json::SharedValue page = client::parse_response_body(
        read_task_resource(id, "/checkpoints?after=" + after), workflow_payload_fields);
    for (const json::SharedValue& entry : page["checkpoints"].get_items()) {
      checkpoints.push_back({entry["name"].get_text(), entry["status"].get_text(),
                             std::string(entry.has_member("value") ? entry["value"].get_raw_json() : ""),
                             std::string(entry.get_raw_json())});
    }
    after = page["next"].get_text();
  }
  return checkpoints;
}

ErasureInfo Tasks::erase(const std::string& id, bool dry_run) {
  const json::SharedValue result = client::parse_response_body(perform_erasure(id, dry_run));
  if (result["matched"].get_integer() == 0) throw Error(404, "not_found", "the domain has no task " + id);
  if (const auto unfinished_ids = result["unfinished_ids"].get_items(); !unfinished_ids.empty()) {
    throw Error(409, "not_final",
                "task " + unfinished_ids.front().get_text() + " has not ended, so it cannot be erased");
  }
  return {result["erased"].get_integer(), result["state"].get_text(), result["due_by"].get_text()};
}

TaskInfo Tasks::wait(std::string id, std::optional<std::chrono::milliseconds> timeout) {
  using std::chrono::milliseconds;
  const auto start_time = std::chrono::steady_clock::now();
  for (milliseconds poll_interval{2};; poll_interval = std::min(poll_interval * 3 / 2, milliseconds(250))) {
    TaskInfo task = get(id);
    if (!task.resubmitted_as.empty()) {
      id = task.resubmitted_as;
      continue;
    }
    const auto elapsed = std::chrono::floor<milliseconds>(std::chrono::steady_clock::now() - start_time);
    const milliseconds remaining = timeout ? *timeout - elapsed : poll_interval;
    if (task.ended() || remaining.count() <= 0) return task;
    std::this_thread::sleep_for(std::min(poll_interval, remaining));
  }
}

std::vector<EventInfo> Tasks::history(const std::string& id) {
  std::vector<EventInfo> events;
  for (const json::SharedValue& event :
       read_all_pages("events", [&](const std::string& part) { return read_task_resource(id, part); })) {
    events.push_back({event["type"].get_text(), event["status"].get_text(), event["at"].get_text(),
                      std::string(event.get_raw_json())});
  }
  return events;
}

std::vector<AttemptInfo> Tasks::attempts(const std::string& id) {
  std::vector<AttemptInfo> attempts;
  for (const json::SharedValue& attempt :
       read_all_pages("attempts", [&](const std::string& part) { return read_task_resource(id, part); })) {
    attempts.push_back({attempt["outcome"].get_text(), attempt["message"].get_text(),
                        get_output_json(attempt), std::string(attempt.get_raw_json())});
  }
  return attempts;
}

}  // namespace waybill
