#include "actors/executors/command/last_line_buffer.hpp"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "events/support/text.hpp"

namespace waybill {
namespace {

/// Leaves room in the message for replacement characters, which have three bytes.
constexpr std::size_t last_line_bytes_max = 1'000;

/// Removes ANSI control sequences, which end with a byte from @ to ~, and surrounding whitespace.
std::string strip_formatting(std::string_view line) {
  std::string text;
  for (std::size_t escape = 0; (escape = line.find("\x1b[")) != line.npos;) {
    text += line.substr(0, escape);
    const auto last = std::find_if(line.begin() + escape + 2, line.end(),
                                   [](char byte) { return byte >= '@' && byte <= '~'; });
    line = {last == line.end() ? last : last + 1, line.end()};
  }
  absl::StripAsciiWhitespace(&text.append(line));
  return text;
}

}  // namespace

void LastLineBuffer::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t size =
        std::ranges::find_if(bytes, [](char byte) { return byte == '\n' || byte == '\r'; }) - bytes.begin();
    // The extra byte shows that the line is truncated.
    partial_line_ += bytes.substr(0, std::min(size, last_line_bytes_max + 1 - partial_line_.size()));
    if (size == bytes.size()) return;
    end_line();
    bytes.remove_prefix(size + 1);
  }
}

void LastLineBuffer::end_line() {
  if (!strip_formatting(partial_line_).empty()) last_line_.swap(partial_line_);
  partial_line_.clear();
}

std::string LastLineBuffer::get_last_line() const {
  const std::string& line = strip_formatting(partial_line_).empty() ? last_line_ : partial_line_;
  return strip_formatting(to_valid_utf8(line, last_line_bytes_max)) +
         (line.size() > last_line_bytes_max ? "…" : "");
}

}  // namespace waybill
