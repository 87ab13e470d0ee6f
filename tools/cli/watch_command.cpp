#include <iostream>
#include <thread>

#include <fmt/core.h>

#include "tools/cli/cursor_file.hpp"
#include "tools/cli/tasks.hpp"

namespace waybill::cli {
namespace {

/// Prints server-sent events, and tracks the last event id for reconnection.
class EventPrinter {
 public:
  explicit EventPrinter(const Arguments& arguments)
      : json_(arguments.is_json_output()),
        remaining_count_(arguments.get_integer("--limit", 1).value_or(INT64_MAX)),
        cursor_path_(arguments.get_string("--cursor-file")),
        saved_id_(cursor_path_.empty() ? "" : load_cursor(cursor_path_)),
        last_id_(saved_id_) {}

  /// Returns whether to continue reading.
  bool read(std::string_view bytes) {
    pending_ += bytes;
    std::size_t start = 0;
    for (std::size_t end = 0; remaining_count_ > 0 && (end = pending_.find('\n', start)) != pending_.npos;
         start = end + 1) {
      handle_line(std::string_view(pending_).substr(start, end - start));
    }
    pending_.erase(0, start);
    // After the output, so that a crash repeats events and skips none.
    if (!cursor_path_.empty() && last_id_ != saved_id_ && std::cout.flush())
      save_cursor(cursor_path_, saved_id_ = last_id_);
    return should_continue();
  }

  /// Discards a partially received event, which the server will resend.
  std::vector<std::string> prepare_resume_headers() {
    pending_.clear();
    data_.clear();
    id_ = last_id_;
    return last_id_.empty() ? std::vector<std::string>{} : std::vector{"Last-Event-ID: " + last_id_};
  }

  bool should_continue() const { return std::cout.flush() && remaining_count_ > 0; }

 private:
  void handle_line(std::string_view line) {
    const auto get_field_value = [&](std::size_t name) {
      return line.substr(name + line.substr(name).starts_with(' '));
    };
    if (line.starts_with("id:")) id_ = get_field_value(3);
    if (line.starts_with("data:")) data_ += get_field_value(5);
    if (!line.empty()) return;
    last_id_ = id_;
    if (data_.empty()) return;
    --remaining_count_;
    const json::SharedValue event(std::exchange(data_, {}));
    if (json_) return print_json(event);
    if (event.has_member("subject")) {
      return print_line(fmt::format("{}  {} {}  {}  {}", event["at"].get_text(), event["subject"].get_text(),
                                    event["name"].get_text(), event["verb"].get_text(),
                                    event["reason"].get_text()));
    }
    print_line(fmt::format("{}  {}  {:18} {:14} {}  {}", event["at"].get_text(), event["task"].get_text(),
                           event["type"].get_text(), event["status"].get_text(), format_target(event),
                           format_event_detail(event)));
  }

  bool json_;
  std::int64_t remaining_count_;
  /// Empty without --cursor-file.
  std::filesystem::path cursor_path_;
  std::string saved_id_, last_id_, id_, pending_, data_;
};

int watch_events(const Arguments& arguments, client::ApiClient& api) {
  EventPrinter printer(arguments);
  bool connected_once = false;
  bool connected = false;
  client::ApiRequest request{.path = "/v1/events", .query = make_task_filter_query(arguments)};
  if (arguments.has("--changes")) request.query.emplace_back("changes", "true");
  if (arguments.has("--since"))
    request.query.emplace_back("since", format_time(arguments.get_time("--since").value()));
  request.on_data = [&](std::string_view bytes) {
    if (!std::exchange(connected, true)) std::cerr << (connected_once ? "Watching again.\n" : "Watching.\n");
    connected_once = true;
    return printer.read(bytes);
  };
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
    request.headers = printer.prepare_resume_headers();
    try {
      api.send(request);
    } catch (const client::UnreachableError&) {
      if (!connected_once) throw;
    } catch (const RequestError& request_error) {
      if (!connected_once || !client::is_retryable(request_error)) throw;
    }
    if (!printer.should_continue()) return 0;
    if (std::exchange(connected, false)) print_error("connection lost; reconnecting from the last event");
  }
}

const Registration watch_command(Section::tasks, [](Command& program) {
  declare_task_filter(program.add_subcommand("watch", "Print events as they happen"))
      .add_option("--limit", "N", "Exit after N events")
      .add_flag("--changes", "Also print the changes to partners and schedules")
      .add_option("--since", "TIME", "Start at this RFC 3339 time, or an age such as 2h, unless it resumes")
      .add_option("--cursor-file", "FILE", "Resume from the position in FILE, and save each new one there")
      .add_example("waybill watch --partner acme")
      .add_example("waybill watch --status FAILED --json")
      .add_example("waybill watch --changes --since 7d --cursor-file events.cursor --json")
      .set_client_action(watch_events);
});

}  // namespace
}  // namespace waybill::cli
