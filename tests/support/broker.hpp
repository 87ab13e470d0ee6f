// The Kafka broker that tests share.
#pragma once

#include <string>

namespace waybill::test {

/// Whether WAYBILL_TEST_JOURNAL is `kafka`.
bool is_kafka_journal();
/// WAYBILL_TEST_KAFKA, or 127.0.0.1:9092.
std::string get_test_brokers();

std::string make_topic_prefix();
/// Keeps the broker from growing with every run. Ignores errors.
void delete_topics(const std::string& prefix);

}  // namespace waybill::test
