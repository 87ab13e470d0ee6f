#include "events/edi/envelope_reader.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "events/support/hash.hpp"
#include "events/support/json/names.hpp"
#include "events/support/limits.hpp"

namespace waybill::edi {
namespace {

struct EnvelopeType {
  std::string_view header, trailer;
  /// Of the control number in the header.
  std::size_t control_index;
  std::string_view name, items;
};

/// By depth, from 1.
using EnvelopeTypes = std::array<EnvelopeType, 4>;
constexpr EnvelopeTypes x12_types{{{},
                                   {"ISA", "IEA", 13, "interchange", "groups"},
                                   {"GS", "GE", 6, "group", "transaction sets"},
                                   {"ST", "SE", 2, "transaction set", "segments"}}};
constexpr EnvelopeTypes edifact_types{{{},
                                       {"UNB", "UNZ", 5, "interchange", "messages or groups"},
                                       {"UNG", "UNE", 5, "group", "messages"},
                                       {"UNH", "UNT", 1, "message", "segments"}}};

const EnvelopeTypes& get_envelope_types(const Syntax& syntax) {
  return syntax.is_edifact ? edifact_types : x12_types;
}

constexpr std::size_t control_number_bytes_max = 35, quoted_tag_bytes_max = 8;

bool is_x12_control_number(std::string_view text) {
  constexpr std::size_t digits_max = 9;
  return !text.empty() && text.size() <= digits_max && std::ranges::all_of(text, absl::ascii_isdigit);
}

}  // namespace

void EnvelopeReader::append(std::string_view bytes) {
  if (result_.is_incomplete) return;
  try {
    while (const std::optional<Segment> segment = segments_.read_segment(bytes)) read_segment(*segment);
  } catch (const SyntaxError& error) {
    stop_reading(error);
  }
}

Envelopes EnvelopeReader::finish() && {
  try {
    if (!result_.is_incomplete) {
      if (const std::optional<Segment> segment = segments_.finish()) read_segment(*segment);
    }
    is_at_end_ = true;
    if (!result_.is_incomplete) close_envelopes(outside);
  } catch (const SyntaxError& error) {
    stop_reading(error);
  }
  return std::move(result_);
}

void EnvelopeReader::stop_reading(const SyntaxError& error) {
  if (!error.tag.empty()) {
    tag_ = error.tag;
    ++segment_number_;
  }
  // This error explains more than an earlier one, since the rest of the document is not read.
  result_.error.clear();
  record_fault(std::min(depth_, in_interchange), Fault::invalid_content, error.what());
  result_.is_incomplete = true;
}

void EnvelopeReader::read_segment(const Segment& segment) {
  ++segment_number_;
  ++segment_count_;
  const std::string_view tag = segment.get_tag();
  tag_ = tag.substr(0, quoted_tag_bytes_max);
  const EnvelopeTypes& types = get_envelope_types(segment.syntax);
  if (tag == types[in_interchange].header) return begin_interchange(segment);
  // A UNA has changed the standard, but no UNB follows it.
  if (depth_ != outside && segment.syntax.is_edifact != get_interchange().syntax.is_edifact)
    close_envelopes(outside);
  if (tag == types[in_group].header) return begin_group(segment);
  if (tag == types[in_message].header) return begin_message(segment);
  for (const Depth depth : {in_message, in_group, in_interchange}) {
    if (tag == types[depth].trailer) return read_trailer(segment, depth);
  }
  read_content(segment);
}

Envelope EnvelopeReader::read_header(const Segment& segment, Depth depth) {
  const EnvelopeType& type = get_envelope_types(segment.syntax)[depth];
  Envelope envelope{std::string(segment.text), segment.get_value(type.control_index)};
  const std::string& number = envelope.control_number;
  const bool is_numeric = !segment.syntax.is_edifact && depth != in_message;
  if (!segment.is_truncated && (is_numeric ? is_x12_control_number(number)
                                           : !number.empty() && number.size() <= control_number_bytes_max))
    return envelope;
  const std::string message = segment.is_truncated
                                  ? "it is too long; check its segment terminator"
                                  : fmt::format("element {} is \"{}\", expected the {}'s control number",
                                                type.control_index, make_excerpt(number), type.name);
  // No acknowledgement can name an interchange without its number.
  if (depth == in_interchange) throw SyntaxError("", message);
  record_fault(in_interchange, Fault::invalid_content, message);
  return envelope;
}

void EnvelopeReader::begin_interchange(const Segment& segment) {
  close_envelopes(outside);
  check_limit(result_.interchanges.size(), "interchanges");
  result_.interchanges.push_back({read_header(segment, in_interchange), segment.syntax});
  depth_ = in_interchange;
  message_count_ = 0;
}

void EnvelopeReader::begin_group(const Segment& segment) {
  if (!check_depth(in_interchange)) return;
  close_envelopes(in_interchange);
  check_limit(group_count_++, "groups");
  get_interchange().groups.push_back({read_header(segment, in_group), segment.get_value(1)});
  get_group().has_acknowledgements = !segment.syntax.is_edifact && get_group().functional_id == "FA";
  depth_ = in_group;
  message_count_ = 0;
}

void EnvelopeReader::begin_message(const Segment& segment) {
  if (segment.syntax.is_edifact && depth_ == in_interchange && get_interchange().groups.empty()) {
    get_interchange().groups.emplace_back();
    depth_ = in_group;
  }
  if (!check_depth(in_group)) return;
  close_envelopes(in_group);
  message_ = read_header(segment, in_message);
  verdict_ = VerdictReader::create(segment.syntax, segment.get_value(segment.syntax.is_edifact ? 2 : 1));
  get_group().has_acknowledgements |= verdict_.has_value();
  depth_ = in_message;
  segment_count_ = 1;
  ++message_count_;
}

void EnvelopeReader::read_content(const Segment& segment) {
  if (depth_ == in_interchange && !segment.syntax.is_edifact) {
    // These are the only segments between an ISA and its groups.
    if (tag_ == "ISB" || tag_ == "ISE" || tag_ == "ISX" || tag_ == "TA3") return;
    if (tag_ == "TA1") {
      get_interchange().has_ta1 = true;
      VerdictReader reader(schema::VerdictType::ta1);
      if (const std::string error = reader.read_segment(segment); !error.empty()) return record_error(error);
      return add_verdict(std::move(reader), "");
    }
  }
  if (!check_depth(in_message) || !verdict_) return;
  if (const std::string error = verdict_->read_segment(segment); !error.empty()) record_error(error);
}

void EnvelopeReader::read_trailer(const Segment& segment, Depth depth) {
  if (!check_depth(depth)) return;
  close_envelopes(depth);
  const EnvelopeType& type = get_envelope_types(segment.syntax)[depth];
  const std::vector<Group>& groups = get_interchange().groups;
  const bool counts_groups = depth == in_interchange && !(groups.size() == 1 && groups[0].header.empty());
  const std::uint64_t count = depth == in_message ? segment_count_
                              : counts_groups     ? groups.size()
                                                  : message_count_;
  std::uint32_t declared_count = 0;
  const bool has_count = absl::SimpleAtoi(segment.get_value(1), &declared_count);
  if (has_count && depth == in_group) get_group().declared_message_count = declared_count;

  const std::string control_number = segment.get_value(2);
  const std::string& expected = get_envelope(depth).control_number;
  if (normalize_control_number(control_number) != normalize_control_number(expected)) {
    record_fault(depth, Fault::control_mismatch,
                 fmt::format("its control number is \"{}\", but that of {} is \"{}\"",
                             make_excerpt(control_number), type.header, make_excerpt(expected)));
  } else if (!has_count || declared_count != count) {
    record_fault(depth, Fault::count_mismatch,
                 fmt::format("its count of {} is \"{}\", but the {} has {}", type.items,
                             make_excerpt(segment.get_value(1)), type.name, count));
  }
  if (depth == in_message) end_message();
  depth_ = static_cast<Depth>(depth - 1);
}

void EnvelopeReader::close_envelopes(Depth depth) {
  for (; depth_ > depth; depth_ = static_cast<Depth>(depth_ - 1)) {
    if (get_envelope(depth_).header.empty()) continue;
    const std::string_view trailer = get_envelope_types(get_interchange().syntax)[depth_].trailer;
    record_fault(depth_, Fault::missing_trailer,
                 fmt::format(fmt::runtime(is_at_end_ ? "the document ends here, without {}"
                                                     : "expected {} before this segment"),
                             trailer));
    if (depth_ == in_message) end_message();
  }
}

void EnvelopeReader::end_message() {
  if (std::optional<VerdictReader> reader = std::exchange(verdict_, std::nullopt)) {
    if (reader->get_missing_tag().empty()) return add_verdict(std::move(*reader), message_.header);
    return record_error(fmt::format("the acknowledgement has no valid {}", reader->get_missing_tag()));
  }
  Group& group = get_group();
  ++group.message_count;
  if (message_.fault != Fault::none) {
    check_limit(faulty_message_count_++, "messages with faulty envelopes");
    ++group.faulty_message_count;
  } else if (listed_message_count_++ >= limits::envelopes_max) {
    return;
  }
  group.messages.push_back(std::move(message_));
}

void EnvelopeReader::add_verdict(VerdictReader reader, std::string_view message_header) {
  check_limit(result_.verdicts.size(), "acknowledgements");
  Verdict& verdict = result_.verdicts.emplace_back(std::move(reader).finish());
  // An X12 acknowledgement does not quote the original sender, but is addressed to it.
  const Interchange& interchange = get_interchange();
  if (verdict.type == schema::VerdictType::ta1) {
    verdict.sender = Segment{interchange.syntax, interchange.header}.get_party_id(8);
  } else if (verdict.type != schema::VerdictType::contrl) {
    verdict.sender = Segment{interchange.syntax, get_group().header}.get_party_id(3);
  }
  verdict.identity = fast_hash(
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", interchange.header,
                  depth_ == in_message ? get_group().header : "", message_header, verdict.control_number,
                  EnumNameAcknowledgementStatus(verdict.status), verdict.functional_id));
}

