// Splits X12 or EDIFACT bytes into segments, with the separators that each interchange declares.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace waybill::edi {

/// The defaults are those of EDIFACT without a UNA.
struct Syntax {
  bool is_edifact = true;
  char element = '+';
  char component = ':';
  /// If it is a line feed, a carriage return ends a segment too.
  char terminator = '\'';
  /// The CR, LF or CRLF of a `terminator` that is a line feed.
  std::string line_break;
  std::optional<char> release = '?';
  /// The separators after UNA. Empty if the interchange has none.
  std::string service_string;

  std::string format_terminator() const {
    return line_break.empty() ? std::string(1, terminator) : line_break;
  }
};

/// It refers to the reader's buffers.
struct Segment {
  const Syntax& syntax;
  /// Without the terminator and line breaks, and with the release characters.
  std::string_view text;
  /// `text` is only its beginning.
  bool is_truncated = false;

  std::string_view get_tag() const { return text.substr(0, text.find(syntax.element)); }
  /// An element as it is written. The first has the index 1, and a missing one is empty.
  std::string_view get_raw(std::size_t index) const;
  /// A component of an element, without release characters and padding.
  std::string get_value(std::size_t index, std::size_t component_index = 0) const;
  /// The sender's or recipient's id at `index`, in upper case and without an EDIFACT qualifier.
  std::string get_party_id(std::size_t index) const;
};

/// The bytes that follow cannot be split.
struct SyntaxError : std::runtime_error {
  SyntaxError(std::string_view segment_tag, const std::string& message)
      : runtime_error(message), tag(segment_tag) {}

  std::string tag;
};

/// Whether a document with this beginning has an ISA, UNA or UNB segment first, after any byte-order mark and
/// white space.
bool starts_with_interchange(std::string_view prefix);

/// Uses constant memory.
class SegmentReader {
 public:
  /// Consumes `input` up to the end of the next segment, and returns that. It is valid until the next call.
  /// A UNA is not returned. Throws SyntaxError.
  std::optional<Segment> read_segment(std::string_view& input);
  /// At the end of the input: returns the last segment if it lacks its terminator.
  std::optional<Segment> finish();

 private:
  enum class State : std::uint8_t { tag, body, isa, una, declared_terminator };
  enum class Result : std::uint8_t { consumed, ended, ended_before };

  Result read_tag(char character);
  Result read_body(char character);
  Result read_isa(char character);
  Result read_una(char character);
  Result read_declared_terminator(char character);
  void check_separators() const;
  void begin_binary_data();
  bool is_terminator(char character) const;

  State state_ = State::tag;
  Syntax syntax_;
  std::string text_;
  std::size_t separator_count_ = 0;
  std::uint64_t binary_bytes_left_ = 0;
  bool is_truncated_ = false;
  bool is_released_ = false;
  bool follows_una_ = false;
  bool has_ended_ = false;
};

}  // namespace waybill::edi
