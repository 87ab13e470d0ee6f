// Reads the TOML file of `waybill apply`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "events/support/json/value.hpp"

namespace waybill::cli {

/// In creation order, since each kind can refer to the earlier ones.
inline constexpr std::string_view applied_kinds[] = {"queues", "partners", "services", "schedules"};

/// One table of the file, such as `[partners.acme]`.
struct Declaration {
  std::string kind;
  std::string name;
  /// The body of its PUT.
  std::string json;
};

/// Sorted by kind, then by name. Throws a RequestError whose message begins with the invalid field's path.
std::vector<Declaration> read_declarations(json::Value file);

}  // namespace waybill::cli
