// Counts each domain's bytes in the commits that have not reached some stage, such as the journal or the
// views.
#pragma once

#include <deque>

#include "actors/backpressure.hpp"
#include "events/commit/ids.hpp"

namespace waybill {

class CommitBacklog {
 public:
  explicit CommitBacklog(std::size_t domain_bytes_max) : quota_(domain_bytes_max) {}

  DomainQuota& quota() { return quota_; }

  /// `commit` never decreases from one call to the next.
  void add(CommitNumber commit, const std::string& domain, std::size_t bytes) {
    if (!bytes) return;
    quota_.add(domain, bytes);
    if (entries_.empty() || entries_.back().commit != commit || entries_.back().domain != domain)
      entries_.push_back({commit, domain});
    entries_.back().bytes += bytes;
  }

  void release_through(CommitNumber last) {
    for (; !entries_.empty() && entries_.front().commit <= last; entries_.pop_front())
      quota_.subtract(entries_.front().domain, entries_.front().bytes);
  }

 private:
  struct Entry {
    CommitNumber commit;
    std::string domain;
    std::size_t bytes = 0;
  };

  DomainQuota quota_;
  std::deque<Entry> entries_;
};

}  // namespace waybill
