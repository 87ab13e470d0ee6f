#include "actors/executors/command/progress_parser.hpp"

#include <absl/strings/numbers.h>

namespace waybill {
namespace {

constexpr std::string_view progress_prefix = "::progress ";
constexpr std::size_t progress_line_bytes_max = 64;

bool may_be_progress(std::string_view line) {
  return line.size() <= progress_line_bytes_max &&
         progress_prefix.starts_with(line.substr(0, progress_prefix.size()));
}

std::unique_ptr<schema::ProgressT> parse_progress(const std::string& line) {
  if (!line.starts_with(progress_prefix)) return nullptr;
  const std::string numbers = line.substr(progress_prefix.size());
  const std::size_t slash = numbers.find('/');
  auto progress = std::make_unique<schema::ProgressT>();
  if (!absl::SimpleAtoi(numbers.substr(0, slash), &progress->done) || progress->done < 0) return nullptr;
  if (slash == numbers.npos) return progress;
  std::int64_t total = 0;
  if (!absl::SimpleAtoi(numbers.substr(slash + 1), &total) || total < 0) return nullptr;
  progress->total = total;
  return progress;
}

}  // namespace

void ProgressParser::read(std::string_view bytes, LogBuffer& log) {
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, std::min(bytes.find('\n'), bytes.size() - 1) + 1);
    bytes.remove_prefix(part.size());
    if (is_in_log_line_) {
      append_text(part, log);
    } else if (partial_line_ += part; !may_be_progress(partial_line_)) {
      append_text(partial_line_, log);
      partial_line_.clear();
      is_in_log_line_ = true;
    }
    if (part.ends_with('\n')) finish(log);
  }
}

void ProgressParser::append_text(std::string_view text, LogBuffer& log) {
  log.append(text);
  last_line.append(text);
}

void ProgressParser::finish(LogBuffer& log) {
  if (auto progress = parse_progress(partial_line_)) {
    latest = std::move(progress);
  } else {
    append_text(partial_line_, log);
  }
  partial_line_.clear();
  is_in_log_line_ = false;
}

}  // namespace waybill
