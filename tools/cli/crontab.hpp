// Parses a crontab as Vixie cron and cronie do.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace waybill::cli {

struct CrontabJob {
  std::size_t line_number = 0;
  /// In waybill's syntax.
  std::string cron;
  /// From CRON_TZ. Empty for the machine's zone.
  std::string zone;
  /// Empty unless the crontab has a user column.
  std::string user;
  /// The text before the first unescaped %.
  std::string command;
  /// The command's standard input.
  std::string input;
  /// Those that the lines before it set.
  std::map<std::string, std::string> variables;
};

struct CrontabDiagnostic {
  std::size_t line_number = 0;
  /// If false, the line is converted, but behaves differently or may not do what its author expects.
  bool is_error = false;
  std::string message;
};

struct Crontab {
  std::vector<CrontabJob> jobs;
  std::vector<CrontabDiagnostic> diagnostics;
};

inline constexpr std::size_t crontab_bytes_max = 1 << 20;

/// Each line that is not converted gets a diagnostic. Throws a RequestError for UTF-16 and for too many jobs.
Crontab parse_crontab(std::string_view text, bool has_user_column);

}  // namespace waybill::cli
