#include "events/message/message_type.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "events/support/json/names.hpp"
#include "events/support/limits.hpp"
#include "events/support/request_error.hpp"
#include "events/support/text.hpp"

namespace waybill {
namespace {

bool is_valid_type(std::string_view type) {
  const auto is_allowed = [](char character) {
    return character > ' ' && character <= '~' && character != '*';
  };
  return !type.empty() && type.size() <= limits::name_bytes_max && std::ranges::all_of(type, is_allowed) &&
         !type.starts_with('.') && !type.ends_with('.');
}

}  // namespace

void check_message_type(std::string_view type, std::string_view field) {
  if (!is_valid_type(type)) {
    throw make_invalid_field(
        field,
        fmt::format(
            "must be like \"order.shipped\": 1 to {} ASCII characters, with no space, no * and no dot at "
            "either end, not \"{}\"",
            limits::name_bytes_max, make_excerpt(type)));
  }
  if (type.starts_with(reserved_type_prefix)) {
    throw make_invalid_field(
        field, fmt::format("cannot begin with \"{}\", which is reserved", reserved_type_prefix));
  }
}

void check_type_pattern(std::string_view pattern, std::string_view field) {
  if (pattern == "*" ||
      is_valid_type(pattern.ends_with(".*") ? pattern.substr(0, pattern.size() - 2) : pattern))
    return;
  throw make_invalid_field(
      field,
      fmt::format(R"(must be a type such as "order.shipped", a prefix such as "order.*", or "*", not "{}")",
                  make_excerpt(pattern)));
}

bool includes_pattern(std::string_view outer, std::string_view inner) {
  if (outer == "*") return !inner.starts_with(reserved_type_prefix);
  return outer.ends_with('*') ? inner.starts_with(outer.substr(0, outer.size() - 1)) : outer == inner;
}

std::vector<std::string> list_matching_patterns(std::string_view type) {
  std::vector<std::string> patterns{std::string(type)};
  for (std::size_t dot = type.find('.'); dot != type.npos; dot = type.find('.', dot + 1))
    patterns.push_back(std::string(type.substr(0, dot + 1)) + '*');
  if (includes_pattern("*", type)) patterns.emplace_back("*");
  return patterns;
}

}  // namespace waybill
