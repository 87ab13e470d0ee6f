// Schedules the partners or servers of one thread, so that a burst for many of them delays no other for long.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <utility>

#include <boost/intrusive/list.hpp>

namespace waybill::delivery {

/// A list member that removes itself when it is destroyed.
using AutoUnlinkHook =
    boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
template <class Member>
using AutoUnlinkList = boost::intrusive::list<Member, boost::intrusive::constant_time_size<false>>;

/// Rotates between the oldest new entry, the newest new entry, the entries with more steps, and the entries
/// that returned soon after their last step. Plain round-robin would make an entry wait for the whole of a
/// burst.
class FairQueue {
 public:
  struct Entry : AutoUnlinkHook {
    explicit Entry(std::function<bool()> step) : run_step(std::move(step)) {}

    /// Does one unit of work, and returns whether more remains. Must not destroy the entry.
    std::function<bool()> run_step;
    /// The entry counts as new if it is pushed from this step on.
    std::uint64_t recent_until_step = 0;
  };

  /// Does nothing if `entry` is already queued.
  void push(Entry& entry) {
    if (!entry.is_linked()) (step_count_ < entry.recent_until_step ? returned_ : new_).push_back(entry);
  }

  bool empty() const { return new_.empty() && unfinished_.empty() && returned_.empty(); }

  /// Runs one step of one entry. The queue must not be empty.
  void run_next() {
    Entry& entry = select_entry();
    entry.unlink();
    entry.recent_until_step = ++step_count_ + recent_step_count;
    if (entry.run_step() && !entry.is_linked()) unfinished_.push_back(entry);
  }

 private:
  /// Small, so that few of a burst's entries qualify when the burst is repeated.
  static constexpr std::uint64_t recent_step_count = 128;

  Entry& select_entry() {
    const std::array lists{&new_, &new_, &unfinished_, &returned_};
    do {
      phase_ = (phase_ + 1) % lists.size();
    } while (lists[phase_]->empty());
    return phase_ == 1 ? new_.back() : lists[phase_]->front();
  }

  AutoUnlinkList<Entry> new_, unfinished_, returned_;
  std::uint64_t step_count_ = 0;
  std::size_t phase_ = 0;
};

}  // namespace waybill::delivery
