#include "tools/cli/crontab_toml.hpp"

#include <algorithm>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "events/support/hash.hpp"
#include "events/support/json/writer.hpp"
#include "events/support/text.hpp"

namespace waybill::cli {
namespace {

/// Runs `$1` as cron does.
/// - Without a home directory, the job runs where a relative path can damage nothing.
/// - Standard output goes to the log, since waybill kills a command whose output is too large.
/// - Background processes inherit descriptor 7, so the substitution waits for them. Otherwise waybill would
/// kill
///   them.
constexpr std::string_view cron_wrapper_script =
    R"(cd || cd /proc; unused=$(printf %s "$CRON_INPUT" | "$SHELL" -c "$1" 7>&1 >&2))";
constexpr std::size_t program_name_size_max = 40;

/// Without DEL, which a crontab cannot have, a JSON string is also a TOML string.
std::string quote_toml_string(std::string_view text) {
  const auto needs_escape = [](char byte) { return byte == '\'' || absl::ascii_iscntrl(byte); };
  if (text.find_first_of("\"\\") != text.npos && std::ranges::none_of(text, needs_escape))
    return fmt::format("'{}'", to_valid_utf8(text));
  std::string quoted;
  JsonWriter(quoted).string(text);
  return quoted;
}

/// The file name of the first program in `command` that does more than prepare for the next.
std::string guess_program_name(const std::string& command) {
  static constexpr std::string_view preparing_programs[] = {"cd",     "test",   "[",       ".",
                                                            "source", "export", "command", "sleep"};
  for (const auto part : absl::StrSplit(command, absl::ByAnyChar(";&|"))) {
    const std::vector<std::string> words =
        absl::StrSplit(part, absl::ByAnyChar(" \t(){}"), absl::SkipEmpty());
    const auto program =
        std::ranges::find_if(words, [](const std::string& word) { return !word.contains('='); });
    if (program == words.end() || std::ranges::contains(preparing_programs, *program)) continue;
    std::string name = program->substr(program->rfind('/') + 1, program_name_size_max);
    name.resize(std::ranges::find(name, '.') - name.begin());
    std::erase_if(name, [](char byte) { return !absl::ascii_isalnum(byte) && byte != '-' && byte != '_'; });
    if (!name.empty()) return name;
  }
  return "cron";
}

/// The hash keeps a job's name when other lines change, and tells the jobs of several crontabs apart.
std::string make_cron_job_name(const CrontabJob& job) {
  const std::string identity = fmt::format("{}\n{}\n{}", job.user, job.command, job.input);
  return fmt::format("{}-{:06x}", guess_program_name(job.command), fast_hash(identity) >> 40);
}

std::string format_cron_service(const CrontabJob& job, const std::string& name, std::string_view domain) {
  std::map<std::string, std::string> variables = job.variables;
  variables.insert({{"SHELL", "/bin/sh"}, {"PATH", "/usr/bin:/bin"}});
  variables["LOGNAME"] = variables["USER"] = job.user;
  variables.erase("CRON_INPUT");
  if (!job.input.empty()) variables["CRON_INPUT"] = job.input;

  std::string text = fmt::format(
      "\n[services.{}]\n"
      "command = [\n  \"/bin/sh\", \"-c\", {}, \"cron\",\n  {},\n]\n"
      "domains = [{}]\n"
      "concurrency = 1000\n",
      name, quote_toml_string(cron_wrapper_script), quote_toml_string(job.command),
      quote_toml_string(domain));
  for (const auto& [variable, value] : variables)
    text += fmt::format("environment.{} = {}\n", variable, quote_toml_string(value));
  return text;
}

/// The description omits the command, which may have a password.
std::string format_cron_schedule(const CrontabJob& job, const std::string& name, std::string_view file_name) {
  return fmt::format(
      "\n[schedules.{0}]\n"
      "description = {1}\n"
      "type = \"complex\"\n"
      "cron = {2}\n"
      "zone = {3}\n"
      "overlap = true\n"
      "lateness_action = \"skip\"\n"
      "task = {{ service = \"{0}\", retry = {{ limit = 0 }} }}\n",
      name, quote_toml_string(fmt::format("Line {} of {}", job.line_number, file_name)),
      quote_toml_string(job.cron), quote_toml_string(job.zone));
}

}  // namespace

CrontabToml format_crontab_toml(std::span<const CrontabJob> jobs, std::string_view file_name,
                                std::string_view domain) {
  CrontabToml toml;
  std::map<std::string, int> name_counts;
  for (const CrontabJob& job : jobs) {
    std::string name = make_cron_job_name(job);
    if (const int count = ++name_counts[name]; count > 1) name += fmt::format("-{}", count);
    toml.services += format_cron_service(job, name, domain);
    toml.schedules += format_cron_schedule(job, name, file_name);
  }
  return toml;
}

}  // namespace waybill::cli
