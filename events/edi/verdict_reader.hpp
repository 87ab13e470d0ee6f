// Reads what a 997, 999, TA1 or CONTRL says about the envelope that it answers.
#pragma once

#include <optional>
#include <string>

#include "events/edi/envelopes.hpp"

namespace waybill::edi {

/// One instance for each acknowledgement.
class VerdictReader {
 public:
  /// Returns null unless `message_type`, from ST01 or UNH, is that of an acknowledgement.
  static std::optional<VerdictReader> create(const Syntax& syntax, std::string_view message_type);

  /// Takes the segments between the header and the trailer, or a TA1. Returns why `segment` is invalid, or an
  /// empty string.
  std::string read_segment(const Segment& segment);
  /// The tag of a required segment that has not been read. Empty if the verdict is complete.
  std::string_view get_missing_tag() const;
  Verdict finish() &&;

  explicit VerdictReader(schema::VerdictType type) { verdict_.type = type; }

 private:
  std::string read_x12_segment(const Segment& segment);
  std::string read_ta1(const Segment& segment);
  std::string read_contrl_segment(const Segment& segment);
  /// Adds the segment's first elements to the message.
  void quote_segment(const Segment& segment, std::size_t element_count);

  Verdict verdict_;
  /// The AK2 of the transaction set whose errors follow, until the first is quoted.
  std::string pending_quote_;
  std::uint32_t rejected_set_count_ = 0;
  bool has_errors_ = false;
};

}  // namespace waybill::edi
