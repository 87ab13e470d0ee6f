// The name that a poll gives a file before it reads it, so that the partner's next upload cannot replace it.
#pragma once

#include <string>
#include <string_view>

namespace waybill {

/// Returns `NAME.TOKEN.waybill`. The token is random, because a rename may replace its target. The name has
/// no leading dot, because many FTP servers do not list such names.
std::string generate_claimed_name(std::string_view original_name);

bool is_claimed_name(std::string_view name);

/// Returns `name` itself unless it is a claimed name.
std::string get_original_name(std::string_view name);

}  // namespace waybill
