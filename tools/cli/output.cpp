#include "tools/cli/output.hpp"

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include <sys/ioctl.h>
#include <unistd.h>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "events/support/text.hpp"
#include "tools/cli/b2b_rows.hpp"
#include "tools/cli/subscription_options.hpp"

namespace waybill::cli {
namespace {

bool is_capable_terminal(int descriptor) {
  const char* kind = std::getenv("TERM");
  return isatty(descriptor) && !(kind && std::string_view(kind) == "dumb");
}

std::string_view get_status_colour(std::string_view cell) {
  if (cell == "DONE" || cell == "active") return "32";
  if (cell == "FAILED" || cell == "ABORTED") return "31";
  if (cell == "RUNNING" || cell == "DELIVERING" || cell == "running") return "36";
  if (cell == "STOPPED" || cell == "HELD" || cell == "INTERRUPTING" || cell == "suspended") return "33";
  return "";
}

std::string apply_colour(const std::string& text, std::string_view colour) {
  static const bool is_colour_enabled = is_capable_terminal(STDOUT_FILENO) && !std::getenv("NO_COLOR");
  return is_colour_enabled && !colour.empty() ? fmt::format("\x1b[{}m{}\x1b[0m", colour, text) : text;
}

std::size_t count_code_points(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string format_field_label(std::string_view name) {
  return std::string(name.ends_with("_ms") ? name.substr(0, name.size() - 3) : name);
}

std::string format_field_value(std::string_view name, const json::SharedValue& value) {
  if (value.get_raw_json() == "[]" || value.get_raw_json() == "{}") return {};
  if (name == "subscriptions" || name == "allowed_types") return format_subscriptions(value);
  if (name == "wait_reason" && !value["until"].is_null())
    return fmt::format("{} (until {})", value["message"].get_text(), value["until"].get_text());
  if (name == "wait_reason") return value["message"].get_text();
  return name.ends_with("_ms") && value.get_integer(-1) >= 0 ? format_duration(value.get_integer())
                                                             : value.get_text();
}

std::string sanitize_for_terminal(std::string_view text, std::string_view allowed_controls) {
  const std::string valid = to_valid_utf8(text);
  std::string safe;
  for (std::size_t i = 0; i < valid.size(); ++i) {
    // U+0080 to U+009F are control characters too.
    const bool wide_control = valid[i] == '\xc2' && static_cast<unsigned char>(valid[i + 1]) < 0xa0;
    if (wide_control) ++i;
    const bool control =
        wide_control || (absl::ascii_iscntrl(valid[i]) && !allowed_controls.contains(valid[i]));
    safe += control ? ' ' : valid[i];
  }
  return safe;
}

std::string format_duration(Millis duration) {
  if (duration < 1000) return fmt::format("{}ms", duration);
  std::string text;
  for (const auto& [unit, length] : {std::pair{'d', 86'400'000}, {'h', 3'600'000}, {'m', 60'000}}) {
    if (duration >= length) text += fmt::format("{}{}", duration / length, unit);
    duration %= length;
  }
  return duration == 0 ? text : fmt::format("{}{:g}s", text, static_cast<double>(duration) / 1000);
}

void print_line(std::string_view text) { std::cout << sanitize_for_terminal(text) << '\n'; }

void print_error(std::string_view text) {
  std::cerr << "waybill: " + sanitize_for_terminal(text, "\n") + "\n";
}

void print_json(const json::SharedValue& value) { print_json_text(value.get_raw_json()); }

void print_json_text(std::string_view text) {
  // In JSON, a line break is always whitespace, and these other control characters occur only in strings.
  static const auto replacements = [] {
    std::vector<std::pair<std::string, std::string>> pairs = {{"\n", " "}, {"\r", " "}, {"\x7f", "\\u007f"}};
    for (int code = 0x80; code < 0xa0; ++code) {
      pairs.emplace_back(std::string{'\xc2', static_cast<char>(code)}, fmt::format("\\u{:04x}", code));
    }
    return pairs;
  }();
  std::cout << absl::StrReplaceAll({text.data(), text.size()}, replacements) << '\n';
}

void print_table(const Row& headings, const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(headings.size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (row[i].empty()) continue;
      widths.at(i) = std::max(
          {widths.at(i), count_code_points(sanitize_for_terminal(row[i])), count_code_points(headings[i])});
    }
  }
  const auto print_row = [&](const Row& row, bool is_heading) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string cell = sanitize_for_terminal(row[i]);
      line += apply_colour(cell, is_heading ? "1" : get_status_colour(cell));
      line.append(widths[i] - count_code_points(cell) + 2, ' ');
    }
    absl::StripTrailingAsciiWhitespace(&line);
    std::cout << line << '\n';
  };
  if (!rows.empty() && !std::ranges::all_of(headings, &std::string::empty)) print_row(headings, true);
  for (const Row& row : rows) print_row(row, false);
}

void print_object(const Arguments& arguments, const json::SharedValue& object) {
  if (arguments.is_json_output()) return print_json(object);
  std::vector<Row> rows;
  for (const auto& [name, value] : object.get_members()) {
    if (is_b2b_field(name) && value.is_object()) {
      rows.append_range(format_b2b_rows(name, value));
    } else if (auto cell = format_field_value(name, value); !cell.empty()) {
      rows.push_back({format_field_label(name), cell});
    }
  }
  print_table({"", ""}, rows);
}

void print_list(const Arguments& arguments, std::string_view member,
                const std::vector<json::SharedValue>& items, const std::vector<std::string>& fields) {
  if (arguments.is_json_output()) {
    std::string list;
    for (const json::SharedValue& item : items)
      list.append(list.empty() ? "" : ",").append(item.get_raw_json());
    return print_json_text(fmt::format("{{\"{}\":[{}]}}", member, list));
  }
  if (items.empty()) std::cerr << "No " << member << ".\n";
  Row headings;
  std::vector<Row> rows(items.size());
  for (const std::string& field : fields) {
    headings.push_back(absl::AsciiStrToUpper(format_field_label(field)));
    const std::vector<std::string> path = absl::StrSplit(field, '.');
    for (std::size_t i = 0; i < items.size(); ++i) {
      json::SharedValue value = items[i];
      for (const std::string& name : path) value = value[name];
      rows[i].push_back(format_field_value(field, value));
    }
  }
  print_table(headings, rows);
}

void print_deleted(const Arguments& arguments, std::string_view entity_type) {
  if (arguments.is_json_output()) return print_json_text("{}");
  print_line(fmt::format("Deleted the {} {}.", entity_type, arguments.get_string("NAME")));
}

void ProgressBar::show(std::int64_t done, std::int64_t total, std::string_view label) {
  if (!is_capable_terminal(STDERR_FILENO)) return;
  std::string line = sanitize_for_terminal(label);
  if (total > 0) {
    constexpr int width = 30;
    const double fraction = std::clamp(static_cast<double>(done) / static_cast<double>(total), 0.0, 1.0);
    const std::string filled(static_cast<std::size_t>(fraction * width), '#');
    line = fmt::format("[{:{}}] {:3}% {}", filled, width, static_cast<int>(fraction * 100), line);
  }
  // A wrapped line could not be overwritten.
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  std::cerr << "\r\x1b[K" + to_valid_utf8(line, window.ws_col > 0 ? window.ws_col - 1 : 79);
  is_drawn_ = true;
}

void ProgressBar::clear() {
  if (std::exchange(is_drawn_, false)) std::cerr << "\r\x1b[K";
}

}  // namespace waybill::cli
