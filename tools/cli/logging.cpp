#include "tools/cli/logging.hpp"

#include <unistd.h>

#include <cstdlib>

#include <absl/strings/ascii.h>
#include <spdlog/formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "events/support/json/writer.hpp"
#include "tools/cli/output.hpp"
#include "tools/server/api/settings.hpp"

namespace waybill::cli {
namespace {

class LogFormatter final : public spdlog::formatter {
 public:
  explicit LogFormatter(bool for_terminal) : for_terminal_(for_terminal) {}

  void format(const spdlog::details::log_msg& entry, spdlog::memory_buf_t& out) override {
    const Timestamp time =
        std::chrono::floor<std::chrono::milliseconds>(entry.time.time_since_epoch()).count();
    const std::string level = fmt::to_string(spdlog::level::to_string_view(entry.level));
    const std::string_view message{entry.payload.data(), entry.payload.size()};
    std::string line;
    if (for_terminal_) {
      line = fmt::format("{} {:7} {}", format_time(time), level, sanitize_for_terminal(message));
    } else {
      JsonWriter json(line);
      json.begin_object().key("time").time(time).key("level").string(level);
      if (entry.logger_name == api::request_logger_name) {
        json.key("message").string("request").key("request").raw(message).end_object();
      } else {
        json.key("message").string(message).end_object();
      }
    }
    line.push_back('\n');
    out.append(line);
  }

  std::unique_ptr<formatter> clone() const override { return std::make_unique<LogFormatter>(for_terminal_); }

 private:
  bool for_terminal_;
};

}  // namespace

void set_up_logging() {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("waybill"));
  spdlog::set_formatter(std::make_unique<LogFormatter>(isatty(STDERR_FILENO)));
  const char* level_name = std::getenv("WAYBILL_LOG");
  if (!level_name || !*level_name) return;
  const auto level = spdlog::level::from_str(absl::AsciiStrToLower(level_name));
  if (level == spdlog::level::off) throw UsageError("WAYBILL_LOG must be debug, info, warning or error");
  spdlog::set_level(level);
}

}  // namespace waybill::cli