bool EnvelopeReader::check_depth(Depth depth) {
  const bool is_implicit_group =
      depth == in_group && depth_ >= in_group && tag_ == "UNE" && get_group().header.empty();
  if (depth_ >= depth && !is_implicit_group) return true;
  const std::string_view header =
      depth_ == outside ? "ISA or UNB" : get_envelope_types(get_interchange().syntax)[depth].header;
  record_fault(std::min(depth_, in_interchange), Fault::invalid_content,
               fmt::format("expected {} before this segment", header));
  return false;
}

void EnvelopeReader::check_limit(std::size_t count, std::string_view items) const {
  if (count >= limits::envelopes_max)
    throw SyntaxError("", fmt::format("the document has more than {} {}", limits::envelopes_max, items));
}

Envelope& EnvelopeReader::get_envelope(Depth depth) {
  if (depth == in_message) return message_;
  if (depth == in_group) return get_group();
  return get_interchange();
}

void EnvelopeReader::record_fault(Depth depth, Fault fault, std::string_view message) {
  record_error(message);
  if (depth != outside && get_envelope(depth).fault == Fault::none) get_envelope(depth).fault = fault;
}

void EnvelopeReader::record_error(std::string_view message) {
  if (result_.error.empty())
    result_.error = fmt::format("segment {} ({}): {}", segment_number_, absl::CHexEscape(tag_), message);
}

Envelopes read_envelopes(std::string_view document) {
  EnvelopeReader reader;
  reader.append(document);
  return std::move(reader).finish();
}

}  // namespace waybill::edi
