#include "tools/cli/task_file.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "events/support/json/document.hpp"
#include "tools/cli/input_file.hpp"
#include "tools/cli/option_names.hpp"
#include "tools/cli/output.hpp"
#include "tools/server/api/task_json/task_json.hpp"

namespace waybill::cli {
namespace {

struct FileBatch {
  /// The tasks as comma-separated JSON.
  std::string tasks;
  /// Of each task's line or item.
  std::vector<std::size_t> numbers;
  bool all_have_keys = true;
};

constexpr std::size_t file_errors_shown_max = 20;

bool is_valid_json(std::string_view text) try {
  const json::Document document(text, "the line", json::array_items);
  return true;
} catch (const RequestError&) {
  return false;
}

class TaskFile {
 public:
  TaskFile(const Arguments& arguments, const std::function<std::string(std::string_view)>& make_task_json)
      : arguments_(arguments),
        name_(arguments.get_string("--file")),
        key_prefix_(arguments.get_string("--key")),
        make_task_json_(make_task_json) {
    constexpr std::size_t file_bytes_max = 1024 * limits::mib;
    const std::string bytes = read_input_file(name_, file_bytes_max);
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
      throw std::runtime_error(name_ + " is UTF-16; save it as UTF-8");
    }
    const std::string_view text = std::string_view(bytes).substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0);
    is_array(text) ? add_items(text) : add_lines(text);
    if (error_count_ > 0) throw std::runtime_error("nothing was submitted");
    if (task_count_ == 0) print_error(name_ + " holds no tasks");
  }

  std::vector<std::string> submit(client::ApiClient& api) const {
    std::vector<std::string> ids;
    ProgressBar bar;
    for (const FileBatch& batch : batches_) {
      bar.show(ids.size(), task_count_, fmt::format("{} of {} tasks", ids.size(), task_count_));
      const auto repeat = batch.all_have_keys ? client::RetrySafety::safe : client::RetrySafety::unsafe;
      try {
        const json::SharedValue reply =
            api.post("/v1/tasks/batch", "{\"tasks\":[" + batch.tasks + "]}", repeat);
        for (const json::SharedValue& id : reply["ids"].get_items()) ids.push_back(id.get_text());
      } catch (const RequestError& request_error) {
        throw_batch_error(batch, describe_batch_error(request_error), is_server_error(request_error.kind));
      } catch (const client::UnreachableError& error) {
        throw_batch_error(batch, error.what(), true);
      }
    }
    return ids;
  }

