// The fuzz target for X12 and EDIFACT envelopes, and for the acknowledgements that answer them.
#pragma once

#include <stdexcept>

#include "events/edi/acknowledgement_writer.hpp"
#include "events/edi/envelope_reader.hpp"
#include "events/edi/tracking.hpp"

namespace waybill::fuzz {

inline void require_edi_property(bool condition, const char* property) {
  if (!condition) throw std::logic_error(std::string("property violated: ") + property);
}

/// Has all that the reader has found.
inline std::string describe_envelopes(const edi::Envelopes& envelopes) {
  std::string text = envelopes.error;
  for (const edi::Interchange& interchange : envelopes.interchanges)
    text += interchange.header + edi::write_acknowledgement(interchange, 1, 0);
  for (const edi::Verdict& verdict : envelopes.verdicts)
    text += std::to_string(verdict.identity) + verdict.message;
  return text;
}

inline void check_answer(const edi::Interchange& interchange) {
  const std::string answer = edi::write_acknowledgement(interchange, 1, 0);
  const edi::Envelopes parsed = edi::read_envelopes(answer);
  // A header near the limit of a segment's size makes a longer one.
  if (parsed.error.contains("too long")) return;
  require_edi_property(parsed.error.empty(), "an answer is well-formed");
  require_edi_property(!edi::make_delivery_tracking(parsed, 1), "an answer is not awaited");

  std::optional<edi::Tracking> tracking = edi::make_delivery_tracking({.interchanges = {interchange}}, 1);
  if (!tracking) return;
  for (const edi::Verdict& verdict : parsed.verdicts) edi::add_verdict(*tracking, verdict);
  require_edi_property(!edi::has_deadline(*tracking), "an answer matches every envelope of its interchange");
}

inline void fuzz_envelopes(std::string_view input) {
  edi::starts_with_interchange(input);
  const edi::Envelopes envelopes = edi::read_envelopes(input);
  require_edi_property(envelopes.error.empty() || envelopes.error.starts_with("segment "),
                       "an error names its segment");
  edi::EnvelopeReader reader;
  for (const char& byte : input) reader.append({&byte, 1});
  require_edi_property(describe_envelopes(std::move(reader).finish()) == describe_envelopes(envelopes),
                       "the result does not depend on the size of the chunks");
  for (const edi::Interchange& interchange : envelopes.interchanges) {
    if (interchange.needs_acknowledgement()) check_answer(interchange);
  }
}

}  // namespace waybill::fuzz
