#include "events/edi/acknowledgement_writer.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <utility>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

namespace waybill::edi {
namespace {

/// The standards' error codes, by Fault.
using FaultCodes = std::array<std::string_view, 5>;
constexpr FaultCodes ta1_codes{"000", "023", "001", "021", "024"}, ak9_codes{"", "3", "4", "5", ""},
    ak5_codes{"", "2", "3", "4", ""}, contrl_codes{"", "13", "28", "29", "18"};

std::string_view get_fault_code(const FaultCodes& codes, const Envelope& envelope) {
  return codes.at(std::to_underlying(envelope.fault));
}

class SegmentWriter {
 public:
  explicit SegmentWriter(const Syntax& syntax) : syntax_(syntax) {}

  /// `fields` are the tag and the elements, which are written as they are. Omits the empty ones at the end.
  void write(std::initializer_list<std::string_view> fields) {
    const auto* end = fields.end();
    while (std::prev(end)->empty()) --end;
    for (const auto* field = fields.begin(); field != end; ++field)
      text.append(field == fields.begin() ? 0 : 1, syntax_.element).append(*field);
    text += syntax_.format_terminator();
    ++segment_count;
  }

  std::string text;
  std::size_t segment_count = 0;

 private:
  const Syntax& syntax_;
};

struct DateAndTime {
  /// CCYYMMDD, YYMMDD and HHMM, in UTC.
  std::string long_date, short_date, time;
};

DateAndTime format_date_and_time(Timestamp now) {
  std::string digits = format_time(now);
  std::erase_if(digits, [](char character) { return !absl::ascii_isdigit(character); });
  return {digits.substr(0, 8), digits.substr(2, 6), digits.substr(8, 4)};
}

/// An ISA's elements have fixed widths.
std::string fit_to_width(std::string value, std::size_t width) {
  value.resize(width, ' ');
  return value;
}

void write_997(SegmentWriter& out, const Syntax& syntax, const Group& group, const std::string& number,
               const DateAndTime& now) {
  const Segment header{syntax, group.header};
  // The rest of GS08 names the implementation guide of the acknowledged transaction sets.
  const std::string version = header.get_value(8).substr(0, 6);
  out.write({"GS", "FA", header.get_raw(3), header.get_raw(2),
             version < "004" ? now.short_date : now.long_date, now.time, number, "X", version});
  out.segment_count = 0;
  out.write({"ST", "997", "0001"});
  out.write({"AK1", header.get_raw(1), group.control_number});
  const bool is_rejected = group.fault != Fault::none;
  for (const Message& message : group.messages) {
    const Segment start{syntax, message.header};
    out.write({"AK2", start.get_raw(1), start.get_raw(2)});
    out.write(
        {"AK5", is_rejected || message.fault != Fault::none ? "R" : "A", get_fault_code(ak5_codes, message)});
  }
  const std::uint32_t accepted_count = is_rejected ? 0 : group.message_count - group.faulty_message_count;
  out.write({"AK9",
             accepted_count == 0                    ? "R"
             : accepted_count < group.message_count ? "P"
                                                    : "A",
             fmt::to_string(group.declared_message_count.value_or(group.message_count)),
             fmt::to_string(group.message_count), fmt::to_string(accepted_count),
             get_fault_code(ak9_codes, group)});
  out.write({"SE", fmt::to_string(out.segment_count + 1), "0001"});
  out.write({"GE", "1", number});
}

std::string write_x12_answer(const Interchange& interchange, std::uint32_t first_number,
                             const DateAndTime& now) {
  const Syntax& syntax = interchange.syntax;
  const Segment header{syntax, interchange.header};
  const auto copy_element = [&](std::size_t index, std::size_t width) {
    return fit_to_width(std::string(header.get_raw(index)), width);
  };
  const std::string number = fmt::format("{:09}", first_number), blank(10, ' ');
  SegmentWriter out(syntax);
  out.write({"ISA", "00", blank, "00", blank, copy_element(7, 2), copy_element(8, 15), copy_element(5, 2),
             copy_element(6, 15), now.short_date, now.time, copy_element(11, 1), copy_element(12, 5), number,
             "0", copy_element(15, 1), std::string(1, syntax.component)});
  const bool is_rejected = interchange.fault != Fault::none;
  if (is_rejected || interchange.groups.empty() || header.get_value(14) == "1") {
    out.write({"TA1", fmt::format("{:0>9}", interchange.control_number), header.get_raw(9),
               header.get_raw(10), is_rejected ? "R" : "A", get_fault_code(ta1_codes, interchange)});
  }
  std::uint32_t group_count = 0;
  for (const Group& group : interchange.groups) {
    if (!is_rejected && group.needs_acknowledgement())
      write_997(out, syntax, group, fmt::to_string(first_number + group_count++), now);
  }
  out.write({"IEA", fmt::to_string(group_count), number});
  return std::move(out.text);
}

/// Writes a UCI or a UCF, and returns whether it accepts the envelope.
bool write_contrl_response(SegmentWriter& out, std::string_view tag, const Segment& header,
                           const Envelope& envelope, std::string_view trailer) {
  const bool is_accepted = envelope.fault == Fault::none;
  out.write({tag, header.get_raw(5), header.get_raw(2), header.get_raw(3), is_accepted ? "7" : "4",
             get_fault_code(contrl_codes, envelope),
             is_accepted || envelope.fault == Fault::invalid_content ? "" : trailer});
  return is_accepted;
}

void write_contrl_group(SegmentWriter& out, const Syntax& syntax, const Group& group) {
  if (!group.header.empty() && !write_contrl_response(out, "UCF", {syntax, group.header}, group, "UNE"))
    return;
  for (const Message& message : group.messages) {
    const Segment header{syntax, message.header};
    const bool is_accepted = message.fault == Fault::none;
    out.write({"UCM", header.get_raw(1), header.get_raw(2), is_accepted ? "7" : "4",
               get_fault_code(contrl_codes, message), is_accepted ? "" : "UNT"});
  }
}

std::string write_edifact_answer(const Interchange& interchange, std::uint32_t control_number,
                                 const DateAndTime& now) {
  const Syntax& syntax = interchange.syntax;
  const Segment header{syntax, interchange.header};
  const std::string number = fmt::to_string(control_number), version = header.get_value(1, 1);
  std::string message_type = version >= "4"   ? "CONTRL:4:1:UN"
                             : version == "3" ? "CONTRL:D:3:UN"
                                              : "CONTRL:2:2:UN";
  std::ranges::replace(message_type, ':', syntax.component);

  SegmentWriter out(syntax);
  if (!syntax.service_string.empty()) out.text = "UNA" + syntax.service_string;
  // The last element is the test indicator.
  out.write({"UNB", header.get_raw(1), header.get_raw(3), header.get_raw(2),
             (version >= "4" ? now.long_date : now.short_date) + syntax.component + now.time, number, "", "",
             "", "", "", header.get_raw(11)});
  out.segment_count = 0;
  out.write({"UNH", "1", message_type});
  if (write_contrl_response(out, "UCI", header, interchange, "UNZ")) {
    for (const Group& group : interchange.groups) {
      if (group.needs_acknowledgement()) write_contrl_group(out, syntax, group);
    }
  }
  out.write({"UNT", fmt::to_string(out.segment_count + 1), "1"});
  out.write({"UNZ", "1", number});
  return std::move(out.text);
}

}  // namespace

std::uint32_t count_control_numbers(const Interchange& interchange) {
  if (interchange.syntax.is_edifact || interchange.fault != Fault::none) return 1;
  return std::max<std::uint32_t>(1, std::ranges::count_if(interchange.groups, &Group::needs_acknowledgement));
}

std::uint32_t get_next_control_number(std::uint32_t last, std::uint32_t count, std::uint32_t minimum) {
  const std::uint32_t next = std::max(last + 1, minimum);
  return next + count - 1 <= control_number_max ? next : minimum;
}

std::string write_acknowledgement(const Interchange& interchange, std::uint32_t first_control_number,
                                  Timestamp now) {
  return (interchange.syntax.is_edifact ? write_edifact_answer : write_x12_answer)(
      interchange, first_control_number, format_date_and_time(now));
}

}  // namespace waybill::edi
