// The threads that run the queries of all shards, each with its own reader of the journal.
#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "events/journal/journal.hpp"
#include "events/support/mailbox.hpp"

namespace waybill {

class ReaderPool {
 public:
  using Job = std::function<void(FrameSource&)>;

  ReaderPool(Journal& journal, std::size_t thread_count);
  /// Drops the jobs that have not started.
  ~ReaderPool() { jobs_.close(); }

  /// Thread-safe. Returns false if too many jobs are queued.
  bool submit(Job job) { return jobs_.post(std::move(job)); }

 private:
  Mailbox<Job> jobs_;
  std::vector<std::jthread> threads_;
};

}  // namespace waybill
