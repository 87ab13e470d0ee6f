// The settings of a Kafka source. docs/sources.md gives the names in TOML.
#pragma once

#include <string>

#include "events/journal/kafka/kafka_settings.hpp"
#include "events/source/record.hpp"

namespace waybill {

struct SourceSettings {
  std::string name;
  std::string domain = "default";
  /// The brokers and their properties. The journal's credentials are never sent to them.
  KafkaSettings kafka;
  RecordMapping mapping;
  /// Applies only while the source has no stored offset for its topic.
  bool starts_at_latest = false;
  /// The target's unfinished tasks at which the source pauses. Each needs memory, but an unread record can
  /// expire.
  std::uint64_t backlog_max = 1'000'000;

  /// Has no entries.
  schema::IngestT make_ingest() const {
    schema::IngestT ingest;
    ingest.source = name;
    ingest.topic = mapping.topic;
    ingest.service = mapping.task.service;
    ingest.partner = mapping.task.partner;
    ingest.backlog_max = backlog_max;
    return ingest;
  }
};

}  // namespace waybill