 private:
  /// Distinguishes a JSON array from JSON Lines, whose lines may be arrays if they are inputs.
  bool is_array(std::string_view text) const {
    constexpr std::string_view whitespace = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(whitespace), text.size()));
    if (!text.starts_with('[')) return false;
    text = text.substr(0, text.find_last_not_of(whitespace) + 1);
    if (const std::size_t line_end = text.find_first_of("\r\n"); line_end != text.npos)
      return !is_valid_json(text.substr(0, line_end));
    const std::string extension = absl::AsciiStrToLower(std::filesystem::path(name_).extension().string());
    if (!arguments_.has("SERVICE") || extension == ".json") return true;
    if (extension != ".jsonl" && extension != ".ndjson")
      print_error(name_ +
                  " has one line, which is one input; for a task for each item, name the file *.json or "
                  "indent the array");
    return false;
  }

  void add_items(std::string_view text) {
    unit_ = "item";
    const json::Document document(text, name_, json::array_items,
                                  {.depth_max = limits::json_depth_max + 1, .value_count_max = SIZE_MAX});
    for (std::size_t number = 1; const json::Value item : document.root().get_items(SIZE_MAX)) {
      if (error_count_ < file_errors_shown_max) add_or_report(item.get_raw_json(SIZE_MAX), number++);
    }
  }

  void add_lines(std::string_view remaining) {
    for (std::size_t number = 1; !remaining.empty() && error_count_ < file_errors_shown_max; ++number) {
      std::string_view line = remaining.substr(0, remaining.find_first_of("\r\n"));
      remaining.remove_prefix(line.size());
      remaining.remove_prefix(remaining.starts_with("\r\n") ? 2 : !remaining.empty());
      if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
      if (line.find_first_not_of(" \t") != line.npos) add_or_report(line, number);
    }
  }

  void add_or_report(std::string_view text, std::size_t number) try {
    add(text, number);
  } catch (const RequestError& error) {
    // With SERVICE, only the options supply fields, so the error would repeat for every task.
    if (arguments_.has("SERVICE") && !error.field.empty() && error.field != "input") throw;
    print_error(fmt::format("{}, {} {}: {}", name_, unit_, number, error.what()));
    ++error_count_;
  }

  void add(std::string_view line, std::size_t number) {
    constexpr std::size_t batch_tasks_max = 1000;
    constexpr std::size_t batch_bytes_target = limits::mib;
    const std::string display_name = fmt::format("the {}", unit_);
    std::string task =
        make_task_json_(json::Document(line, display_name).root().get_raw_json(limits::body_bytes_max));
    const json::Document parsed(task, display_name);
    bool has_key = !api::read_submission(parsed.root()).spec->idempotency_key.empty();
    if (!key_prefix_.empty() && !parsed.root()["idempotency_key"].is_present()) {
      // Keys count tasks rather than lines, so adding or removing blank lines does not change them.
      task.back() = ',';
      task += "\"idempotency_key\":";
      JsonWriter(task).string(fmt::format("{}/{}", key_prefix_, task_count_ + 1));
      task += '}';
      has_key = true;
    }
    if (batches_.empty() || batches_.back().numbers.size() == batch_tasks_max ||
        batches_.back().tasks.size() + task.size() > batch_bytes_target) {
      batches_.emplace_back();
    }
    FileBatch& batch = batches_.back();
    batch.tasks.append(batch.tasks.empty() ? "" : ",").append(task);
    batch.numbers.push_back(number);
    batch.all_have_keys &= has_key;
    ++task_count_;
  }

  /// Without SERVICE, the fields are those of the file.
  std::string describe_batch_error(const RequestError& error) const {
    const std::size_t dot = error.field.find("].");
    if (!arguments_.has("SERVICE") || dot == std::string::npos) return error.what();
    const std::size_t prefix_size = dot + 2;
    return describe_request_error(
        {error.kind, error.code, error.what() + prefix_size, error.field.substr(prefix_size)}, arguments_);
  }

  [[noreturn]] void throw_batch_error(const FileBatch& batch, std::string_view message,
                                      bool is_outcome_unknown) const {
    std::string location = name_;
    constexpr std::string_view index_prefix = "tasks[";
    std::size_t index = 0;
    if (message.starts_with(index_prefix)) {
      const char* end = std::from_chars(message.begin() + index_prefix.size(), message.end(), index).ptr;
      message = {end, message.end()};
      message.remove_prefix(std::min(message.find_first_not_of("].: "), message.size()));
      location += fmt::format(", {} {}", unit_, batch.numbers.at(index));
    }
    const std::size_t first = batch.numbers.front();
    std::string state =
        &batch == &batches_.front()
            ? "nothing was submitted"
            : fmt::format("the {0}s before {0} {1} were submitted, and the rest were not", unit_, first);
    if (is_outcome_unknown)
      state += fmt::format(", except perhaps some of {}s {} to {}", unit_, first, batch.numbers.back());
    throw std::runtime_error(fmt::format("{}: {}\nwaybill: {}", location, message, state));
  }

  const Arguments& arguments_;
  std::string name_;
  std::string key_prefix_;
  const std::function<std::string(std::string_view)>& make_task_json_;
  std::vector<FileBatch> batches_;
  /// What the numbers in messages count.
  std::string_view unit_ = "line";
  std::size_t task_count_ = 0;
  std::size_t error_count_ = 0;
};

}  // namespace

std::vector<std::string> submit_file(const Arguments& arguments, client::ApiClient& api,
                                     const std::function<std::string(std::string_view)>& make_task_json) {
  return TaskFile(arguments, make_task_json).submit(api);
}

}  // namespace waybill::cli
