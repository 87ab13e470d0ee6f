// The types of messages, and the patterns that match them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace waybill {

/// The types that begin with it are waybill's own, and only a pattern that begins with it matches them.
inline constexpr std::string_view reserved_type_prefix = "waybill.";

/// These throw a RequestError whose detail begins with `field`. The first also rejects a reserved type.
void check_message_type(std::string_view type, std::string_view field);
void check_type_pattern(std::string_view pattern, std::string_view field);

/// Whether the pattern `outer` matches every type that `inner`, a pattern or a type, does.
bool includes_pattern(std::string_view outer, std::string_view inner);
/// The patterns that include `type`, for a look-up in an index. For `a.b.c`: itself, `a.b.*`, `a.*` and `*`.
std::vector<std::string> list_matching_patterns(std::string_view type);

}  // namespace waybill
