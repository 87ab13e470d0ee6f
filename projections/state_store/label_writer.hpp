// Adds and removes entries of the label index, and merges its runs.
#pragma once

#include "projections/state_store/label_runs.hpp"

namespace waybill {

class LabelWriter {
 public:
  explicit LabelWriter(ViewFile& file) : file_(file) {}

  void add_label(LabelHash label, TaskId task) { added_.emplace_back(label, task); }
  void remove_label(LabelHash label, TaskId task) { removed_.emplace_back(label, task); }
  void write();

 private:
  void remove_from_run(const LabelRun& run, std::span<const LabelEntry> removed);
  void append_run(LabelEntries entries);
  void delete_run(const LabelRun& run);

  ViewFile& file_;
  std::vector<LabelEntry> added_, removed_;
};

}  // namespace waybill
