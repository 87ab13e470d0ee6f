#include "tools/server/config/kafka_properties.hpp"

#include <fmt/format.h>

namespace waybill {

std::map<std::string, std::string> read_kafka_properties(json::Value table) {
  constexpr std::size_t property_count_max = 1'000, property_bytes_max = 128 * limits::kib;
  std::map<std::string, std::string> properties;
  for (const auto setting : table.get_members(property_count_max)) {
    if (setting.has_type(json::Type::object)) {
      // TOML parses an unquoted `security.protocol` as nested tables. librdkafka needs the dotted name.
      for (auto& [name, value] : read_kafka_properties(setting))
        properties[fmt::format("{}.{}", setting.key(), name)] = std::move(value);
    } else {
      const bool is_unquoted = setting.has_type(json::Type::number) || setting.has_type(json::Type::boolean);
      properties[std::string(setting.key())] =
          is_unquoted ? setting.get_raw_json() : setting.get_string(property_bytes_max);
    }
  }
  return properties;
}

}  // namespace waybill
