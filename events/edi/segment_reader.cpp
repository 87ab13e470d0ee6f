#include "events/edi/segment_reader.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

namespace waybill::edi {
namespace {

/// Longer than any valid service segment.
constexpr std::size_t segment_bytes_max = 512;
constexpr std::size_t segment_tag_size = 3, isa_element_count = 16, una_separator_count = 5;
/// The separators of EDIFACT's syntax level B.
constexpr char level_b_terminator = '\x1c', level_b_element = '\x1d', level_b_component = '\x1f';

bool is_line_break(char character) { return character == '\n' || character == '\r'; }

/// White space, block padding, the end-of-file mark of DOS, and the bytes of a byte-order mark.
bool is_padding(char character) {
  using namespace std::string_view_literals;
  return " \t\r\n\0\x1a\xef\xbb\xbf\xfe\xff"sv.contains(character);
}

bool can_separate(char character) { return !absl::ascii_isalnum(character) && character != ' '; }

/// Returns the field of `text` with this index, from 0.
std::string_view get_field(std::string_view text, std::size_t index, char separator,
                           std::optional<char> release) {
  std::size_t begin = 0;
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    if (text[offset] == release) {
      ++offset;
    } else if (text[offset] == separator) {
      if (index-- == 0) return text.substr(begin, offset - begin);
      begin = offset + 1;
    }
  }
  return index == 0 ? text.substr(begin) : "";
}

}  // namespace

std::string_view Segment::get_raw(std::size_t index) const {
  return get_field(text, index, syntax.element, syntax.release);
}

std::string Segment::get_value(std::size_t index, std::size_t component_index) const {
  std::string value;
  bool is_released = false;
  for (const char character : get_field(get_raw(index), component_index, syntax.component, syntax.release)) {
    is_released = !is_released && character == syntax.release;
    if (!is_released) value += character;
  }
  absl::StripAsciiWhitespace(&value);
  return value;
}

std::string Segment::get_party_id(std::size_t index) const {
  constexpr std::size_t isa_id_width = 15, id_bytes_max = 35;
  const std::string id = get_tag() == "ISA" ? std::string(get_raw(index).substr(0, isa_id_width))
                                            : get_value(index).substr(0, id_bytes_max);
  return absl::AsciiStrToUpper(absl::StripAsciiWhitespace(id));
}

bool starts_with_interchange(std::string_view prefix) {
  std::string start;
  for (const char character : prefix) {
    // Skipping NUL reveals UTF-16, which the reader then rejects by name.
    if (start.empty() ? !is_padding(character) : character && !is_line_break(character)) start += character;
    if (start.size() > segment_tag_size)
      return (start.starts_with("ISA") || start.starts_with("UNA") || start.starts_with("UNB")) &&
             can_separate(start.back());
  }
  return false;
}

std::optional<Segment> SegmentReader::read_segment(std::string_view& input) {
  if (std::exchange(has_ended_, false)) {
    text_.clear();
    state_ = State::tag;
    separator_count_ = 0;
    is_truncated_ = false;
  }
  while (!input.empty()) {
    if (binary_bytes_left_) {
      const std::size_t size = std::min<std::uint64_t>(binary_bytes_left_, input.size());
      binary_bytes_left_ -= size;
      input.remove_prefix(size);
      continue;
    }
    const char character = input.front();
    const Result result = state_ == State::body  ? read_body(character)
                          : state_ == State::tag ? read_tag(character)
                          : state_ == State::isa ? read_isa(character)
                          : state_ == State::una ? read_una(character)
                                                 : read_declared_terminator(character);
    if (result != Result::ended_before) input.remove_prefix(1);
    if (result == Result::consumed) continue;
    follows_una_ = text_.starts_with("UNA") && state_ == State::declared_terminator;
    if (follows_una_) {
      text_.clear();
      state_ = State::tag;
      continue;
    }
    has_ended_ = true;
    return Segment{syntax_, text_, is_truncated_};
  }
  return std::nullopt;
}

std::optional<Segment> SegmentReader::finish() {
  if (has_ended_ || (text_.empty() && !follows_una_)) return std::nullopt;
  if (text_.empty()) throw SyntaxError("UNB", "the document ends after its UNA");
  if (state_ != State::tag && state_ != State::body)
    throw SyntaxError(text_.substr(0, segment_tag_size), "the document ends within this segment");
  has_ended_ = true;
  if (is_released_) text_.pop_back();
  while (text_.size() > 1 && is_padding(text_.back()) && text_[text_.size() - 2] != syntax_.release)
    text_.pop_back();
  return Segment{syntax_, text_, is_truncated_};
}

bool SegmentReader::is_terminator(char character) const {
  return character == syntax_.terminator || (syntax_.terminator == '\n' && character == '\r');
}

