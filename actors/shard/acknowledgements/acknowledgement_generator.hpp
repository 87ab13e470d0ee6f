// Answers inbound interchanges with FA tasks, and numbers them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "actors/shard/admission/task_creator.hpp"
#include "events/edi/envelopes.hpp"

namespace waybill {

class AcknowledgementGenerator {
 public:
  AcknowledgementGenerator(const ShardTime& time, CommitLog& log, const TaskCreator& creator)
      : time_(time), log_(log), creator_(creator) {}

  void load(const Entity& counter);
  /// Returns a task for each interchange that is not itself an acknowledgement. A repeat after a crash
  /// creates only the missing ones.
  std::vector<TaskId> create_tasks(const Task& inbound, const edi::Envelopes& envelopes,
                                   const schema::AcknowledgementSettingsT& settings);

 private:
  /// Returns the first of `count` consecutive numbers. It precedes the task that uses them in the journal.
  std::uint32_t allocate_control_numbers(const Task& inbound, std::uint32_t count, std::uint32_t minimum);

  const ShardTime& time_;
  CommitLog& log_;
  const TaskCreator& creator_;
  /// By domain and partner. A number outlasts its partner, so that a new one with that name repeats none.
  std::map<std::pair<std::string, std::string>, std::uint32_t> last_control_numbers_;
};

}  // namespace waybill
