// Writes and reads Kafka's records as another program would.
#pragma once

#include "events/journal/kafka/admin.hpp"

namespace waybill::test {

struct Record {
  std::string key;
  std::string value;
  std::map<std::string, std::string> headers = {};
};

/// Returns once Kafka has acknowledged it.
void write_record(const KafkaSettings& settings, const std::string& topic, int partition,
                  const Record& record);
/// Returns every record of the topic, by partition. Empty if there is no such topic.
std::vector<Record> read_records(const KafkaSettings& settings, const std::string& topic);

}  // namespace waybill::test
