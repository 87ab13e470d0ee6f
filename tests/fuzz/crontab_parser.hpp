// The fuzz target for `waybill schedule import`.
#pragma once

#include <algorithm>
#include <stdexcept>

#include <toml++/toml.h>

#include "events/calendar/fields.hpp"
#include "events/support/json/names.hpp"
#include "events/support/request_error.hpp"
#include "tools/cli/crontab_toml.hpp"

namespace waybill::fuzz {

/// The first byte selects whether there is a user column.
inline void fuzz_crontab(std::string_view input) {
  const auto require_property = [](bool condition, const char* property) {
    if (!condition) throw std::logic_error(std::string("property violated: ") + property);
  };
  if (input.empty() || input.contains('\0')) return;
  const cli::Crontab crontab = cli::parse_crontab(input.substr(1), input[0] % 2);
  const cli::CrontabToml text = cli::format_crontab_toml(crontab.jobs, "crontab", "default");
  const toml::table table = toml::parse(text.services + text.schedules);
  if (crontab.jobs.empty()) return;

  const toml::table& schedules = *table["schedules"].as_table();
  require_property(schedules.size() == crontab.jobs.size(), "each job has a schedule");
  for (const auto& [name, schedule] : schedules) {
    require_property(find_name_violation(name.str()).empty(), "a name is valid");
    require_property(!find_cron_ambiguity(schedule.at_path("cron").ref<std::string>()),
                     "the API accepts the times");
    const auto service = table["services"][name.str()];
    const auto matches_service = [&](const cli::CrontabJob& job) {
      return service["command"][4].ref<std::string>() == job.command &&
             service["environment"]["CRON_INPUT"].value_or(std::string()) == job.input;
    };
    require_property(std::ranges::any_of(crontab.jobs, matches_service),
                     "a command and its input round-trip");
  }
}

}  // namespace waybill::fuzz
