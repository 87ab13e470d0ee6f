#include "projections/time_series/series_fold.hpp"

#include <algorithm>

#include "events/support/buffers.hpp"
#include "events/task/detail.hpp"

namespace waybill {

void SeriesFold::add(GroupId queue_group, const schema::Event& event, const TaskState& before) {
  const Key key{event.at() - event.at() % series_step_ms, queue_group};
  if (!last_ || key != last_key_) {
    last_key_ = key;
    last_ = &pending_sums_[key];
  }
  last_->add(event, before);
}

void SeriesFold::remove_task(GroupId queue_group, FrameSource& frames, const TaskState& task) {
  TaskState state;
  for (const std::string& bytes : read_history(frames, task)) {
    const auto& event = get_root<schema::Event>(bytes);
    Activity activity;
    activity.add(event, state);
    Activity& sums = pending_sums_[{event.at() - event.at() % series_step_ms, queue_group}];
    for (const auto field : activity_fields) sums.*field -= activity.*field;
    apply(state, event, 0);
  }
  last_ = nullptr;
}

void SeriesFold::write() {
  Sums with_domains = pending_sums_;
  for (const auto& [key, activity] : pending_sums_)
    with_domains[{key.first, groups_.get_domain_group(key.second)}] += activity;
  for (const Millis step : series_steps_ms) {
    Sums sums;
    for (const auto& [key, activity] : with_domains)
      sums[{key.first - key.first % step, key.second}] += activity;
    write(step, sums);
  }
  pending_sums_.clear();
  last_ = nullptr;
}

void SeriesFold::write(Millis step, const Sums& sums) {
  Statement& add = file_.prepare_cached(
      "INSERT INTO series VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14) "
      "ON CONFLICT DO UPDATE SET created = created + ?4, restarted = restarted + ?5, "
      "attempts = attempts + ?6, outcomes = outcomes + ?7, failures = failures + ?8, done = done + ?9, "
      "failed = failed + ?10, stopped = stopped + ?11, aborted = aborted + ?12, wait_ms = wait_ms + ?13, "
      "run_ms = run_ms + ?14");
  for (const auto& [key, activity] : sums) {
    if (std::ranges::all_of(activity_fields, [&](auto field) { return activity.*field == 0; })) continue;
    int parameter = 3;
    for (const auto field : activity_fields) add.bind(++parameter, activity.*field);
    add.run(step, key.first, key.second);
    if (std::ranges::all_of(activity_fields, [&](auto field) { return activity.*field >= 0; })) continue;
    // A replay has no row for a bucket whose tasks were all removed.
    file_
        .prepare_cached(
            "DELETE FROM series WHERE step = ? AND at = ? AND queue_group = ? AND NOT (created OR restarted "
            "OR "
            "attempts OR outcomes OR failures OR done OR failed OR stopped OR aborted OR wait_ms OR run_ms)")
        .run(step, key.first, key.second);
  }
}

}  // namespace waybill
