// Stores the records of Kafka sources as tasks, each in the same commit as its offset.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "actors/shard/admission/task_creator.hpp"
#include "actors/shard/messages/publisher.hpp"
#include "events/entity/entity.hpp"

namespace waybill {

class SourceIntake {
 public:
  SourceIntake(const ShardTime& time, CommitLog& log, TaskTable& tasks, const DispatchQueues& queues,
               TaskLifecycle& lifecycle, const TaskCreator& creator, const Publisher& publisher)
      : time_(time),
        log_(log),
        tasks_(tasks),
        queues_(queues),
        lifecycle_(lifecycle),
        creator_(creator),
        publisher_(publisher) {}

  void load(Entity source);
  /// A batch is never rejected for load, which would make its consumer fetch it again. With `is_overloaded`,
  /// the reply pauses the consumer instead.
  Reply handle_request(const Request& request, schema::IngestT& ingest, bool is_overloaded);

 private:
  class OffsetWriter;

  /// These two return the number of tasks.
  std::size_t store_entries(const Request& request, schema::IngestT& ingest, Entity& source);
  std::size_t publish_record(const Request& request, schema::SourceEntryT& entry, OffsetWriter& offsets);
  void create_record_task(const Request& request, schema::SourceEntryT& entry, OffsetWriter& offsets);

  const ShardTime& time_;
  CommitLog& log_;
  TaskTable& tasks_;
  const DispatchQueues& queues_;
  TaskLifecycle& lifecycle_;
  const TaskCreator& creator_;
  const Publisher& publisher_;
  /// By domain and name. The name is SOURCE/TOPIC, so another topic has offsets of its own.
  std::map<std::pair<std::string, std::string>, Entity> sources_;
};

}  // namespace waybill
