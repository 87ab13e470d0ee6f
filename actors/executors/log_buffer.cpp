#include "actors/executors/log_buffer.hpp"

#include <algorithm>
#include <bit>

namespace waybill {
namespace {

/// The size of `text` without a trailing incomplete UTF-8 sequence.
std::size_t get_complete_utf8_size(std::string_view text) {
  for (std::size_t back = 1; back <= std::min<std::size_t>(3, text.size()); ++back) {
    const std::size_t leading_ones = std::countl_one(static_cast<unsigned char>(text[text.size() - back]));
    if (leading_ones != 1) return leading_ones > back ? text.size() - back : text.size();
  }
  return text.size();
}

/// Aligning a split to a UTF-8 boundary can add 3 bytes to a chunk.
constexpr std::size_t log_tail_bytes = limits::log_chunk_bytes_max - 3;

}  // namespace

void LogBuffer::append(std::string_view bytes) {
  text_ += bytes;
  if (text_.size() > head_bytes_ + 2 * log_tail_bytes) drop_middle();
}

void LogBuffer::drop_middle() {
  if (text_.size() <= head_bytes_ + limits::log_chunk_bytes_max) return;
  const std::string_view text = text_;
  head_bytes_ = get_complete_utf8_size(text.substr(0, head_bytes_));
  const std::size_t count =
      get_complete_utf8_size(text.substr(0, text.size() - log_tail_bytes)) - head_bytes_;
  text_.erase(head_bytes_, count);
  skipped_bytes_ += count;
}

std::vector<schema::ReportT> LogBuffer::drain_to_reports(schema::ReportT last) {
  drop_middle();
  std::string_view pending = text_;
  if (last.status == schema::ReportStatus::progress)
    pending = pending.substr(0, get_complete_utf8_size(pending));
  const std::size_t drained_size = pending.size();
  const std::size_t last_chunk_offset =
      skipped_bytes_ > 0 ? head_bytes_ : drained_size - std::min(drained_size, log_tail_bytes);
  std::string_view earlier = pending.substr(0, get_complete_utf8_size(pending.substr(0, last_chunk_offset)));
  last.log = pending.substr(earlier.size());
  last.log_skipped = std::exchange(skipped_bytes_, 0);

  std::vector<schema::ReportT> reports;
  while (!earlier.empty()) {
    schema::ReportT& chunk_report = reports.emplace_back();
    chunk_report.task = last.task;
    chunk_report.token = last.token;
    chunk_report.status = schema::ReportStatus::progress;
    const bool fits = earlier.size() <= limits::log_chunk_bytes_max;
    chunk_report.log =
        fits ? earlier : earlier.substr(0, get_complete_utf8_size(earlier.substr(0, log_tail_bytes)));
    earlier.remove_prefix(chunk_report.log.size());
  }
  reports.push_back(std::move(last));
  head_bytes_ -= std::min(head_bytes_, drained_size);
  text_.erase(0, drained_size);
  return reports;
}

}  // namespace waybill
