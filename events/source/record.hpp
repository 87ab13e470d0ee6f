// Turns a record of a Kafka source into a task.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "events/support/time.hpp"
#include "schemas/request_generated.h"

namespace waybill {

struct RecordHeader {
  std::string_view name, value;
};

struct Record {
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  Timestamp timestamp = 0;
  std::string_view key;
  /// Absent in a tombstone.
  std::optional<std::string_view> value;
  std::span<const RecordHeader> headers;
};

/// The service of the FAILED jobs that hold the unusable records of a source of messages.
inline constexpr std::string_view unusable_message_service = "waybill.source";

/// The part of a source's settings that determines its tasks.
struct RecordMapping {
  std::string source, topic;
  /// The service, partner or message type, and the defaults.
  schema::TaskSpecT task;
  /// For a record that has no `content-type` header.
  std::string content_type = "application/json";
  /// The record's key is the task's mediation key.
  bool is_ordered = false;
};

/// Sets `task` and, for an unusable record, `error`.
void map_record(const RecordMapping& mapping, const Record& record, schema::SourceEntryT& entry);

/// Turns the entry's task into one that only holds `value`, and that the shard always accepts.
void mark_record_unusable(schema::SourceEntryT& entry, std::string value, std::string_view cause);

}  // namespace waybill
