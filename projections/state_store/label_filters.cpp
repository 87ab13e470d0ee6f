#include "projections/state_store/label_filters.hpp"

#include <algorithm>

namespace waybill {
namespace {

/// With six bits for each label, about 0.2% of the lookups are false positives.
constexpr std::size_t labels_per_word = 3;
constexpr int bits_per_label = 6;
/// Adding this many entries to a filter costs as much as one lookup without it.
constexpr std::int64_t entries_per_lookup = 500;

/// The label's high bits select the word, so a run's sorted labels fill its filter sequentially.
std::size_t get_word_index(LabelHash label, std::size_t word_count) {
  return (label >> 32) * word_count >> 32;
}

/// Omits the label's two flag bits.
std::uint64_t get_word_mask(LabelHash label) {
  std::uint64_t mask = 0;
  for (int index = 0; index < bits_per_label; ++index)
    mask |= std::uint64_t{1} << (label >> (2 + 6 * index) & 63);
  return mask;
}

}  // namespace

std::vector<LabelRun> LabelFilters::list_candidate_runs(ViewFile& file, LabelHash label) {
  if (!is_current_) reload_runs(file);
  const std::uint64_t mask = get_word_mask(label);
  std::vector<LabelRun> candidates;
  for (FilteredRun& filtered : runs_) {
    const std::vector<std::uint64_t>& words = filtered.words;
    if (words.empty() && ++filtered.lookup_count * entries_per_lookup > filtered.run.entry_count) {
      // Delays the other filters, so that the shard's loop does not build all of them at once.
      for (FilteredRun& other : runs_) other.lookup_count -= filtered.run.entry_count / entries_per_lookup;
      build_filter(file, filtered);
    }
    if (words.empty() || (words[get_word_index(label, words.size())] & mask) == mask)
      candidates.push_back(filtered.run);
  }
  return candidates;
}

void LabelFilters::reload_runs(ViewFile& file) {
  std::vector<FilteredRun> previous_runs = std::exchange(runs_, {});
  for (const LabelRun& run : list_label_runs(file)) {
    const auto previous = std::ranges::lower_bound(
        previous_runs, run.id, {}, [](const FilteredRun& filtered) { return filtered.run.id; });
    const bool is_known = previous != previous_runs.end() && previous->run.id == run.id;
    runs_.push_back(is_known ? std::move(*previous) : FilteredRun{run});
  }
  is_current_ = true;
}

void LabelFilters::build_filter(ViewFile& file, FilteredRun& filtered) {
  std::vector<LabelHash> labels;
  for_each_block(file, filtered.run, [&](const LabelEntries& block) {
    for (const LabelEntry& entry : block) {
      if (!is_aggregated_label(entry.label)) labels.push_back(entry.label);
    }
  });
  filtered.words.resize(labels.size() / labels_per_word + 1);
  for (const LabelHash label : labels)
    filtered.words[get_word_index(label, filtered.words.size())] |= get_word_mask(label);
}

}  // namespace waybill
