// Writes the 997 or the CONTRL that answers an interchange. It judges only the envelopes.
#pragma once

#include <cstdint>
#include <string>

#include "events/edi/envelopes.hpp"
#include "events/support/time.hpp"

namespace waybill::edi {

/// X12's control numbers have nine digits.
inline constexpr std::uint32_t control_number_max = 999'999'999;
/// It leaves 100 million numbers before one repeats.
inline constexpr std::uint32_t first_control_number_max = 900'000'001;

/// How many consecutive control numbers the answer uses: one for each of its groups, and at least one.
std::uint32_t count_control_numbers(const Interchange& interchange);

/// Returns the first of `count` numbers that follow `last`, and are at least `minimum`. After
/// `control_number_max`, the numbers start again at `minimum`.
std::uint32_t get_next_control_number(std::uint32_t last, std::uint32_t count, std::uint32_t minimum);

/// Returns one interchange, with the separators and the version of `interchange`. An X12 answer has a TA1 if
/// ISA14 requests one, and only a TA1 if the interchange's own envelope is faulty.
std::string write_acknowledgement(const Interchange& interchange, std::uint32_t first_control_number,
                                  Timestamp now);

}  // namespace waybill::edi
