// The parsed values of a command's parameters.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "events/support/time.hpp"

namespace waybill::cli {

/// The command line is invalid. The exit code is 2.
class UsageError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Such as 250ms, 30s, 5m, 1h30m or 7d.
std::optional<Millis> parse_duration(std::string_view text);

/// `name` is the parameter's declared name. A malformed value throws UsageError.
struct Arguments {
  bool has(std::string_view name) const;
  bool is_json_output() const { return has("--json"); }
  std::string get_string(std::string_view name, std::string default_value = {}) const;
  const std::vector<std::string>& get_all(std::string_view name) const;
  /// Splits each value at the first `separator`.
  std::vector<std::pair<std::string, std::string>> get_pairs(std::string_view name,
                                                             char separator = '=') const;
  std::optional<std::int64_t> get_integer(std::string_view name, std::int64_t min = INT64_MIN,
                                          std::int64_t max = INT64_MAX) const;
  std::optional<bool> get_boolean(std::string_view name) const;
  std::optional<double> get_number(std::string_view name) const;
  std::optional<Millis> get_duration(std::string_view name) const;
  /// An RFC 3339 time, or an age such as 2h.
  std::optional<Timestamp> get_time(std::string_view name) const;

  /// Has every declared option, with no values if it was not given.
  std::map<std::string, std::vector<std::string>, std::less<>> values;
};

}  // namespace waybill::cli
