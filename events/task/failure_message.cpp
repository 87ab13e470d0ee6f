#include "events/task/failure_message.hpp"

#include <algorithm>
#include <cstring>

#include <absl/strings/ascii.h>

#include "events/support/buffers.hpp"
#include "events/support/hash.hpp"

namespace waybill {
namespace {

/// A shorter run of the letters a to f may be a word.
constexpr std::size_t hex_id_length_min = 8;

/// ASCII only, because some languages put no space between a word and a number.
bool is_token_character(char character) {
  return absl::ascii_isalnum(character) || character == '_' || character == '-';
}
bool is_email_character(char character) {
  return is_token_character(character) || character == '.' || character == '+';
}

std::size_t find_run_end(std::string_view text, std::size_t begin, bool (*is_member)(char)) {
  return std::find_if_not(text.begin() + begin, text.end(), is_member) - text.begin();
}

bool is_variable_token(std::string_view token) {
  return std::ranges::any_of(token, absl::ascii_isdigit) ||
         (token.size() >= hex_id_length_min && std::ranges::all_of(token, absl::ascii_isxdigit));
}

/// Returns the end of the email address whose local part ends at `at_sign`, or 0 if there is none.
std::size_t find_email_end(std::string_view message, std::size_t at_sign) {
  if (!message.substr(at_sign).starts_with('@')) return 0;
  std::size_t end = find_run_end(message, at_sign + 1, is_email_character);
  while (message[end - 1] == '.') --end;
  return message.substr(at_sign, end - at_sign).contains('.') ? end : 0;
}

}  // namespace

std::string make_failure_pattern(std::string_view message) {
  std::string pattern;
  pattern.reserve(message.size());
  std::size_t local_part_end = 0, variable_end = std::string_view::npos;
  for (std::size_t begin = 0, end = 0; begin < message.size(); begin = end) {
    end = std::max(find_run_end(message, begin, is_token_character), begin + 1);
    std::size_t email_end = 0;
    if (begin >= local_part_end && is_token_character(message[begin])) {
      local_part_end = find_run_end(message, end, is_email_character);
      email_end = find_email_end(message, local_part_end);
    }
    if (!email_end && !is_variable_token(message.substr(begin, end - begin))) {
      pattern += message.substr(begin, end - begin);
      continue;
    }
    // 1,000.5, 10.0.0.7:5432 and 2027/01/04 are one value each.
    if (begin > 0 && variable_end == begin - 1 && std::string_view(".,:/").contains(pattern.back())) {
      pattern.pop_back();
    } else {
      pattern += '#';
    }
    variable_end = end = std::max(end, email_end);
  }
  return pattern;
}

FailureGroupId compute_failure_group(std::string_view folded_message) {
  FailureGroupId id = 0;
  std::memcpy(&id, sha256(make_failure_pattern(folded_message)).data(), sizeof id);
  return id;
}

std::optional<std::string> read_failure_message(FrameSource& frames, const TaskState& task) {
  if (!task.has_failure || task.is_erased) return std::nullopt;
  for (Position position = task.last; position;) {
    const Frame frame = frames.read_frame(get_task_shard(task.id), position);
    const auto& event = get_root<schema::Event>(frame.body);
    if (is_failure(event.type())) return std::string(to_view(event.message()));
    position = frame.previous;
  }
  return std::nullopt;
}

}  // namespace waybill
