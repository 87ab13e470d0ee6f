#include <algorithm>
#include <thread>

#include <fmt/core.h>

#include "tools/cli/tasks.hpp"

namespace waybill::cli {
namespace {

constexpr int exit_code_timed_out = 124;

int get_task_exit_code(const json::SharedValue& task) {
  const std::string status = task["status"].get_text();
  if (status == "DONE") return 0;
  if (status == "FAILED") return 3;
  if (status == "STOPPED") return 4;
  return status == "ABORTED" ? 5 : exit_code_timed_out;
}

/// Returns the task's last observed state.
json::SharedValue poll_task(client::ApiClient& api, std::string id, Millis deadline,
                            const std::function<void(const json::SharedValue&)>& show) {
  for (Millis poll_interval_ms = 5;; poll_interval_ms = std::min<Millis>(poll_interval_ms * 3 / 2, 250)) {
    json::SharedValue task = api.get(make_task_path(id));
    if (task["run_state"].get_text() == "RESUBMITTED") {
      id = task["resubmitted_as"].get_text();
      continue;
    }
    const Millis remaining_ms = deadline - system_clock().steady();
    if (has_ended(task) || remaining_ms <= 0) return task;
    show(task);
    std::this_thread::sleep_for(std::chrono::milliseconds(std::min(poll_interval_ms, remaining_ms)));
  }
}

const Registration wait_command(Section::tasks, [](Command& program) {
  program.add_subcommand("wait", "Wait until tasks have ended")
      .add_argument("ID", "Exits 0 if all are DONE; else 3 for FAILED, 4 STOPPED, 5 ABORTED",
                    Cardinality::at_least_one)
      .add_option("--timeout", "DURATION", "Exit with code 124 after this duration")
      .add_example("waybill wait \"$id\" --timeout 5m && echo done")
      .set_client_action([](const Arguments& arguments, client::ApiClient& api) {
        return wait_for_tasks(arguments, api, arguments.get_all("ID"), arguments.get_duration("--timeout"));
      });
});

}  // namespace

int wait_for_tasks(const Arguments& arguments, client::ApiClient& api, const std::vector<std::string>& ids,
                   std::optional<Millis> timeout) {
  const Millis deadline = system_clock().steady() + timeout.value_or(timestamp_max);
  std::vector<json::SharedValue> tasks;
  ProgressBar bar;
  const auto show = [&](const json::SharedValue& task) {
    const json::SharedValue progress = task["progress"];
    if (ids.size() > 1)
      return bar.show(tasks.size(), ids.size(), fmt::format("{} of {} tasks", tasks.size(), ids.size()));
    const std::string wait_reason = task["wait_reason"]["message"].get_text();
    bar.show(progress["done"].get_integer(), progress["total"].get_integer(),
             !wait_reason.empty() ? "waiting: " + wait_reason
                                  : task["status"].get_text() + " " + format_progress(progress));
  };
  int code = 0;
  for (const std::string& id : ids) {
    tasks.push_back(poll_task(api, id, deadline, show));
    code = std::max(code, get_task_exit_code(tasks.back()));
  }
  bar.clear();
  arguments.is_json_output() ? static_cast<void>(std::ranges::for_each(tasks, print_json))
                             : print_task_table(tasks);
  if (code == exit_code_timed_out) print_error("timed out after " + format_duration(*timeout));
  return code;
}

}  // namespace waybill::cli
