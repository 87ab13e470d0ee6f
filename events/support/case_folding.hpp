// Unicode case folding, for searches that ignore letter case.
#pragma once

#include <string>
#include <string_view>

namespace waybill {

/// Returns valid UTF-8 in NFC. Texts that differ only in letter case or in composition give the same result.
std::string fold_case(std::string_view text);

}  // namespace waybill
