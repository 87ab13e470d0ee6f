#include "tools/cli/crontab.hpp"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "events/calendar/zone.hpp"
#include "events/support/json/names.hpp"
#include "events/support/limits.hpp"
#include "events/support/request_error.hpp"
#include "events/support/text.hpp"
#include "tools/cli/crontab_times.hpp"

namespace waybill::cli {
namespace {

constexpr std::size_t crontab_job_count_max = 5'000;
constexpr std::size_t crontab_line_bytes_max = 32 * limits::kib;
/// Of all names and values, which each job repeats.
constexpr std::size_t crontab_variable_bytes_max = 32 * limits::kib;
constexpr std::string_view crontab_blanks = " \t";

std::string_view skip_crontab_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(crontab_blanks), text.size()));
}

/// Removes the text up to the first of `separators`, and the blanks after it, from `text`.
std::string pop_crontab_word(std::string_view& text, std::string_view separators = crontab_blanks) {
  const std::string_view word = text.substr(0, text.find_first_of(separators));
  text = skip_crontab_blanks(text.substr(word.size()));
  return std::string(word);
}

bool is_crontab_identifier(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char character) {
    return absl::ascii_isalnum(character) || punctuation.contains(character);
  });
}

/// cron removes one pair of quotes, and expands and unescapes nothing.
std::string_view unquote_crontab_value(std::string_view value) {
  value = value.substr(0, value.find_last_not_of(crontab_blanks) + 1);
  if (!value.starts_with('"') && !value.starts_with('\'')) return value;
  if (value.find(value.front(), 1) != value.size() - 1)
    throw make_invalid_request("a value that begins with a quote must end at the next such quote");
  return value.substr(1, value.size() - 2);
}

void split_crontab_command(std::string_view text, CrontabJob& job) {
  std::size_t index = 0;
  for (; index < text.size() && text[index] != '%'; ++index) {
    if (text[index] == '\\' && index + 1 < text.size() && text[++index] != '%') job.command += '\\';
    job.command += text[index];
  }
  // The job's name depends on the command, and an editor may strip these.
  const std::size_t size = job.command.find_last_not_of(crontab_blanks) + 1;
  if (size == 0 || job.command[size - 1] != '\\') job.command.resize(size);
  if (index == text.size()) return;
  job.input = absl::StrReplaceAll(std::string(text.substr(index + 1)), {{"\\%", "%"}, {"%", "\n"}});
  if (!job.input.empty() && !job.input.ends_with('\n')) job.input += '\n';
}

/// Detects `date +%F`, whose unescaped % ends the command inside the format.
bool has_truncated_date_format(const CrontabJob& job) {
  const std::string_view command = job.command;
  const std::string_view last_word = command.substr(command.find_last_of(crontab_blanks) + 1);
  return !job.input.empty() && command.contains("date") && last_word.contains('+') &&
         !last_word.ends_with(')') && !last_word.ends_with('`');
}

class CrontabParser {
 public:
  explicit CrontabParser(bool has_user_column) : has_user_column_(has_user_column) {}

  void read_line(std::size_t line_number, std::string_view line) {
    std::vector<std::string> warnings;
    try {
      convert_line(line_number, skip_crontab_blanks(line), warnings);
    } catch (const RequestError& error) {
      return crontab.diagnostics.push_back({line_number, true, error.what()});
    }
    for (std::string& warning : warnings)
      crontab.diagnostics.push_back({line_number, false, std::move(warning)});
  }

  Crontab crontab;

 private:
  void convert_line(std::size_t line_number, std::string_view line, std::vector<std::string>& warnings) {
    if (line.contains('\r'))
      throw make_invalid_request("it has a carriage return; end each line with LF or CRLF");
    if (line.empty() || line.starts_with('#')) return;
    if (line.size() > crontab_line_bytes_max) throw make_invalid_request("it is longer than 32 KiB");
    if (to_valid_utf8(line) != line) throw make_invalid_request("it is not UTF-8");
    if (std::ranges::any_of(line, [](char byte) { return absl::ascii_iscntrl(byte) && byte != '\t'; }))
      throw make_invalid_request("it has a control character");

    std::string_view rest = line;
    const std::string name = pop_crontab_word(rest, " \t=");
    if (rest.starts_with('=')) {
      return set_variable(std::string(unquote_crontab_value(name)),
                          std::string(unquote_crontab_value(skip_crontab_blanks(rest.substr(1)))), warnings);
    }
    if (absl::ascii_isalpha(line.front()))
      throw make_invalid_request("it is neither NAME=VALUE nor a job, which begins with its minute");
    crontab.jobs.push_back(parse_job(line, warnings));
    crontab.jobs.back().line_number = line_number;
  }

