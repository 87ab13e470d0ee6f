#include "events/edi/verdict_reader.hpp"

#include <utility>

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "events/support/json/names.hpp"
#include "events/support/text.hpp"

namespace waybill::edi {
namespace {

using schema::VerdictType;
using enum AcknowledgementStatus;

constexpr std::size_t verdict_message_bytes_max = 200;

/// With the usual separators of its standard.
std::string format_segment(const Segment& segment, std::size_t element_count) {
  const char separator = segment.syntax.is_edifact ? '+' : '*';
  std::string text(segment.get_tag());
  for (std::size_t index = 1; index <= element_count; ++index)
    text.append(1, separator).append(segment.get_raw(index));
  return text.erase(text.find_last_not_of(separator) + 1);
}

/// For AK501, IK501 and AK901.
bool is_rejection_code(std::string_view code) {
  return code == "R" || code == "M" || code == "W" || code == "X";
}

/// Some translators write A or E although they reject transaction sets, so `rejected_set_count`, from the AK5
/// segments, and the counts in AK9 override those codes.
AcknowledgementStatus parse_ak9(const Segment& segment, std::uint32_t rejected_set_count) {
  const std::string code = segment.get_value(1);
  if (code == "A" && !rejected_set_count) return ACCEPTED;
  if (is_rejection_code(code)) return REJECTED;
  if (code != "A" && code != "E" && code != "P") return none;
  std::uint32_t received_count = 0, accepted_count = 0;
  if (absl::SimpleAtoi(segment.get_value(3), &received_count) &&
      absl::SimpleAtoi(segment.get_value(4), &accepted_count) && accepted_count < received_count)
    return accepted_count ? PARTIALLY_ACCEPTED : REJECTED;
  if (rejected_set_count) return rejected_set_count < received_count ? PARTIALLY_ACCEPTED : REJECTED;
  return code == "E" ? ACCEPTED_WITH_ERRORS : PARTIALLY_ACCEPTED;
}

/// Data element 0083. The codes other than 4, 7 and 8 are from the first syntax versions.
AcknowledgementStatus parse_contrl_action(std::string_view code) {
  if (code == "7" || code == "1") return ACCEPTED;
  if (code == "2") return ACCEPTED_WITH_ERRORS;
  if (code == "3") return PARTIALLY_ACCEPTED;
  if (code == "4" || code == "6") return REJECTED;
  return code == "8" || code == "5" ? AWAITING : none;
}

std::string describe_unknown_code(std::string_view element, std::string_view code) {
  return fmt::format("{} is \"{}\", which is not an acknowledgement code", element, make_excerpt(code));
}

}  // namespace

std::optional<VerdictReader> VerdictReader::create(const Syntax& syntax, std::string_view message_type) {
  if (syntax.is_edifact)
    return message_type == "CONTRL" ? std::optional(VerdictReader(VerdictType::contrl)) : std::nullopt;
  if (message_type == "997") return VerdictReader(VerdictType::x12_997);
  return message_type == "999" ? std::optional(VerdictReader(VerdictType::x12_999)) : std::nullopt;
}

std::string VerdictReader::read_segment(const Segment& segment) {
  if (verdict_.type == VerdictType::contrl) return read_contrl_segment(segment);
  return verdict_.type == VerdictType::ta1 ? read_ta1(segment) : read_x12_segment(segment);
}

std::string VerdictReader::read_x12_segment(const Segment& segment) {
  const std::string_view tag = segment.get_tag();
  if (tag == "AK1") {
    if (!verdict_.control_number.empty()) return "the transaction set already has an AK1";
    verdict_.functional_id = segment.get_value(1);
    verdict_.control_number = segment.get_value(2);
    if (verdict_.control_number.empty()) return "AK102, the group's control number, is missing";
  } else if (tag == "AK2") {
    pending_quote_ = format_segment(segment, 2);
  } else if (tag == "AK3" || tag == "IK3") {
    quote_segment(segment, 4);
  } else if (tag == "AK4" || tag == "IK4") {
    // The fourth element is a copy of the document's data, which an erasure of that document would miss.
    quote_segment(segment, 3);
  } else if ((tag == "AK5" || tag == "IK5") && segment.get_value(1) != "A") {
    if (is_rejection_code(segment.get_value(1))) ++rejected_set_count_;
    quote_segment(segment, 6);
  } else if (tag == "AK9") {
    pending_quote_.clear();
    verdict_.status = parse_ak9(segment, rejected_set_count_);
    if (verdict_.status == none) return describe_unknown_code("AK901", segment.get_value(1));
    verdict_.is_duplicate_notice = verdict_.status == REJECTED && segment.get_value(5) == "19";
    if (verdict_.status != ACCEPTED) quote_segment(segment, 9);
  }
  return {};
}

std::string VerdictReader::read_ta1(const Segment& segment) {
  verdict_.control_number = segment.get_value(1);
  if (verdict_.control_number.empty()) return "TA101, the interchange's control number, is missing";
  const std::string code = segment.get_value(4);
  if (code != "A" && code != "E" && code != "R") return describe_unknown_code("TA104", code);
  // An accepted interchange says nothing about its groups.
  verdict_.status = code == "R" ? REJECTED : AWAITING;
  verdict_.is_duplicate_notice = code == "R" && segment.get_value(5) == "025";
  if (code != "A") quote_segment(segment, 5);
  return {};
}

std::string VerdictReader::read_contrl_segment(const Segment& segment) {
  const std::string_view tag = segment.get_tag();
  if (tag == "UCS" || tag == "UCD") quote_segment(segment, 2);
  if (tag != "UCI" && tag != "UCF" && tag != "UCM") return {};

  const std::size_t action_index = tag == "UCM" ? 3 : 4;
  const AcknowledgementStatus status = parse_contrl_action(segment.get_value(action_index));
  if (status == none) return describe_unknown_code("0083, the action,", segment.get_value(action_index));
  const std::string error_code = segment.get_value(action_index + 1);
  if (tag == "UCI") {
    if (!verdict_.control_number.empty()) return "the message already has a UCI";
    verdict_.control_number = segment.get_value(1);
    if (verdict_.control_number.empty()) return "0020, the interchange's control reference, is missing";
    verdict_.sender = segment.get_party_id(2);
    verdict_.status = status;
    verdict_.is_duplicate_notice = status == REJECTED && error_code == "26";
  } else if (status == REJECTED) {
    ++(tag == "UCF" ? verdict_.rejected_group_count : verdict_.rejected_message_count);
  }
  if ((status != ACCEPTED && status != AWAITING) || !error_code.empty())
    quote_segment(segment, action_index + 3);
  return {};
}

void VerdictReader::quote_segment(const Segment& segment, std::size_t element_count) {
  has_errors_ = true;
  for (const std::string& quote :
       {std::exchange(pending_quote_, {}), format_segment(segment, element_count)}) {
    if (!quote.empty() && verdict_.message.size() < verdict_message_bytes_max)
      verdict_.message.append(verdict_.message.empty() ? "" : "; ").append(quote);
  }
}

std::string_view VerdictReader::get_missing_tag() const {
  if (!verdict_.control_number.empty() && verdict_.status != none) return {};
  if (verdict_.type == VerdictType::contrl) return "UCI";
  if (verdict_.type == VerdictType::ta1) return "TA1";
  return verdict_.control_number.empty() ? "AK1" : "AK9";
}

Verdict VerdictReader::finish() && {
  if (verdict_.type == VerdictType::contrl && verdict_.status != REJECTED) {
    if (verdict_.rejected_group_count || verdict_.rejected_message_count) {
      verdict_.status = PARTIALLY_ACCEPTED;
    } else if (verdict_.status == ACCEPTED && has_errors_) {
      verdict_.status = ACCEPTED_WITH_ERRORS;
    }
  }
  verdict_.message = to_valid_utf8(verdict_.message, verdict_message_bytes_max);
  return std::move(verdict_);
}

}  // namespace waybill::edi
