// The Kafka connection and topic settings.
#pragma once

#include <map>
#include <optional>
#include <string>

namespace waybill {

struct KafkaSettings {
  std::string brokers;
  std::string topic_prefix = "waybill";
  /// Passed to librdkafka: SASL, TLS and so on.
  std::map<std::string, std::string> properties;
  /// For the topics that waybill creates. nullopt selects the broker's default.
  std::optional<int> replication_factor;
  /// The task topics contain JSON instead of FlatBuffers.
  bool json_values = false;
  /// The table of the configuration file that has `properties`, for error messages.
  std::string table_name = "kafka";
};

}  // namespace waybill
