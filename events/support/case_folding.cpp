#include "events/support/case_folding.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <unicase.h>

#include "events/support/text.hpp"

namespace waybill {

std::string fold_case(std::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isascii))
    return absl::AsciiStrToLower({text.data(), text.size()});
  const std::string valid = to_valid_utf8(text);
  std::size_t size = 0;
  const std::unique_ptr<std::uint8_t, decltype(&std::free)> folded(
      u8_casefold(reinterpret_cast<const std::uint8_t*>(valid.data()), valid.size(), nullptr, UNINORM_NFC,
                  nullptr, &size),
      std::free);
  if (!folded) throw std::bad_alloc();
  // The language is unknown, so the Turkish dotted and dotless i both match i.
  return absl::StrReplaceAll({reinterpret_cast<const char*>(folded.get()), size},
                             {{"i\u0307", "i"}, {"\u0131", "i"}});
}

}  // namespace waybill
