// Reads the envelopes of an X12 or EDIFACT document as its bytes arrive, and skips the content.
#pragma once

#include <optional>

#include "events/edi/verdict_reader.hpp"

namespace waybill::edi {

/// Accepts any bytes, in chunks of any size. The limits in events/support/limits.hpp bound its memory.
class EnvelopeReader {
 public:
  void append(std::string_view bytes);
  /// What has been read so far.
  const Envelopes& get_envelopes() const { return result_; }
  Envelopes finish() &&;

 private:
  /// How many envelopes are open.
  enum Depth : std::uint8_t { outside, in_interchange, in_group, in_message };

  void read_segment(const Segment& segment);
  void begin_interchange(const Segment& segment);
  void begin_group(const Segment& segment);
  void begin_message(const Segment& segment);
  void read_content(const Segment& segment);
  void read_trailer(const Segment& segment, Depth depth);
  /// Ends the envelopes that are deeper than `depth`, whose trailers are missing.
  void close_envelopes(Depth depth);
  void end_message();
  void add_verdict(VerdictReader reader, std::string_view message_header);

  Envelope read_header(const Segment& segment, Depth depth);
  /// Returns false, and records the error, unless an envelope of `depth` is open.
  bool check_depth(Depth depth);
  void check_limit(std::size_t count, std::string_view items) const;
  Envelope& get_envelope(Depth depth);
  Interchange& get_interchange() { return result_.interchanges.back(); }
  Group& get_group() { return get_interchange().groups.back(); }
  void record_fault(Depth depth, Fault fault, std::string_view message);
  void record_error(std::string_view message);
  void stop_reading(const SyntaxError& error);

  SegmentReader segments_;
  Envelopes result_;
  Depth depth_ = outside;
  Message message_;
  std::optional<VerdictReader> verdict_;
  /// Of the current segment.
  std::uint64_t segment_number_ = 0;
  std::string tag_;
  /// What the trailers count: the open message's segments, and the open group's messages.
  std::uint64_t segment_count_ = 0, message_count_ = 0;
  /// In the whole document.
  std::size_t group_count_ = 0, listed_message_count_ = 0, faulty_message_count_ = 0;
  bool is_at_end_ = false;
};

/// For a whole document.
Envelopes read_envelopes(std::string_view document);

}  // namespace waybill::edi
