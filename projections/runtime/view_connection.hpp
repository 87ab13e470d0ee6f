// A read-only connection to a shard's views that reopens the file after a rebuild.
#pragma once

#include "projections/runtime/projector.hpp"
#include "projections/state_store/label_filters.hpp"

namespace waybill {

/// Not thread-safe. It opens the file on first use.
class ViewConnection {
 public:
  explicit ViewConnection(const Projector& projector) : projector_(projector) {}

  /// Begins a transaction unless one is open.
  ViewFile& begin_transaction() {
    if (transaction_) return *file_;
    if (!file_ || generation_ != projector_.generation()) {
      generation_ = projector_.generation();
      file_.emplace(projector_.file(), Database::Mode::read_only);
      label_filters_ = {};
    }
    transaction_.emplace(file_->database());
    file_->prune_groups();
    label_filters_.invalidate_runs();
    return *file_;
  }
  void end_transaction() { transaction_.reset(); }
  /// The generation of the file that it has open.
  std::uint64_t generation() const { return generation_; }
  LabelFilters& label_filters() { return label_filters_; }

 private:
  const Projector& projector_;
  std::uint64_t generation_ = 0;
  std::optional<ViewFile> file_;
  std::optional<Transaction> transaction_;
  LabelFilters label_filters_;
};

}  // namespace waybill
