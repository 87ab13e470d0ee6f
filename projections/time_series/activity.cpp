#include "projections/time_series/activity.hpp"

#include <algorithm>

#include "projections/state_store/task_group.hpp"

namespace waybill {

void Activity::add(const schema::Event& event, const TaskState& before) {
  // It would hide that a partner's deliveries have stopped, and distort their times.
  if (event.is_inbound()) return;
  const EventType type = event.type();
  created += type == EventType::Created;
  restarted += type == EventType::Restarted;
  if (type == EventType::Attempted) {
    ++attempts;
    wait_ms += std::max<Millis>(0, event.at() - get_waiting_since(before));
  }
  if (event.attempt_seq() && before.attempt_seq && type != EventType::Progressed &&
      type != EventType::InterruptRequested && type != EventType::Prolonged) {
    ++outcomes;
    failures += type == EventType::Failed || type == EventType::Aborted;
    // A worker reports this value, so it is clamped to keep the sum from overflowing.
    run_ms += std::clamp<Millis>(event.transport_time_ms(), 0, Millis{1} << 32);
  }
  if (is_final(before.status)) return;
  done += event.status() == Status::DONE;
  failed += event.status() == Status::FAILED;
  stopped += event.status() == Status::STOPPED;
  aborted += event.status() == Status::ABORTED;
}

Activity& Activity::operator+=(const Activity& other) {
  for (const auto field : activity_fields) this->*field += other.*field;
  return *this;
}

}  // namespace waybill
