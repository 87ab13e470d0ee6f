#include "projections/runtime/reader_pool.hpp"

#include <pthread.h>

namespace waybill {
namespace {

constexpr std::size_t queued_reads_max = 10'000;

}  // namespace

ReaderPool::ReaderPool(Journal& journal, std::size_t thread_count) : jobs_(queued_reads_max) {
  // Open every reader before starting a thread, because opening can throw.
  std::vector<std::unique_ptr<FrameSource>> sources(thread_count);
  for (auto& source : sources) source = journal.open_reader();
  for (auto& source : sources) {
    threads_.emplace_back([this, frames = std::move(source)] {
      while (const std::optional<Job> job = jobs_.pop()) (*job)(*frames);
    });
    pthread_setname_np(threads_.back().native_handle(), "reader");
  }
}

}  // namespace waybill