SegmentReader::Result SegmentReader::read_tag(char character) {
  if (text_.empty() && (is_padding(character) || is_terminator(character))) return Result::consumed;
  if (!character && (text_ == "I" || text_ == "U"))
    throw SyntaxError(text_ == "I" ? "ISA" : "UNB", "the text is UTF-16; save it as UTF-8 or ASCII");
  // A header's own separators are not known yet, so a line break after its tag is a wrap.
  const bool is_header = text_ == "ISA" || text_ == "UNA" || (text_ == "UNB" && !follows_una_);
  if (is_line_break(character) && (is_header || text_ == "I" || text_ == "IS" || text_ == "U" ||
                                   text_ == "UN" || !is_terminator(character)))
    return Result::consumed;
  if (text_.size() < segment_tag_size && absl::ascii_isalnum(character)) {
    text_ += character;
    return Result::consumed;
  }
  state_ = State::body;
  if (!is_header || !can_separate(character)) return read_body(character);

  syntax_ = {};
  if (text_ == "ISA") {
    syntax_ = {.is_edifact = false, .element = character, .release = std::nullopt};
    state_ = State::isa;
    return read_isa(character);
  }
  if (text_ == "UNA") {
    state_ = State::una;
    return read_una(character);
  }
  if (character == level_b_element) {
    syntax_ = {.element = level_b_element,
               .component = level_b_component,
               .terminator = level_b_terminator,
               .release = std::nullopt};
  }
  if (character != syntax_.element)
    throw SyntaxError("UNB", "its element separator is not +, and no UNA declares another");
  return read_body(character);
}

SegmentReader::Result SegmentReader::read_body(char character) {
  if (!is_released_ && is_terminator(character)) return Result::ended;
  if (is_line_break(character) && !is_terminator(character)) return Result::consumed;
  is_released_ = !is_released_ && character == syntax_.release;
  if (text_.size() == segment_bytes_max) {
    is_truncated_ = true;
    return Result::consumed;
  }
  text_ += character;
  if (character == syntax_.element && !syntax_.is_edifact && ++separator_count_ <= 3) begin_binary_data();
  return Result::consumed;
}

// The last element of BIN and of BDS may contain any byte, and the element before it is its length.
void SegmentReader::begin_binary_data() {
  const Segment segment{syntax_, text_};
  const std::string_view tag = segment.get_tag();
  if (!(tag == "BIN" && separator_count_ == 2) && !(tag == "BDS" && separator_count_ == 3)) return;
  if (!absl::SimpleAtoi(segment.get_value(separator_count_ - 1), &binary_bytes_left_))
    throw SyntaxError(tag, "the length of its binary data is not a number");
}

// The elements are counted, because some senders do not pad them to their fixed widths.
SegmentReader::Result SegmentReader::read_isa(char character) {
  if (is_line_break(character)) return Result::consumed;
  text_ += character;
  if (separator_count_ == isa_element_count) {
    syntax_.component = character;
    state_ = State::declared_terminator;
  } else if (character == syntax_.element) {
    ++separator_count_;
  } else if (text_.size() >= segment_bytes_max) {
    throw SyntaxError("ISA", fmt::format("it has fewer than {} elements", isa_element_count));
  }
  return Result::consumed;
}

SegmentReader::Result SegmentReader::read_una(char character) {
  if (is_line_break(character)) return Result::consumed;
  text_ += character;
  if (text_.size() < segment_tag_size + una_separator_count) return Result::consumed;
  const std::string& declared = syntax_.service_string = text_.substr(segment_tag_size);
  syntax_.component = declared[0];
  syntax_.element = declared[1];
  syntax_.release = declared[3] == ' ' ? std::nullopt : std::optional(declared[3]);
  state_ = State::declared_terminator;
  return Result::consumed;
}

// A line break here is the terminator only if the next segment follows it. Otherwise it is a wrap.
SegmentReader::Result SegmentReader::read_declared_terminator(char character) {
  if (is_line_break(character) && !syntax_.line_break.contains(character)) syntax_.line_break += character;
  if (is_line_break(character) || character == ' ') return Result::consumed;
  const bool is_next_segment = !syntax_.line_break.empty() && absl::ascii_isalnum(character);
  syntax_.terminator = is_next_segment ? '\n' : character;
  if (!is_next_segment) syntax_.line_break.clear();
  if (syntax_.is_edifact) syntax_.service_string += syntax_.format_terminator();
  check_separators();
  return is_next_segment ? Result::ended_before : Result::ended;
}

void SegmentReader::check_separators() const {
  std::string separators{syntax_.element, syntax_.component, syntax_.terminator};
  if (syntax_.release) separators += *syntax_.release;
  const bool are_valid = std::ranges::all_of(separators, can_separate) &&
                         std::set(separators.begin(), separators.end()).size() == separators.size();
  if (syntax_.is_edifact) {
    if (are_valid) return;
    throw SyntaxError("UNA", "its separators must differ from each other, and from letters and digits");
  }
  if (are_valid && !text_.contains(syntax_.terminator)) return;
  throw SyntaxError("ISA", fmt::format("expected {} elements, of which the last is the component separator, "
                                       "and then the segment terminator",
                                       isa_element_count));
}

}  // namespace waybill::edi
