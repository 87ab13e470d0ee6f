#include "projections/long_running/long_running_view.hpp"

#include <algorithm>

namespace waybill {

LongRunningState fold_long_running_state(const schema::Event& event, bool was_aborted) {
  return {.run_state = event.run_state(),
          .long_running = event.long_running(),
          .was_aborted = was_aborted || event.type() == EventType::Aborted};
}

bool LongRunningFilter::matches(const LongRunningState& state) const {
  return (run_states.empty() || std::ranges::contains(run_states, state.run_state)) &&
         (!long_running || *long_running == state.long_running) &&
         (!was_aborted || *was_aborted == state.was_aborted);
}

std::optional<RunState> parse_run_state(std::string_view name) {
  for (const RunState state : schema::EnumValuesRunState()) {
    if (EnumNameRunState(state) == name) return state;
  }
  return std::nullopt;
}

void create_long_running_view(Database& database) {
  database.execute("CREATE VIEW long_running_tasks AS SELECT * FROM task_status WHERE long_running");
}

}  // namespace waybill
