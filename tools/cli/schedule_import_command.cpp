#include "tools/cli/schedule_import_command.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "actors/executors/command/command_executor.hpp"
#include "events/calendar/zone.hpp"
#include "events/support/json/names.hpp"
#include "events/support/json/writer.hpp"
#include "tools/cli/crontab_toml.hpp"
#include "tools/cli/input_file.hpp"
#include "tools/cli/output.hpp"

namespace waybill::cli {
namespace {

/// The zone of the cron daemon, which the variable TZ of this process does not affect.
std::string find_machine_zone() {
  constexpr std::string_view zone_directory = "zoneinfo/";
  std::error_code error;
  const std::string target = std::filesystem::read_symlink("/etc/localtime", error);
  if (error == std::errc::no_such_file_or_directory) return "UTC";
  if (const std::size_t index = target.find(zone_directory); index != target.npos)
    return target.substr(index + zone_directory.size());
  if (std::string zone; std::ifstream("/etc/timezone") >> zone) return zone;
  throw UsageError("/etc/localtime does not name this machine's time zone; give --zone");
}

std::string get_current_user_name() {
  if (const passwd* account = getpwuid(geteuid())) return account->pw_name;
  throw UsageError("the current user has no name; give --user");
}

/// Empty unless the command has more words, and its first names no program and no shell keyword.
std::string find_possible_user_name(const CrontabJob& job) {
  static constexpr std::string_view shell_words[] = {"cd",    "source", "exec",  "eval", "command", "if",
                                                     "for",   "while",  "until", "case", "export",  "set",
                                                     "umask", "ulimit", "trap",  "type", "time"};
  const std::vector<std::string> words =
      absl::StrSplit(job.command, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  const auto is_name_character = [](char byte) {
    return absl::ascii_isalnum(byte) || byte == '-' || byte == '_';
  };
  const bool is_possible = words.size() > 1 && !words[1].starts_with('-') &&
                           std::ranges::all_of(words[0], is_name_character) &&
                           !std::ranges::contains(shell_words, words[0]) && !is_launchable(words[0]);
  return is_possible ? words[0] : "";
}

/// Without --system or --user, a crontab has a user column if its path or one of its jobs shows that.
Crontab read_crontab_file(const Arguments& arguments) {
  const std::filesystem::path path = arguments.get_string("FILE");
  const std::string text = read_input_file(path, crontab_bytes_max);
  if (arguments.has("--user")) return parse_crontab(text, false);
  const std::filesystem::path directory = absolute(path).lexically_normal().parent_path();
  if (arguments.has("--system") || directory.filename() == "cron.d" ||
      directory / path.filename() == "/etc/crontab")
    return parse_crontab(text, true);

  Crontab crontab = parse_crontab(text, false);
  for (const CrontabJob& job : crontab.jobs) {
    const std::string name = find_possible_user_name(job);
    if (name.empty()) continue;
    if (getpwnam(name.c_str())) return parse_crontab(text, true);
    crontab.diagnostics.push_back(
        {job.line_number, false,
         fmt::format("{} is no program or user on this machine; if the file has a user column, give --system",
                     make_excerpt(name))});
  }
  return crontab;
}

/// Sets what cron takes from the machine.
void fill_cron_job_defaults(Crontab& crontab, const Arguments& arguments) {
  for (CrontabJob& job : crontab.jobs) {
    const auto warn = [&](std::string message) {
      crontab.diagnostics.push_back({job.line_number, false, std::move(message)});
    };
    if (!job.user.empty())
      warn(fmt::format("the command will run as the server's user, which may not be {}", job.user));
    if (job.user.empty())
      job.user = arguments.has("--user") ? arguments.get_string("--user") : get_current_user_name();
    if (job.zone.empty())
      job.zone = arguments.has("--zone") ? arguments.get_string("--zone") : find_machine_zone();
    if (job.variables.contains("HOME")) continue;
    const passwd* account = getpwnam(job.user.c_str());
    const std::string& home = job.variables["HOME"] = account ? account->pw_dir : "/home/" + job.user;
    if (!account)
      warn(fmt::format("this machine has no user {}, so HOME is assumed to be {}", job.user, home));
  }
}

void print_import_toml(const CrontabToml& toml, std::string_view part) {
  // The first line break ends the last line of a file that the output is appended to.
  if (part != "schedules")
    std::cout << "\n# For the server's configuration file. The commands run as the server's user.\n"
              << toml.services;
  if (part != "services") std::cout << "\n# For `waybill apply`.\n" << toml.schedules;
}

void print_import_json(const CrontabToml& toml, std::string_view part,
                       const std::vector<CrontabDiagnostic>& diagnostics) {
  std::string text;
  JsonWriter out(text);
  out.begin_object();
  if (part != "schedules") out.key("services").string(toml.services);
  if (part != "services") out.key("schedules").string(toml.schedules);
  out.key("diagnostics").begin_array();
  for (const auto& [line_number, is_error, message] : diagnostics) {
    out.begin_object()
        .key("line")
        .number(static_cast<std::int64_t>(line_number))
        .key("error")
        .boolean(is_error);
    out.key("message").string(message).end_object();
  }
  out.end_array().end_object();
  std::cout << text << '\n';
}

int import_crontab(const Arguments& arguments) {
  const std::string part = absl::AsciiStrToLower(arguments.get_string("--only"));
  const std::string domain = arguments.get_string("--domain", "default"), path = arguments.get_string("FILE");
  if (arguments.has("--only") && part != "services" && part != "schedules")
    throw UsageError("--only must be services or schedules");
  if (arguments.has("--system") && arguments.has("--user"))
    throw UsageError("give either --system or --user");
  if (arguments.has("--user")) check_name(arguments.get_string("--user"), "--user");
  check_domain_name(domain, "--domain");
  check_zone(arguments.get_string("--zone"));

  const std::string file_name = path == "-" ? "standard input" : sanitize_for_terminal(path);
  Crontab crontab;
  try {
    crontab = read_crontab_file(arguments);
  } catch (const RequestError& error) {
    throw std::runtime_error(fmt::format("{}: {}", file_name, error.what()));
  }
  fill_cron_job_defaults(crontab, arguments);
  std::ranges::stable_sort(crontab.diagnostics, {}, &CrontabDiagnostic::line_number);
  for (const auto& [line_number, is_error, message] : crontab.diagnostics)
    print_error(fmt::format("{}, line {}: {}: {}", file_name, line_number,
                            is_error ? "not converted" : "warning", message));
  if (crontab.jobs.empty()) throw std::runtime_error(file_name + " has no job to convert");

  const CrontabToml toml = format_crontab_toml(crontab.jobs, path == "-" ? "a crontab" : file_name, domain);
  if (arguments.has("--json")) {
    print_import_json(toml, part, crontab.diagnostics);
  } else {
    print_import_toml(toml, part);
  }
  return std::ranges::any_of(crontab.diagnostics, &CrontabDiagnostic::is_error) ? 1 : 0;
}

}  // namespace

void add_schedule_import_command(Command& schedule) {
  schedule.add_subcommand("import", "Print a crontab's jobs as TOML, for the server's file and for apply")
      .add_argument("FILE", "The crontab; - reads standard input")
      .add_option("--only", "PART", "Print only the services, or only the schedules")
      .add_flag("--system", "The file has a user column, as /etc/crontab does (default: detected)")
      .add_option("--user", "NAME", "The owner of a file without a user column (default: you)")
      .add_option("--zone", "ZONE", "The IANA zone of jobs without CRON_TZ (default: this machine's)")
      .add_option("--domain", "NAME", "The domain that may use the commands (default: default)")
      .add_flag("--json", "Print JSON: both parts as text, and the diagnostics")
      .add_example("crontab -l | waybill schedule import -")
      .add_example("waybill schedule import /etc/crontab --only services >> waybill.toml")
      .add_example("waybill schedule import /etc/crontab --only schedules > schedules.toml")
      .set_action(import_crontab);
}

}  // namespace waybill::cli
