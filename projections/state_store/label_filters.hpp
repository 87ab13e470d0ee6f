// Bloom filters of the label index's runs, so that the lookup of a new idempotency key or document id reads
// no page. They are not stored, since an erased label cannot be removed from one.
#pragma once

#include "projections/state_store/label_runs.hpp"

namespace waybill {

class LabelFilters {
 public:
  /// Call it in each new read transaction.
  void invalidate_runs() { is_current_ = false; }
  /// Returns the runs that may have `label`, for which `is_aggregated_label` must be false.
  std::vector<LabelRun> list_candidate_runs(ViewFile& file, LabelHash label);

 private:
  struct FilteredRun {
    LabelRun run;
    std::int64_t lookup_count = 0;
    /// Empty until lookups have cost as much as building it does.
    std::vector<std::uint64_t> words;
  };

  void reload_runs(ViewFile& file);
  static void build_filter(ViewFile& file, FilteredRun& filtered);

  std::vector<FilteredRun> runs_;
  bool is_current_ = false;
};

}  // namespace waybill