  void set_variable(const std::string& name, const std::string& value, std::vector<std::string>& warnings) {
    if (!is_crontab_identifier(name, "_") || absl::ascii_isdigit(name.front()))
      throw make_invalid_request(
          fmt::format("\"{}\" is not a variable name that a shell accepts", make_excerpt(name)));
    const auto previous = variables_.find(name);
    const std::size_t size = variable_bytes_ + value.size() +
                             (previous == variables_.end() ? name.size() : -previous->second.size());
    if (size > crontab_variable_bytes_max) throw make_invalid_request("the variables would exceed 32 KiB");
    variable_bytes_ = size;
    variables_[name] = value;

    if (value.empty()) return;
    if (name == "MAILTO")
      warnings.emplace_back("no mail is sent; output is in the task's log, and an alert can report failures");
    if (name == "RANDOM_DELAY") warnings.emplace_back("RANDOM_DELAY has no effect; runs start on time");
    if (name == "TZ" && !variables_.contains("CRON_TZ"))
      warnings.emplace_back("as in cron, TZ applies to the commands, not to their times; CRON_TZ sets those");
  }

  CrontabJob parse_job(std::string_view line, std::vector<std::string>& warnings) const {
    // In cronie, this only turns off logging to syslog.
    if (line.starts_with('-')) line.remove_prefix(1);
    std::vector<std::string> fields(line.starts_with('@') ? 1 : 5);
    for (std::string& field : fields) field = pop_crontab_word(line);
    if (line.empty() || line.starts_with('*'))
      throw make_invalid_request("a job has five time fields or a macro such as @daily, and then a command");
    CrontabJob job{.cron = convert_crontab_times(std::move(fields), warnings), .variables = variables_};

    if (has_user_column_) {
      job.user = pop_crontab_word(line);
      if (!is_crontab_identifier(job.user, "._-@$") || line.empty())
        throw make_invalid_request("a job of a system crontab has a user name, and then a command");
    }
    // In cronie, this only limits mail to failures.
    if (line.starts_with("-n ") || line.starts_with("-n\t")) pop_crontab_word(line);
    split_crontab_command(line, job);
    if (job.command.empty()) throw make_invalid_request("the command is empty");
    if (has_truncated_date_format(job))
      warnings.emplace_back(R"(as in cron, % ends the command, here inside a date format; write \% instead)");
    if (job.command.contains("\\\\"))
      warnings.emplace_back(R"(\\ reaches the shell unchanged, as in cronie; Debian's cron passes one \)");

    for (const char* name : {"SHELL", "HOME"}) {
      if (variables_.contains(name) && !variables_.at(name).starts_with('/'))
        throw make_invalid_request(
            fmt::format("its {} is not an absolute path; cron expands no $ and no ~", name));
    }
    if (variables_.contains("CRON_TZ")) job.zone = variables_.at("CRON_TZ");
    check_zone(job.zone);
    return job;
  }

  const bool has_user_column_;
  std::map<std::string, std::string> variables_;
  std::size_t variable_bytes_ = 0;
};

}  // namespace

Crontab parse_crontab(std::string_view text, bool has_user_column) {
  if (text.contains('\0')) throw make_invalid_request("it is UTF-16 or binary; save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  CrontabParser parser(has_user_column);
  std::size_t line_number = 0;
  for (const auto line : absl::StrSplit(absl::string_view(text.data(), text.size()), '\n')) {
    parser.read_line(++line_number, {line.data(), line.find_last_not_of('\r') + 1});
    if (parser.crontab.jobs.size() > crontab_job_count_max)
      throw make_invalid_request(fmt::format("it has over {} jobs; split it", crontab_job_count_max));
  }
  return std::move(parser.crontab);
}

}  // namespace waybill::cli
