#include "tools/cli/arguments.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "events/support/json/names.hpp"

namespace waybill::cli {
namespace {

[[noreturn]] void throw_invalid_value(std::string_view name, const std::string& value,
                                      const std::string& expected) {
  throw UsageError(std::string(name) + " is '" + value + "'; give " + expected);
}

}  // namespace

std::optional<Millis> parse_duration(std::string_view text) {
  using Unit = std::pair<std::string_view, double>;
  static constexpr Unit units[] = {{"ms", 1},      {"s", 1e3},       {"sec", 1e3},     {"second", 1e3},
                                   {"m", 60e3},    {"min", 60e3},    {"minute", 60e3}, {"h", 3600e3},
                                   {"hr", 3600e3}, {"hour", 3600e3}, {"d", 86400e3},   {"day", 86400e3}};
  if (text == "0") return 0;
  double sum = 0;
  do {
    double count = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), count, std::chars_format::fixed);
    if (error != std::errc{} || count < 0) return std::nullopt;
    std::string_view name(end, std::find_if_not(end, text.end(), absl::ascii_isalpha));
    text = {name.end(), text.end()};
    // A plural, unlike "ms".
    if (name.size() > 2 && name.ends_with('s')) name.remove_suffix(1);
    const auto* unit = std::ranges::find(units, name, &Unit::first);
    if (unit == std::end(units)) return std::nullopt;
    sum += count * unit->second;
  } while (!text.empty());
  return sum <= timestamp_max ? std::optional<Millis>(std::llround(sum)) : std::nullopt;
}

bool Arguments::has(std::string_view name) const { return !get_all(name).empty(); }

std::string Arguments::get_string(std::string_view name, std::string default_value) const {
  return has(name) ? get_all(name).back() : std::move(default_value);
}

const std::vector<std::string>& Arguments::get_all(std::string_view name) const {
  static const std::vector<std::string> none;
  const auto found = values.find(name);
  return found == values.end() ? none : found->second;
}

std::vector<std::pair<std::string, std::string>> Arguments::get_pairs(std::string_view name,
                                                                      char separator) const {
  std::vector<std::pair<std::string, std::string>> split;
  for (const std::string& value : get_all(name)) {
    const auto at = value.find(separator);
    if (at == 0 || at == value.npos)
      throw_invalid_value(name, value, std::string("NAME") + separator + "VALUE");
    split.emplace_back(value.substr(0, at), value.substr(at + 1));
  }
  return split;
}

std::optional<std::int64_t> Arguments::get_integer(std::string_view name, std::int64_t min,
                                                   std::int64_t max) const {
  if (!has(name)) return std::nullopt;
  std::int64_t value = 0;
  if (!absl::SimpleAtoi(get_string(name), &value)) throw_invalid_value(name, get_string(name), "an integer");
  if (value < min) throw_invalid_value(name, get_string(name), "at least " + std::to_string(min));
  if (value > max) throw_invalid_value(name, get_string(name), "at most " + std::to_string(max));
  return value;
}

std::optional<bool> Arguments::get_boolean(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  const std::string value = absl::AsciiStrToLower(get_string(name));
  if (value != "true" && value != "false") throw UsageError(fmt::format("{} takes true or false", name));
  return value == "true";
}

std::optional<double> Arguments::get_number(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  double value = 0;
  if (!absl::SimpleAtod(get_string(name), &value) || !std::isfinite(value))
    throw_invalid_value(name, get_string(name), "a number");
  return value;
}

std::optional<Millis> Arguments::get_duration(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  const auto value = parse_duration(get_string(name));
  if (!value) throw_invalid_value(name, get_string(name), "a duration such as 250ms, 30s, 5m, 2h or 7d");
  return value;
}

std::optional<Timestamp> Arguments::get_time(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  const std::string text = get_string(name);
  if (const auto age = parse_duration(text)) return std::max<Timestamp>(0, system_clock().now() - *age);
  if (const auto time = parse_time(text)) return time;
  throw UsageError(fmt::format("{} {}; or give an age such as 2h", name, describe_invalid_time(text)));
}

}  // namespace waybill::cli
