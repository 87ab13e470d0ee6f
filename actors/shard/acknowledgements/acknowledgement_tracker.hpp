// Handles the tasks that are due in the AcknowledgementIndex: reads their envelopes, in slices if the
// document is large, and passes the result on.
#pragma once

#include <set>

#include "actors/shard/acknowledgements/acknowledgement_generator.hpp"
#include "actors/shard/acknowledgements/acknowledgement_matcher.hpp"
#include "events/edi/envelope_reader.hpp"

namespace waybill {

class AcknowledgementTracker {
 public:
  struct Dependencies {
    const ShardTime& time;
    CommitLog& log;
    TaskTable& tasks;
    const DispatchQueues& queues;
    AcknowledgementIndex& index;
    TaskLifecycle& lifecycle;
    const AcknowledgementMatcher& matcher;
    AcknowledgementGenerator& generator;
  };

  explicit AcknowledgementTracker(const Dependencies& dependencies) : shard_(dependencies) {}

  /// Handles at most `count_max` tasks, and fewer if their documents are large.
  void handle_due_tasks(std::size_t count_max);
  /// Does nothing if the task needs nothing, or while a match is in progress; the task then remains due.
  /// Returns the number of bytes that it read.
  std::size_t handle_task(TaskId id);
  /// Whether the task has a document of one chunk, and a match in progress keeps `handle_task` from
  /// completing it.
  bool is_waiting_for_match(TaskId id) const;
  std::optional<Timestamp> get_next_due() const;

 private:
  /// Of a document with several chunks.
  struct Reading {
    TaskId task = 0;
    Payload content;
    std::size_t chunk_index = 0;
    edi::EnvelopeReader reader;
  };

  /// Nullopt unless the task's envelopes have yet to be read.
  std::optional<Task> find_unread_task(TaskId id) const;
  void continue_reading();
  void continue_matching();
  void handle_envelopes(Task task, edi::Envelopes envelopes);

  Dependencies shard_;
  /// The tasks with large documents. One is read at a time, which bounds the memory.
  std::set<TaskId> unread_tasks_;
  std::optional<Reading> reading_;
  /// Needs further slices. No other task is handled meanwhile, so the result is that of a single step.
  std::optional<InboundMatch> match_;
};

}  // namespace waybill
