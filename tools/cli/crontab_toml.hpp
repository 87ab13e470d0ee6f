// Writes the jobs of a crontab as services and schedules, in TOML.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tools/cli/crontab.hpp"

namespace waybill::cli {

struct CrontabToml {
  /// For the server's configuration file.
  std::string services;
  /// For `waybill apply`.
  std::string schedules;
};

/// Each job must have a `zone`, a `user` and the variable HOME. `domain` is the one that may use the
/// commands.
CrontabToml format_crontab_toml(std::span<const CrontabJob> jobs, std::string_view file_name,
                                std::string_view domain);

}  // namespace waybill::cli
