// What the envelopes of an X12 or EDIFACT document say.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "events/edi/segment_reader.hpp"
#include "schemas/commit_generated.h"

namespace waybill::edi {

using schema::AcknowledgementStatus;
using Verdict = schema::VerdictT;

/// Why an envelope is invalid.
enum class Fault : std::uint8_t { none, missing_trailer, control_mismatch, count_mismatch, invalid_content };

struct Envelope {
  /// The text of its header segment. Empty for the implicit group of an EDIFACT interchange.
  std::string header;
  std::string control_number;
  Fault fault = Fault::none;
};

/// An X12 transaction set is a message too.
using Message = Envelope;

struct Group : Envelope {
  std::string functional_id;
  /// Each faulty message, and the document's first valid ones. Acknowledgements are not listed.
  std::vector<Message> messages;
  /// Without the acknowledgements.
  std::uint32_t message_count = 0, faulty_message_count = 0;
  /// From its trailer, if that has a valid count.
  std::optional<std::uint32_t> declared_message_count;
  bool has_acknowledgements = false;

  bool needs_acknowledgement() const { return message_count || !has_acknowledgements; }
};

struct Interchange : Envelope {
  Syntax syntax;
  std::vector<Group> groups;
  bool has_ta1 = false;

  /// False if it has acknowledgements and nothing else.
  bool needs_acknowledgement() const;
};

struct Envelopes {
  std::vector<Interchange> interchanges;
  /// Of the 997, 999, TA1 and CONTRL in the document.
  std::vector<Verdict> verdicts;
  /// The first error, which names its segment. Empty if there is none.
  std::string error;
  /// The error ended the reading, so the document may have more envelopes.
  bool is_incomplete = false;
};

/// Removes a number's leading zeros, which partners add and drop freely.
std::string_view normalize_control_number(std::string_view control_number);

}  // namespace waybill::edi
